import { type Clock, Signal } from '../../../runtime/index.ts';
import { type BrokerId, type Lane, type LaneHandler, type Mesh, Service } from '../../../topology/index.ts';
import { type Load, objectionTo } from '../admission/index.ts';
import type { Entry, Figures, Message, MessageOf } from './messages.ts';
import { ReservationLane } from './lane.ts';

/** What one broker has announced: its committed entries, and its first-phase holds. */
interface PeerReservations {
  readonly lane: ReservationLane;
  readonly entries: Map<number, Entry>;
  readonly holds: Map<number, Load>;
}

export interface TableEntry extends Entry {
  readonly subscriber: BrokerId;
}

export const loadOf = ({ contract, footprint }: Entry): Load => ({ periodMs: contract.periodMs, footprint });

/**
 * The subscriptions with a contract that reachable brokers have announced here. It votes on requests for this
 * broker's resources and outgoing links. Nothing is stored on disk, since a subscription ends with its broker.
 */
export class ReservationTable {
  /** Fires before the change is acknowledged, so the subscriber starts only after the listeners have applied it. */
  readonly changed = new Signal();
  private readonly peers = new Map<BrokerId, PeerReservations>();

  constructor(
    private readonly clock: Clock,
    private readonly mesh: Mesh,
  ) {
    mesh.listen(Service.reservations, (lane) => this.open(lane));
  }

  all(): TableEntry[] {
    return [...this.peers].flatMap(([subscriber, { entries }]) =>
      Array.from(entries.values(), (entry) => ({ ...entry, subscriber })),
    );
  }

  /** Asks subscribers' brokers for their statistics. A broker that doesn't answer has an empty list. */
  async figures(isAsked: (broker: BrokerId) => boolean): Promise<Map<BrokerId, readonly Figures[]>> {
    const peers = [...this.peers].filter(([id, { entries }]) => entries.size > 0 && isAsked(id));
    const asked = peers.map(async ([subscriber, { lane }]) => {
      const reply = await lane.ask((call) => ({ type: 'askFigures', call }));
      return [subscriber, reply?.type === 'figures' ? reply.figures : []] as const;
    });
    return new Map(await Promise.all(asked));
  }

  stop(): void {
    for (const { lane } of this.peers.values()) lane.close();
    this.peers.clear();
    this.changed.emit();
  }

  private open(incoming: Lane): LaneHandler {
    const onClose = (): void => {
      if (this.peers.get(incoming.peer) === peer) this.peers.delete(incoming.peer);
      this.changed.emit();
    };
    const onMessage = (message: Message): void => this.receive(peer, message);
    const lane = new ReservationLane(this.clock, this.mesh, () => incoming, { onMessage, onClose });
    const peer: PeerReservations = { lane, entries: new Map(), holds: new Map() };
    this.peers.get(incoming.peer)?.lane.close();
    this.peers.set(incoming.peer, peer);
    return lane;
  }

  private receive(peer: PeerReservations, message: Message): void {
    const { entries, holds, lane } = peer;
    if (message.type === 'prepare') return this.vote(peer, message);
    if (message.type === 'abort') return void holds.delete(message.id);
    if (message.type === 'commit') {
      entries.set(message.entry.id, message.entry);
      holds.delete(message.entry.id);
    } else if (message.type === 'release') {
      entries.delete(message.id);
      holds.delete(message.id);
    } else return;
    this.changed.emit();
    if (message.call > 0)
      lane.tell({ type: 'answer', call: message.call, objection: undefined, contested: false });
  }

  private vote(asking: PeerReservations, load: MessageOf<'prepare'>): void {
    const granted: Load[] = [];
    const held: Load[] = [];
    for (const peer of this.peers.values()) {
      const isOther = (id: number): boolean => peer !== asking || id !== load.id;
      for (const [id, hold] of peer.holds) if (isOther(id)) held.push(hold);
      for (const [id, entry] of peer.entries)
        if (entry.guaranteed && isOther(id) && !peer.holds.has(id)) granted.push(loadOf(entry));
    }
    const { mesh } = this;
    const objection = objectionTo(mesh, load, [...granted, ...held], mesh.self.id);
    if (objection === undefined) asking.holds.set(load.id, load);
    const contested = objection !== undefined && objectionTo(mesh, load, granted, mesh.self.id) === undefined;
    asking.lane.tell({ type: 'answer', call: load.call, objection, contested });
  }
}
