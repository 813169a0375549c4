import { type BrokerId, type Hop, knowsSites, type Member, type Mesh } from '../../../../topology/index.ts';
import type { Message } from '../../../model/index.ts';
import type { TaskScheduler } from '../../scheduler.ts';
import { type Acceptor, type Flow, type FlowHandler, IGNORE, movingMs } from '../flow.ts';
import type { Op, OpOf } from '../ops.ts';
import { Backoff } from './backoff.ts';
import { LaneSegment } from './lane-segment.ts';
import { type FlowsTo, RelayedFlow } from './relayed-flow.ts';
import { Room, roomFor } from './room.ts';
import { type Carrier, type Course, Segment, type SegmentAcceptor } from './segment.ts';
import { PartialStore, TrunkMultiplexer } from './trunk/index.ts';

/** Each relay goes by its own view of the routes. While the views differ, this ends a flow that goes round in circles. */
const MOST_SEGMENTS = 32;

export interface RelayParts {
  readonly mesh: Mesh;
  readonly scheduler: TaskScheduler;
  readonly windowShare: number;
  readonly accept: Acceptor;
  beforeCrossing(neighbour: BrokerId, message: Message): void;
  /** Opens an ordinary flow on the shared lane to a broker. */
  openOnLane(peer: BrokerId, first: OpOf<'relay'>): Flow;
}

/** The vhost with which a catalog key starts, as JSON. It only tells vhosts apart, so it isn't decoded. */
function vhostOf(first: Op): string {
  return ('key' in first ? /^.\[("(?:[^"\\]|\\.)*")/s.exec(first.key)?.[1] : undefined) ?? '';
}

function farHops(route: readonly Hop[] | undefined): Hop[] {
  return route?.filter(({ isFar }) => isFar) ?? [];
}

/** Opens and accepts this broker's relayed flows, and as a gateway joins the segments of other brokers' flows. */
export class Relays {
  private readonly ends = new Map<BrokerId, FlowsTo>();
  /** For each broker that has segments on lanes with this one: what they share, and how many they are. */
  private readonly lanes = new Map<BrokerId, Carrier & { segments: number }>();
  private readonly backoff: Backoff;
  private trunks = 0;

  constructor(private readonly parts: RelayParts) {
    const { mesh, scheduler, windowShare } = parts;
    this.backoff = new Backoff(scheduler);
    const partials = new PartialStore(scheduler, windowShare);
    mesh.listenToTrunks((trunk) => {
      this.trunks++;
      const site = mesh.member(trunk.peer)?.subnet;
      return new TrunkMultiplexer(trunk, {
        scheduler,
        // Another gateway of the same site may go on with a transfer.
        partials: partials.open(site === undefined || site === mesh.self.subnet ? trunk.peer : site),
        accept: (opening, create) => this.accept(opening, 1, create),
        offeredBytes: () => roomFor(this.trunks, windowShare),
        queued: (message) => parts.beforeCrossing(trunk.peer, message),
        closed: () => this.trunks--,
      });
    });
    mesh.lost.on((peer) => this.onLost(peer));
    mesh.changed.on(() => this.onChanged());
  }

  /** Whether this broker's flows to another are to be relayed. */
  reach(peer: BrokerId): boolean {
    const { mesh } = this.parts;
    if (!mesh.isFar(peer) || !knowsSites(mesh.member(peer))) return false;
    return this.firstFarHop(mesh.route(mesh.self.id, peer)) !== undefined;
  }

  /** The caller sends `first` itself. */
  open(peer: BrokerId, first: Op, handler: FlowHandler): Flow {
    const { mesh, scheduler } = this.parts;
    const target = mesh.member(peer) as Member;
    const segment = this.openSegment(target, {
      type: 'relay',
      origin: mesh.self.boot,
      target: target.boot,
      segmentsLeft: MOST_SEGMENTS,
      vhost: vhostOf(first),
      isBulk: first.type === 'fetch',
    });
    const flow = new RelayedFlow(scheduler, this.flowsTo(peer), segment, handler);
    flow.farLinks = this.farLinksTo(peer);
    const onClose = (): void =>
      flow.endAfter('key' in first ? this.backoff.delayMs(`${target.boot} ${first.type} ${first.key}`) : 0);
    if (segment === undefined) onClose();
    else segment.handler = { onOp: (op) => flow.handler.onOp(op), onClose };
    return flow;
  }

  /** Takes a flow on a lane that has turned out to be a segment. */
  acceptOnLane(flow: Flow, opening: OpOf<'relay'>): void {
    this.accept(opening, 0, (course) => this.laneSegment(flow, course));
  }

  /** `farLinks` is the number of far links in the incoming segment itself. */
  private accept(opening: OpOf<'relay'>, farLinks: number, create: Parameters<SegmentAcceptor>[1]): void {
    const { mesh } = this.parts;
    const origin = this.reachableBoot(opening.origin);
    const target = this.reachableBoot(opening.target);
    const wayBack = origin && mesh.route(mesh.self.id, origin.id);
    const { vhost, isBulk, segmentsLeft } = opening;
    const hasFarLinkAhead = farHops(wayBack).length > farLinks;
    const incoming = create({ destination: opening.origin, hasFarLinkAhead, vhost, isBulk });
    if (origin === undefined || target === undefined || origin.id === mesh.self.id || segmentsLeft === 0)
      return incoming.abort();
    if (target.id === mesh.self.id) return this.acceptAsTarget(origin.id, incoming);
    const onward = this.openSegment(target, { ...opening, segmentsLeft: segmentsLeft - 1 });
    if (onward === undefined) incoming.abort();
    else Segment.splice(incoming, onward);
  }

  private acceptAsTarget(origin: BrokerId, segment: Segment): void {
    const onFirst = (first: Op): void => {
      flow.handler = IGNORE;
      this.parts.accept(flow, first);
    };
    const handler = { ...IGNORE, onOp: onFirst };
    const flow = new RelayedFlow(this.parts.scheduler, this.flowsTo(origin), segment, handler);
    segment.handler = { onOp: (op) => flow.handler.onOp(op), onClose: () => flow.end() };
  }

  /** Opens the next segment towards the target. Undefined if its link has just ended. */
  private openSegment(target: Member, opening: OpOf<'relay'>): Segment | undefined {
    const { mesh } = this.parts;
    const route = mesh.route(mesh.self.id, target.id);
    const hop = this.firstFarHop(route);
    const isGateway = hop?.from === mesh.self.id;
    const hasFarLinkAhead = hop !== undefined && farHops(route).length > (isGateway ? 1 : 0);
    const course = {
      destination: target.boot,
      hasFarLinkAhead,
      vhost: opening.vhost,
      isBulk: opening.isBulk,
    };
    if (isGateway) return (mesh.trunkTo(hop.to) as TrunkMultiplexer | undefined)?.open(opening, course);
    return this.laneSegment(this.parts.openOnLane(hop?.from ?? target.id, opening), course);
  }

  private laneSegment(flow: Flow, course: Course): Segment {
    const { mesh, scheduler, windowShare } = this.parts;
    const carrier = this.lanes.get(flow.peer) ?? {
      scheduler,
      room: new Room(),
      rttMs: mesh.distance(flow.peer)?.ms ?? 0,
      offeredBytes: () => roomFor(this.lanes.size, windowShare),
      segments: 0,
    };
    this.lanes.set(flow.peer, carrier);
    carrier.segments++;
    return new LaneSegment(carrier, course, flow, () => {
      if (--carrier.segments === 0) this.lanes.delete(flow.peer);
    });
  }

  /** Undefined also if a broker at one of the route's far links is too old to have trunks. */
  private firstFarHop(route: readonly Hop[] | undefined): Hop | undefined {
    const { mesh } = this.parts;
    const far = farHops(route);
    const hasTrunk = ({ from, to }: Hop): boolean =>
      knowsSites(mesh.member(from)) && knowsSites(mesh.member(to));
    return far.every(hasTrunk) && knowsSites(mesh.self) ? far[0] : undefined;
  }

  private farLinksTo(peer: BrokerId): string {
    const { mesh } = this.parts;
    return farHops(mesh.route(mesh.self.id, peer))
      .map(({ from, to }) => `${from} ${to}`)
      .join();
  }

  private reachableBoot(boot: number): Member | undefined {
    const { mesh } = this.parts;
    return mesh.members().find((member) => member.boot === boot && mesh.reachable(member.id));
  }

  private flowsTo(peer: BrokerId): FlowsTo {
    const group = this.ends.get(peer) ?? {
      peer,
      flows: new Set<RelayedFlow>(),
      isSpent: !this.parts.mesh.carriesMessages(peer),
    };
    this.ends.set(peer, group);
    return group;
  }

  private onLost(peer: BrokerId): void {
    const group = this.ends.get(peer);
    this.ends.delete(peer);
    for (const flow of group?.flows ?? []) flow.end();
  }

  private onChanged(): void {
    const { mesh } = this.parts;
    for (const group of this.ends.values()) {
      group.isSpent = !mesh.carriesMessages(group.peer);
      if (group.flows.size === 0) continue;
      const farLinks = this.farLinksTo(group.peer);
      for (const flow of group.flows) {
        if (!group.isSpent) flow.resume();
        if (flow.isMisplaced || (flow.farLinks ?? farLinks) === farLinks) continue;
        flow.isMisplaced = true;
        flow.endAfter(movingMs(mesh, group.peer));
      }
    }
  }
}
