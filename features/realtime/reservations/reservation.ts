import { type Runtime, schema, sleep } from '../../../runtime/index.ts';
import type { BrokerId, Mesh } from '../../../topology/index.ts';
import type { QueueRecord } from '../../../broker/federation/index.ts';
import type { Footprint, Load, PathPlan } from '../admission/index.ts';
import { footprintCodec, NO_FOOTPRINT, objectionTo, shortfallOf, planPath } from '../admission/index.ts';
import type { Announcer, Objection } from './announcer.ts';
import { type TableEntry, loadOf } from './reservation-table.ts';
import type { Entry } from './messages.ts';

/** A request that lost a race with another is tried this many times, in case the winner fails further on. */
const ATTEMPTS = 4;
const RETRY_MS = 25;

export interface ReservationHost {
  readonly runtime: Runtime;
  readonly mesh: Mesh;
  readonly announcer: Announcer;
  /** Called when a reservation's state has become `admitted` or `degraded`. */
  stateChanged(reservation: Reservation, before: Entry['state']): void;
}

type Request = Omit<Entry, 'state' | 'guaranteed' | 'reason' | 'footprint'>;

const isSame = (a: Footprint, b: Footprint): boolean =>
  schema.encode(footprintCodec, a).equals(schema.encode(footprintCodec, b));

/** One subscription's reservation, at the subscriber's broker. It is booked anew when the queue or a route moves. */
export class Reservation {
  entry: Entry;
  private isBusy = false;
  private isInvalidated = false;
  private isReleased = false;

  constructor(
    private readonly host: ReservationHost,
    private readonly record: QueueRecord,
    request: Request,
  ) {
    const pending = { state: 'pending', guaranteed: false, reason: undefined } as const;
    this.entry = { ...request, ...pending, footprint: NO_FOOTPRINT };
  }

  /** Reserves the path for the first time. Resolves with the reason if a hard one doesn't fit. */
  async admit(): Promise<string | undefined> {
    const { footprint, obstacle } = this.planPath();
    const isHard = this.entry.contract.class === 'hard';
    const objection = isHard ? (obstacle ?? (await this.prepare(footprint))?.text) : undefined;
    if (objection === undefined) await this.commit({ footprint, guaranteed: isHard });
    return objection;
  }

  /** Ends the pending state once the consumer exists. A soft reservation that gets too little becomes degraded. */
  async activate(entries: readonly TableEntry[], footprint = this.entry.footprint): Promise<void> {
    const reason = this.entry.contract.class === 'soft' ? this.shortfall(entries, footprint) : undefined;
    await this.commit({ footprint, state: reason === undefined ? 'admitted' : 'degraded', reason });
  }

  /** Called when a broker has lost its table. It may since have granted this reservation's resources to another. */
  invalidate(broker: BrokerId): void {
    this.isInvalidated ||= this.entry.footprint.brokers.some((claim) => claim.broker === broker);
  }

  /**
   * Checks the reservation again after the path or the other subscriptions have changed. While the home is lost, it
   * stays as it is. Resolves with true if it should be reviewed again soon, even if nothing else changes.
   */
  async review(entries: readonly TableEntry[]): Promise<boolean> {
    const { contract, state } = this.entry;
    if (this.isBusy) return true;
    if (state === 'pending' || contract.class === 'best-effort' || !this.hasHome) return false;
    this.isBusy = true;
    const again = await (contract.class === 'hard' ? this.reviewHard(entries) : this.reviewSoft(entries));
    this.isBusy = false;
    return again;
  }

  release(): Promise<void> {
    this.isReleased = true;
    return this.host.announcer.release(this.entry.id);
  }

  get hasHome(): boolean {
    return this.host.mesh.reachable(this.record.placement.home);
  }

  private planPath(): PathPlan {
    const { mesh } = this.host;
    const { contract, key, origins } = this.entry;
    if (contract.class === 'best-effort') return { footprint: NO_FOOTPRINT, obstacle: undefined };
    if (!this.hasHome) return { footprint: NO_FOOTPRINT, obstacle: "the queue's home is unreachable" };
    const { holders } = this.record.placement;
    return planPath(mesh, contract, { key, origins, holders, subscriber: mesh.self.id });
  }

  private load(footprint: Footprint): Load {
    return loadOf({ ...this.entry, footprint });
  }

  private otherLoads(entries: readonly TableEntry[], guaranteed: boolean): Load[] {
    const self = this.host.mesh.self.id;
    const others = entries.filter(({ subscriber, id }) => subscriber !== self || id !== this.entry.id);
    return others.filter((other) => other.guaranteed === guaranteed).map(loadOf);
  }

  private async reviewHard(entries: readonly TableEntry[]): Promise<boolean> {
    const { footprint, obstacle } = this.planPath();
    const { guaranteed } = this.entry;
    if (guaranteed && !this.isInvalidated && !obstacle && isSame(footprint, this.entry.footprint))
      return false;
    this.isInvalidated = false;
    const granted = this.otherLoads(entries, true);
    // A degraded reservation asks only if the local table shows room. If that lags, its update causes a new review.
    const load = this.load(footprint);
    const known = obstacle ?? (guaranteed ? undefined : objectionTo(this.host.mesh, load, granted));
    const objection =
      known === undefined ? await this.prepare(footprint) : { text: known, isTransient: false };
    const state = objection ? 'degraded' : 'admitted';
    await this.commit({ footprint, guaranteed: !objection, state, reason: objection?.text });
    return known === undefined && objection !== undefined;
  }

  private async reviewSoft(entries: readonly TableEntry[]): Promise<boolean> {
    await this.activate(entries, this.planPath().footprint);
    return false;
  }

  private shortfall(entries: readonly TableEntry[], footprint: Footprint): string | undefined {
    const load = this.load(footprint);
    const soft = [load, ...this.otherLoads(entries, false)];
    return shortfallOf(this.host.mesh, load, this.otherLoads(entries, true), soft);
  }

  private async prepare(footprint: Footprint): Promise<Objection | undefined> {
    const { announcer, runtime } = this.host;
    for (let attempt = 1; ; attempt++) {
      const objection = await announcer.prepare(this.entry.id, this.load(footprint));
      if (objection?.isTransient !== true || attempt === ATTEMPTS || this.isReleased) return objection;
      await sleep(runtime.clock, RETRY_MS * attempt * (1 + runtime.random.float()));
    }
  }

  private async commit(change: Partial<Entry>): Promise<void> {
    // A first phase may have finished after the release, so its holds are released again.
    if (this.isReleased) return this.release();
    const before = this.entry;
    const entry = { ...before, ...change };
    const isNews =
      entry.guaranteed ||
      entry.state !== before.state ||
      entry.state === 'pending' ||
      entry.reason !== before.reason ||
      !isSame(entry.footprint, before.footprint);
    if (!isNews) return;
    this.entry = entry;
    if (entry.state !== before.state) this.host.stateChanged(this, before.state);
    await this.host.announcer.commit(entry, this.record.placement.holders);
  }
}
