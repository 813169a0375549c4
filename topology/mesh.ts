/** The interfaces through which the rest of the broker uses the topology: `Mesh`, `Lane` and `Topology`. */
import type { Signal } from '../runtime/index.ts';

/** A broker's libp2p peer id. It stays the same when its name or addresses change. */
export type BrokerId = string;

/** What a broker says about itself. Members stay known while they are down, until they are forgotten. */
export interface Member {
  readonly id: BrokerId;
  readonly name: string;
  /** The boot id: a random number drawn at each start, which tells one run of the broker from the next. */
  readonly boot: number;
  readonly subnet: string;
  /** Brokers in one failure zone may fail together. Empty: a zone of its own. */
  readonly zone: string;
  /** Whether the operator named it as its subnet's landmark. */
  readonly landmark: boolean;
  /** It is handing its entities over, and takes no new ones. */
  readonly draining: boolean;
  /** Where other brokers dial it, as HOST:PORT. */
  readonly addresses: readonly string[];
  /** Where AMQP clients reach it, as HOST:PORT. */
  readonly clientAddress: string;
  /** Where AMQP clients reach it over TLS, if its certificate there is from the federation's authority. */
  readonly secureAddress?: string | undefined;
  readonly capacity?: Capacity | undefined;
  readonly room?: Room | undefined;
  /** The newest version of the link protocol that it speaks. A broker that doesn't say speaks version 1. */
  readonly version?: number | undefined;
  /** It travels between sites, and is expected to be out of reach. */
  readonly mobile?: boolean | undefined;
}

/** Whether a broker knows trunks, outboxes and all else that version 2 of the link protocol added for sites. */
export function knowsSites(member: Member | undefined): boolean {
  return (member?.version ?? 1) >= 2;
}

/** The space that a broker has for copies of queues. Placement goes by it. */
export interface Room {
  /** It is low on disk or memory, so its queues should be kept elsewhere. */
  readonly hasAlarm: boolean;
  /** The disk space that it would give to backlogs copied from other brokers. */
  readonly spareBytes: number;
}

/** What a broker offers to reservations. Pings can't measure a link's capacity, so the operator states it. */
export interface Capacity {
  /** For each of its links, each way. 0: not stated. */
  readonly linkBytesPerSecond: number;
  /** Overrides `linkBytesPerSecond` for the links to the brokers of these names. */
  readonly peers: readonly { readonly name: string; readonly bytesPerSecond: number }[];
  readonly messagesPerSecond: number;
  readonly memoryBytes: number;
  readonly diskBytes: number;
}

/** One link of a route, in the direction of travel. */
export interface Hop {
  readonly from: BrokerId;
  readonly to: BrokerId;
  readonly rttMs: number;
  /** The link joins two sites, or is seen to be thin. */
  readonly isFar: boolean;
}

/** The tag of a lane that has no reserved share. */
export const NO_TAG = 0;

/** The bandwidth reserved on a link for the lanes of one tag: so many bytes on the wire in each period. */
export interface Share {
  readonly tag: number;
  readonly hard: boolean;
  readonly bytes: number;
  readonly periodMs: number;
  /** From a byte's arrival at this link until it has left. */
  readonly deadlineMs: number;
}

export interface Distance {
  readonly hops: number;
  /** The round-trip time of the route. */
  readonly ms: number;
}

/** The service that a lane is opened to, like a port. The numbers are part of the link protocol. */
export const Service = {
  catalog: 1,
  queues: 2,
  recovery: 3,
  landmark: 4,
  reservations: 5,
  operator: 9,
  authority: 10,
  names: 11,
} as const;
export type Service = (typeof Service)[keyof typeof Service];

/** After a link's hard shares, `control` goes first; `live` and `bulk` share the rest, most of it going to `live`. */
export type Urgency = 'control' | 'live' | 'bulk';

/** A frame holds the largest message with room to spare. It crosses links in chunks. */
export const MAX_FRAME_BYTES = 20 * 1024 * 1024;

/**
 * A two-way stream of frames within the session of two brokers. Frames arrive once and in order, also
 * across a change of route, until the lane closes. Frames in flight at that moment may be lost.
 */
export interface Lane {
  readonly peer: BrokerId;
  readonly tag: number;
  /**
   * Takes the frame, which the caller must not change afterwards. False means that the lane's credit is
   * used up: send no more than can't be avoided until `onDrain`. Does nothing once the lane is closed.
   */
  send(frame: Buffer): boolean;
  /** Closes both ends, after the frames already sent. This end's handler hears nothing more. */
  close(): void;
  /** Like `close`, but drops the frames that haven't arrived yet. */
  abort(): void;
}

/** Never called from inside `open`, `send` or `close`. If `onFrame` throws, the lane is closed at both ends. */
export interface LaneHandler {
  onFrame(frame: Buffer): void;
  onDrain(): void;
  /** The peer closed the lane, restarted, or became unreachable. */
  onClose(): void;
}

/**
 * A two-way stream of frames on one link, which ends with that link. Unlike a lane it has no path, offsets or
 * acknowledgements to pay for, and its frames are asked for only when the link can take them.
 */
export interface Trunk {
  readonly peer: BrokerId;
  /** What the link is seen to carry towards the peer, in bytes a second, and its round trip without queues. */
  readonly bytesPerSecond: number;
  readonly rttMs: number;
  /** Whether the link's monthly budget is used up, so that messages must wait. */
  readonly isSpent: boolean;
  /** Has the link call `pull` as soon as it has room, until that returns undefined. */
  wake(): void;
}

/** Never called from inside the trunk's methods. If `onFrame` throws, the link is closed. */
export interface TrunkHandler {
  /** The next frame, of about `maxBytes` at most. The link also asks when it writes for another reason: `isPassing`. */
  pull(maxBytes: number, isPassing: boolean): Buffer | undefined;
  onFrame(frame: Buffer): void;
  onClose(): void;
}

/** The federation as the broker sees it: who is there, and lanes to them. */
export interface Mesh {
  readonly self: Member;
  /** Every member, this broker among them, in id order. */
  members(): readonly Member[];
  member(id: BrokerId): Member | undefined;
  /** Whether a route leads there whose links all work in both directions. True of this broker. */
  reachable(id: BrokerId): boolean;
  /** Undefined while unreachable. */
  distance(id: BrokerId): Distance | undefined;
  /** Whether a broker is at another site, or its route has a far link. If it is unreachable, its last route counts. */
  isFar(id: BrokerId): boolean;
  /** Whether a route leads there on which no link has used up its monthly budget. */
  carriesMessages(id: BrokerId): boolean;
  /** The brokers with a working link to this one. */
  neighbours(): readonly BrokerId[];
  /**
   * False for a moment after this broker starts with peers to dial, and after its own event loop stalled:
   * others then look unreachable through no fault of theirs, and nobody may be accused or replaced.
   */
  readonly steady: boolean;

  /** A broker became reachable. One that restarted is lost and found again, however quick it was. */
  readonly found: Signal<BrokerId>;
  /** A broker became unreachable. Its lanes have closed. */
  readonly lost: Signal<BrokerId>;
  /** Fires at most once a turn when members, neighbours, reachability or `steady` changed, or a distance did markedly. */
  readonly changed: Signal;

  /**
   * Frames may be sent at once. A lane to a broker that is unreachable closes in the next turn. With a tag, the
   * lane is served by that tag's share on every link that has one, in both directions.
   */
  open(peer: BrokerId, service: Service, urgency: Urgency, handler: LaneHandler, tag?: number): Lane;
  listen(service: Service, accept: (lane: Lane) => LaneHandler): void;

  /** Names who handles this broker's trunks. It is called for a link when either end first uses that link's trunk. */
  listenToTrunks(accept: (trunk: Trunk) => TrunkHandler): void;
  /** The handler of the trunk to a neighbour. Undefined without a working link of version 2. */
  trunkTo(neighbour: BrokerId): TrunkHandler | undefined;
  /** The route that one broker's lanes take to another, as far as this one can tell. Undefined if there is none. */
  route(from: BrokerId, to: BrokerId): readonly Hop[] | undefined;
  /** Replaces the shares on this broker's links, by neighbour. A link that has shares and a capacity is paced. */
  setShares(shares: ReadonlyMap<BrokerId, readonly Share[]>): void;

  /** Tells every broker, as `Member.room`. */
  setRoom(room: Room): void;

  /** Whether the operator removed this broker from the federation for good. */
  isForgotten(id: BrokerId): boolean;
}

/** A broker's name for display, or its id if it has been forgotten. */
export function nameOf(mesh: Mesh, id: BrokerId): string {
  return mesh.member(id)?.name ?? id;
}

/** Whether two brokers are at one site, as far as this one can tell: in one subnet, and both near or both far. */
export function areAtOneSite(mesh: Mesh, a: BrokerId, b: BrokerId): boolean {
  return mesh.member(a)?.subnet === mesh.member(b)?.subnet && mesh.isFar(a) === mesh.isFar(b);
}

/** Evidence that a neighbour has failed: this broker's last working link to it ended. */
export interface Suspicion {
  readonly broker: BrokerId;
  readonly cause: 'closed' | 'silent';
  /** How long before this signal the broker was last heard. */
  readonly silentMs: number;
}

/** One of this broker's far links, for the operator. */
export interface FarLink {
  readonly peer: BrokerId;
  /** As last measured. On a link in use, that includes its queues. */
  readonly rttMs: number;
  /** Towards the peer. Undefined until the link has been full, since nothing else shows what it can carry. */
  readonly bytesPerSecond: number | undefined;
  readonly isThin: boolean;
  readonly isMetered: boolean;
  readonly isSpent: boolean;
  readonly upForMs: number;
}

/** Bytes on the wire since this broker's start, with an estimate of handshakes and of TCP's and IP's headers. */
export interface WireBytes {
  readonly sent: number;
  readonly received: number;
}

/** What recovery and the operator need beyond the mesh. */
export interface Topology extends Mesh {
  /** The link to a neighbour closed, or was silent for longer than its round-trip times explain. */
  readonly suspected: Signal<Suspicion>;
  /** This broker's distance to every reachable broker, itself included. */
  distanceVector(): ReadonlyMap<BrokerId, Distance>;
  /** The links that a member last announced. Those of an unreachable one are as they were before it was lost. */
  linksOf(id: BrokerId): readonly { readonly to: BrokerId; readonly rttMs: number }[];
  /**
   * This broker's chain: its ancestors in the subnet's spanning tree, predecessor first, then the subnet's
   * other members in id order, then those of other subnets.
   */
  chain(): readonly BrokerId[];
  /**
   * One routed round trip to `target`, made by this broker or, on its request, by `via`. Resolves with the
   * distance as the pinging broker measured it, or with undefined: at once if there is no route, else after
   * a time-out that follows the route's round-trip times. Never rejects.
   */
  probe(target: BrokerId, via?: BrokerId): Promise<Distance | undefined>;
  /** This broker's far links that carry traffic: at most one for each neighbour. */
  farLinks(): FarLink[];
  /** For each broker that this one has had a far link to, over all those links. The counts never fall. */
  wireBytes(): ReadonlyMap<BrokerId, WireBytes>;
  /** Dials this member of the site now, whatever the degree limit and the back-off say. */
  link(id: BrokerId): void;
  setDraining(draining: boolean): void;
  setCapacity(capacity: Capacity): void;
  /** Names the sites whose links with this broker have used up their monthly budget. */
  setSpent(sites: Iterable<string>): void;
  /** Removes a member for good, on every broker. If it does come back, it joins as a newcomer. */
  forget(id: BrokerId): void;
  stop(): Promise<void>;
}
