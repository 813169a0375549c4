import { messageOf, type Runtime, type Timer } from '../../runtime/index.ts';
import { type LaneSession, type Precedence, SessionLane } from './lane.ts';
import type { BrokerId, Lane, LaneHandler } from '../mesh.ts';
import type { LinkScheduler } from '../scheduling/index.ts';
import type { Path } from '../framing.ts';
import { pathOf, type Route, type Router } from '../routing/index.ts';
import type { Packet, PacketOf } from '../wire.ts';

const FIRST_POLL_MS = 100;
const LONGEST_POLL_MS = 800;
/** How long an ack over a far route waits for data. It is less than a link holds its tally, so that the two share a packet. */
const ACK_HOLD_MS = 700;
const MAX_LANES = 65_536;

export type Acceptor = (lane: Lane) => LaneHandler;
type LanePacket = PacketOf<'data' | 'ack' | 'close' | 'closed'>;

/** The key that the other end has for a lane. */
function mirror(key: number): number {
  return key % 2 === 0 ? key + 1 : key - 1;
}

/**
 * Holds the lanes to one boot of one broker. It outlasts a loss of the route, so that it can tell a peer that never
 * noticed the loss which lanes have closed. It runs a timer only while a lane waits for an answer.
 */
export class PeerSession implements LaneSession {
  path: Path | undefined;
  isFar = false;
  rttMs = 0;
  private readonly lanes = new Map<number, SessionLane>();
  private readonly watched = new Set<SessionLane>();
  /** This end's lanes that the peer may not have answered yet, oldest first. */
  private readonly opening = new Set<SessionLane>();
  /** The peer's lanes below this key, and those in the set, have been seen and can't open again. */
  private seenBelow = 0;
  private readonly seen = new Set<number>();
  private pollMs = FIRST_POLL_MS;
  private timer: Timer | undefined;
  private readonly owingAcks = new Set<SessionLane>();
  private ackTimer: Timer | undefined;

  constructor(
    readonly runtime: Runtime,
    private readonly router: Router,
    private readonly acceptors: ReadonlyMap<number, Acceptor>,
    readonly peer: BrokerId,
  ) {}

  get scheduler(): LinkScheduler | undefined {
    return this.path && this.router.firstLink(this.path)?.scheduler;
  }

  /** Moves to a new route. The lanes poll, since their data in flight may have been on a link that is gone. */
  follow(route: Route): void {
    this.path = pathOf(route);
    this.rttMs = route.distance.ms;
    this.isFar = route.isFar;
    this.pollMs = FIRST_POLL_MS;
    for (const lane of this.unanswered()) lane.poll();
  }

  /** Closes all lanes because the route is lost, and returns them. The caller must notify their handlers. */
  sever(): SessionLane[] {
    if (this.path === undefined) return [];
    this.path = undefined;
    this.timer?.cancel();
    this.timer = undefined;
    for (const lane of this.lanes.values()) lane.shut();
    this.sendOwedAcks();
    return [...this.lanes.values()];
  }

  open(number: number, service: number, precedence: Precedence, handler: LaneHandler): Lane {
    const lane = new SessionLane(this, number * 2, precedence, service);
    lane.adopt(handler);
    this.lanes.set(lane.key, lane);
    this.opening.add(lane);
    lane.poll();
    return lane;
  }

  send(content: Packet): void {
    if (this.path !== undefined) this.router.send(this.path, content);
  }

  oweAck(lane: SessionLane): void {
    this.owingAcks.add(lane);
    this.ackTimer ??= this.runtime.clock.after(ACK_HOLD_MS, () => this.sendOwedAcks());
  }

  sendOwedAcks(): void {
    if (this.ackTimer === undefined) return;
    this.ackTimer.cancel();
    this.ackTimer = undefined;
    for (const lane of this.owingAcks) lane.sendOwedAck();
    this.owingAcks.clear();
  }

  watch(lane: SessionLane): void {
    this.watched.add(lane);
    if (this.timer !== undefined || this.path === undefined) return;
    this.timer = this.runtime.clock.after(this.pollMs + 2 * this.rttMs, () => {
      this.timer = undefined;
      this.pollMs = Math.min(this.pollMs * 2, LONGEST_POLL_MS);
      for (const each of this.unanswered()) each.pollIfDue();
    });
  }

  lowestOpening(): number {
    for (const lane of this.opening) {
      if (lane.openingService !== undefined) return lane.key;
      this.opening.delete(lane);
    }
    return 0;
  }

  onPacket(content: LanePacket, precedence: Precedence, payload: Buffer): void {
    this.pollMs = FIRST_POLL_MS;
    const key = mirror(content.lane);
    const lane = this.lanes.get(key);
    if (content.type === 'data') (lane ?? this.accept(content, precedence))?.onData(content, payload);
    else if (content.type === 'ack') lane?.onAck(content);
    else {
      if (content.type === 'close') this.send({ type: 'closed', lane: key });
      // The close may have overtaken the opening.
      if (key % 2 === 1 && content.lane >= this.seenBelow) this.seen.add(content.lane);
      if (lane !== undefined) this.remove(lane);
    }
  }

  private remove(lane: SessionLane): void {
    lane.shut();
    this.lanes.delete(lane.key);
    this.watched.delete(lane);
    this.opening.delete(lane);
    lane.notifyClosed();
  }

  private unanswered(): Set<SessionLane> {
    for (const lane of this.watched) if (!lane.awaitsAnswer) this.watched.delete(lane);
    return this.watched;
  }

  /** Returns whether the peer's lane is new, and notes that it no longer is. */
  private firstSight(peerKey: number, lowestOpening: number): boolean {
    if (peerKey % 2 === 1 || peerKey < this.seenBelow || this.seen.has(peerKey)) return false;
    this.seen.add(peerKey);
    if (lowestOpening > this.seenBelow) {
      this.seenBelow = lowestOpening;
      for (const key of this.seen) if (key < lowestOpening) this.seen.delete(key);
    }
    return true;
  }

  private accept(
    { lane: peerKey, opening }: PacketOf<'data'>,
    precedence: Precedence,
  ): SessionLane | undefined {
    const isNew = opening !== undefined && this.firstSight(peerKey, opening.lowestOpening);
    const acceptor = isNew ? this.acceptors.get(opening.service) : undefined;
    if (acceptor === undefined || this.lanes.size >= MAX_LANES) {
      this.send({ type: 'closed', lane: mirror(peerKey) });
      return undefined;
    }
    const lane = new SessionLane(this, mirror(peerKey), precedence);
    this.lanes.set(lane.key, lane);
    try {
      lane.adopt(acceptor(lane));
    } catch (error) {
      this.runtime.log.error({ peer: this.peer, cause: messageOf(error) }, "a lane couldn't be accepted");
      lane.fail();
    }
    return lane;
  }
}
