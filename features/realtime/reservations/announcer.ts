import { type Clock, Signal, type Timer } from '../../../runtime/index.ts';
import type { BrokerId, Lane, LaneHandler, Mesh } from '../../../topology/index.ts';
import { nameOf, Service } from '../../../topology/index.ts';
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

/** Keeps this broker's subscriptions in every broker's `ReservationTable`. It has lanes only while it has any. */
export class Announcer {
  /** Fires when a lane to a broker is opened anew. That broker has lost its grants, so they must be asked for again. */
  readonly renewed = new Signal<BrokerId>();
  private readonly lanes = new Map<BrokerId, ReservationLane>();
  private readonly entries = new Map<number, Entry>();
  private isWanted = false;
  private reopening: Timer | undefined;
  private readonly unsubscribe: () => void;

  constructor(
    private readonly clock: Clock,
    private readonly mesh: Mesh,
    private readonly figures: () => Figures[],
  ) {
    this.unsubscribe = mesh.found.on(() => this.connect());
  }

  /** Opens lanes to all reachable brokers, or closes them all. */
  want(isWanted: boolean): void {
    this.isWanted = isWanted;
    this.connect();
    if (isWanted) return;
    for (const lane of this.lanes.values()) lane.close();
    this.lanes.clear();
  }

  /**
   * The first phase: asks each broker on the path to hold the resources. They are asked one by one in the order of
   * their ids, so two requests can't each hold what the other lacks. After an objection, all holds are dropped.
   */
  async prepare(id: number, load: Load): Promise<Objection | undefined> {
    for (const { broker } of load.footprint.brokers) {
      const reply = await this.lanes.get(broker)?.ask((call) => ({ type: 'prepare', call, id, ...load }));
      if (reply?.type === 'answer' && reply.objection === undefined) continue;
      for (const each of load.footprint.brokers) this.lanes.get(each.broker)?.tell({ type: 'abort', id });
      return reply?.type === 'answer'
        ? { text: reply.objection as string, isTransient: reply.contested }
        : { text: `${nameOf(this.mesh, broker)} didn't answer`, isTransient: true };
    }
    return undefined;
  }

  /** The second phase, and every later change. Resolves once the brokers on the path have applied the entry. */
  commit(entry: Entry): Promise<void> {
    this.entries.set(entry.id, entry);
    return this.broadcast(entry, (call) => ({ type: 'commit', call, entry }));
  }

  release(id: number): Promise<void> {
    const entry = this.entries.get(id);
    this.entries.delete(id);
    return this.broadcast(entry, (call) => ({ type: 'release', call, id }));
  }

  stop(): void {
    this.unsubscribe();
    this.reopening?.cancel();
    this.want(false);
  }

  private async broadcast(entry: Entry | undefined, message: (call: number) => Message): Promise<void> {
    const onPath = [this.mesh.self.id, ...(entry?.footprint.brokers ?? []).map(({ broker }) => broker)];
    const answers: Promise<unknown>[] = [];
    for (const [broker, lane] of this.lanes) {
      if (onPath.includes(broker)) answers.push(lane.ask(message));
      else lane.tell(message(NO_CALL));
    }
    await Promise.all(answers);
  }

  private connect(): void {
    if (!this.isWanted) return;
    for (const { id } of this.mesh.members())
      if (!this.lanes.has(id) && this.mesh.reachable(id)) this.open(id);
  }

  private open(broker: BrokerId): void {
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
        this.reopening = this.clock.after(REOPEN_MS, () => this.connect());
      },
    });
    this.lanes.set(broker, lane);
    for (const entry of this.entries.values()) lane.tell({ type: 'commit', call: NO_CALL, entry });
    this.renewed.emit(broker);
  }
}
