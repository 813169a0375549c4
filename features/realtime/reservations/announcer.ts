import { type Clock, Signal, type Timer } from '../../../runtime/index.ts';
import type { BrokerId, Lane, LaneHandler, Member, Mesh } from '../../../topology/index.ts';
import { areAtOneSite, knowsSites, nameOf, Service } from '../../../topology/index.ts';
import type { Load } from '../admission/index.ts';
import type { Entry, Figures, Message } from './messages.ts';
import { ReservationLane } from './lane.ts';

const REOPEN_MS = 50;
/** The call number of a message that needs no answer. */
const NO_CALL = 0;

export interface Objection {
  readonly text: string;
  /** Whether the obstacle may be gone in a moment, so that a retry is worthwhile. */
  readonly isTransient: boolean;
}

interface Announcement {
  /** Undefined until the second phase. */
  entry: Entry | undefined;
  /** The brokers that have been on its path or have held its queue. */
  readonly involved: Set<BrokerId>;
  /** The lanes whose other end knows of it. */
  readonly told: WeakSet<ReservationLane>;
}

const brokersOf = ({ footprint }: Pick<Load, 'footprint'>): BrokerId[] =>
  footprint.brokers.map(({ broker }) => broker);

/**
 * Keeps this broker's subscriptions in other brokers' `ReservationTable`: at this site, and at the sites that each
 * involves, since any broker there may have to plan its queue's recovery. It has lanes only while it has subscriptions.
 */
export class Announcer {
  /** Fires when a lane to a broker is opened anew. That broker has lost its grants, so they must be asked for again. */
  readonly renewed = new Signal<BrokerId>();
  private readonly lanes = new Map<BrokerId, ReservationLane>();
  private readonly announcements = new Map<number, Announcement>();
  private reopening: Timer | undefined;
  private readonly unsubscribers: (() => void)[];

  constructor(
    private readonly clock: Clock,
    private readonly mesh: Mesh,
    private readonly figures: () => Figures[],
  ) {
    this.unsubscribers = [mesh.found, mesh.changed].map((signal) => signal.on(() => this.announceAll()));
  }

  /**
   * The first phase: asks each broker on the path to hold the resources. They are asked one by one in the order of
   * their ids, so two requests can't each hold what the other lacks. After an objection, all holds are dropped.
   */
  async prepare(id: number, load: Load): Promise<Objection | undefined> {
    const path = brokersOf(load);
    this.announce(this.involve(id, path));
    for (const broker of path) {
      if (!this.announcements.has(id)) return { text: 'it was cancelled', isTransient: false };
      const reply = await this.lanes.get(broker)?.ask((call) => ({ type: 'prepare', call, id, ...load }));
      if (reply?.type === 'answer' && reply.objection === undefined) continue;
      for (const each of path) this.lanes.get(each)?.tell({ type: 'abort', id });
      return reply?.type === 'answer'
        ? { text: reply.objection as string, isTransient: reply.contested }
        : { text: `${nameOf(this.mesh, broker)} didn't answer`, isTransient: true };
    }
    return undefined;
  }

  /** The second phase, and every later change. Resolves once the brokers on the path have applied the entry. */
  commit(entry: Entry, holders: readonly BrokerId[]): Promise<void> {
    const announcement = this.involve(entry.id, [...brokersOf(entry), ...entry.origins, ...holders]);
    this.addLanes(announcement);
    announcement.entry = entry;
    return this.broadcast(announcement, (call) => ({ type: 'commit', call, entry }));
  }

  async release(id: number): Promise<void> {
    const announcement = this.announcements.get(id);
    if (announcement === undefined) return;
    this.announcements.delete(id);
    await this.broadcast(announcement, (call) => ({ type: 'release', call, id }));
    if (this.announcements.size === 0) this.closeLanes();
  }

  stop(): void {
    for (const unsubscribe of this.unsubscribers) unsubscribe();
    this.reopening?.cancel();
    this.announcements.clear();
    this.closeLanes();
  }

  private involve(id: number, brokers: readonly BrokerId[]): Announcement {
    const announcement = this.announcements.get(id) ?? {
      entry: undefined,
      involved: new Set(),
      told: new WeakSet(),
    };
    this.announcements.set(id, announcement);
    for (const broker of brokers) announcement.involved.add(broker);
    return announcement;
  }

  private async broadcast({ entry, told }: Announcement, message: (call: number) => Message): Promise<void> {
    const onPath = [this.mesh.self.id, ...(entry === undefined ? [] : brokersOf(entry))];
    const answers: Promise<unknown>[] = [];
    for (const [broker, lane] of this.lanes) {
      if (!told.has(lane)) continue;
      if (onPath.includes(broker)) answers.push(lane.ask(message));
      else lane.tell(message(NO_CALL));
    }
    await Promise.all(answers);
  }

  private announceAll(): void {
    for (const announcement of this.announcements.values()) this.announce(announcement);
  }

  private announce(announcement: Announcement): void {
    const { entry } = announcement;
    for (const lane of this.addLanes(announcement))
      if (entry !== undefined) lane.tell({ type: 'commit', call: NO_CALL, entry });
  }

  /** Adds the lanes to the brokers that should know of a subscription and don't, and returns them. */
  private addLanes({ involved, told }: Announcement): ReservationLane[] {
    const { mesh } = this;
    const shouldKnow = (member: Member): boolean =>
      !mesh.isFar(member.id) ||
      !knowsSites(member) ||
      [...involved].some((id) => areAtOneSite(mesh, id, member.id));
    const added = mesh
      .members()
      .filter((member) => mesh.reachable(member.id) && shouldKnow(member))
      .map(({ id }) => this.lanes.get(id) ?? this.open(id))
      .filter((lane) => !told.has(lane));
    for (const lane of added) told.add(lane);
    return added;
  }

  private closeLanes(): void {
    for (const lane of this.lanes.values()) lane.close();
    this.lanes.clear();
  }

  private open(broker: BrokerId): ReservationLane {
    const connect = (handler: LaneHandler): Lane =>
      this.mesh.open(broker, Service.reservations, 'control', handler);
    const lane: ReservationLane = new ReservationLane(this.clock, this.mesh, connect, {
      onMessage: (message) => {
        if (message.type === 'askFigures')
          lane.tell({ type: 'figures', call: message.call, figures: this.figures() });
      },
      onClose: () => {
        this.lanes.delete(broker);
        this.reopening?.cancel();
        this.reopening = this.clock.after(REOPEN_MS, () => this.announceAll());
      },
    });
    this.lanes.set(broker, lane);
    this.renewed.emit(broker);
    return lane;
  }
}
