import type { BrokerId, Suspicion } from '../topology/index.ts';
import { Attempt, type AttemptParts, type Ending } from './attempt.ts';
import { claimed, claimOf, ISLAND_PATIENCE_MS, islandOf } from './plan/index.ts';
import type { Claimed } from './entities.ts';
import type { Mechanism } from './record.ts';
import { isResident, residentsOf } from './site.ts';
import {
  ADOPTION_WAIT_MS,
  backOffMs,
  BACKSTOP_WAIT_MS,
  FAR_BACKSTOP_WAIT_MS,
  PROGRESS_WAIT_MS,
} from './timing.ts';

/** The first back-off after each kind of ending. After yielding, the other broker's plan needs time to show. */
const FIRST_PAUSE_MS: Record<Ending, number> = { done: 10, failed: 20, yielded: 200 };

/** When so many entities have left a failed broker, a large plan is being carried out. */
const MANY_MOVES = 64;

export type OutageParts = AttemptParts & { readonly backstop: boolean };
export type TimedSuspicion = Suspicion & { readonly atMs: number };

/**
 * Follows one other broker for as long as it is unreachable. It decides whether this broker should act, and starts
 * attempts while entities that this broker should move are homed there, including any that turn up late.
 */
export class Outage {
  attempt: Attempt | undefined;
  private readonly sinceMs: number;
  private adoptedAtMs = Number.POSITIVE_INFINITY;
  private needs: ReadonlySet<string> = new Set();
  private listed: { readonly basis: string; readonly entities: Claimed[] } | undefined;
  private relinked = false;
  private attemptsInARow = 0;
  /** How many entities the failed broker had when a plan was last seen to make progress. */
  private load = 0;
  private pausedUntilMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly parts: OutageParts,
    private readonly failed: BrokerId,
    readonly suspicion: TimedSuspicion | undefined,
  ) {
    this.sinceMs = this.nowMs;
  }

  /** Makes this broker responsible for the recovery although it has no will. Returns false if it already was. */
  adopt(): boolean {
    if (Number.isFinite(this.adoptedAtMs)) return false;
    this.adoptedAtMs = this.nowMs;
    return true;
  }

  /** Ends the back-off, because another broker has failed: perhaps the one that this broker had yielded to. */
  hurry(): void {
    this.pausedUntilMs = Number.NEGATIVE_INFINITY;
  }

  /** `needs` has the keys that clients here wait for. Returns when to call again if no event comes, or Infinity. */
  advance(needs: ReadonlySet<string>): number {
    const startMs = this.nowMs;
    this.needs = needs;
    this.awaitOthersPlan();
    if (startMs >= this.pausedUntilMs) this.attempt ??= this.begin();
    const ending = this.attempt?.advance();
    if (ending !== undefined) {
      this.attempt = undefined;
      this.load = this.parts.entities.load(this.failed);
      this.relinked ||= ending !== 'failed';
      this.pausedUntilMs = this.nowMs + backOffMs(FIRST_PAUSE_MS[ending], this.attemptsInARow++);
    }
    if (this.attempt === undefined) this.listed = undefined;
    const momentsMs = this.attempt?.deadlinesMs ?? this.turningPointsMs();
    return Math.min(...momentsMs.filter((atMs) => atMs > startMs));
  }

  private get nowMs(): number {
    return this.parts.runtime.clock.now();
  }

  /** A large plan takes a while. As long as another broker's makes progress, a second would only compete with it. */
  private awaitOthersPlan(): void {
    const load = this.parts.entities.load(this.failed);
    const hasFallen = load <= this.load - MANY_MOVES;
    if (hasFallen || load > this.load) this.load = load;
    if (!hasFallen || this.attempt?.isExecuting) return;
    this.attempt = undefined;
    this.pausedUntilMs = this.nowMs + PROGRESS_WAIT_MS;
  }

  private turningPointsMs(): number[] {
    return [
      this.pausedUntilMs,
      this.adoptedAtMs + ADOPTION_WAIT_MS,
      this.sinceMs + BACKSTOP_WAIT_MS,
      this.sinceMs + FAR_BACKSTOP_WAIT_MS,
      this.sinceMs + ISLAND_PATIENCE_MS,
    ];
  }

  /** In which role this broker acts now, if in any. */
  private mechanism(): Mechanism | undefined {
    const will = this.parts.wills.get(this.failed);
    if (will !== undefined) return will.head.mode;
    if (this.nowMs >= this.adoptedAtMs + ADOPTION_WAIT_MS) return 'proposer';
    if (!this.parts.backstop || this.needs.size === 0) return undefined;
    if (!isResident(this.parts.topology, this.failed))
      return this.nowMs >= this.sinceMs + FAR_BACKSTOP_WAIT_MS ? 'backstop' : undefined;
    return this.nowMs >= this.sinceMs + BACKSTOP_WAIT_MS || this.isLeftAlone() ? 'backstop' : undefined;
  }

  /**
   * A broker that has lost all its links has no watcher to wait for. One that had no link to the failed broker still
   * waits: that broker may only be hidden behind a failed relay, whose watchers are about to link the two again.
   */
  private isLeftAlone(): boolean {
    return this.suspicion !== undefined && this.parts.topology.neighbours().length === 0;
  }

  private begin(): Attempt | undefined {
    const { failed, suspicion } = this;
    const mechanism = this.mechanism();
    const will = this.parts.wills.get(failed);
    const relink = will !== undefined && !this.relinked;
    if (mechanism === undefined || (!relink && this.entities(mechanism).length === 0)) {
      this.attemptsInARow = 0;
      return undefined;
    }
    const noticedAtMs = suspicion?.atMs ?? this.sinceMs;
    const entities = (): Claimed[] => this.entities(mechanism);
    return new Attempt(this.parts, { failed, mechanism, will, suspicion, noticedAtMs, relink, entities });
  }

  /** Listing thousands takes a while, so the list lasts for an attempt, unless what it rests on changes. */
  private entities(mechanism: Mechanism): Claimed[] {
    const { topology, entities } = this.parts;
    const reachable = topology.members().filter(({ id }) => topology.reachable(id));
    const basis = [entities.load(this.failed), this.needs.size, ...reachable.map(({ id }) => id)].join();
    if (this.listed?.basis !== basis) this.listed = { basis, entities: this.list(mechanism) };
    return this.listed.entities;
  }

  private list(mechanism: Mechanism): Claimed[] {
    const { topology, entities, wills, mode } = this.parts;
    const homed = entities.homedAt(this.failed);
    if (homed.length === 0) return homed;
    const will = wills.get(this.failed);
    const reachable = (id: BrokerId): boolean => topology.reachable(id);
    const here = { id: topology.self.id, needs: this.needs, reachable };
    // Another site recovers its own brokers. If it is cut off, it has lost nothing, and nor has a mobile broker.
    if (!isResident(topology, this.failed)) return claimed(homed, undefined, 'needed', here);
    const claim = claimOf({
      island: islandOf(residentsOf(topology), reachable),
      backstop: mechanism === 'backstop',
      closed: this.suspicion?.cause === 'closed',
      tolerance: will?.head.tolerance ?? mode.tolerance,
      goneMs: this.nowMs - this.sinceMs,
    });
    return claimed(homed, will, claim, here);
  }
}
