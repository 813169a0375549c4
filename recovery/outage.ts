import type { BrokerId, Suspicion } from '../topology/index.ts';
import { Attempt, type AttemptParts, type Ending } from './attempt.ts';
import { claimed, claimOf, ISLAND_PATIENCE_MS, islandOf } from './plan/index.ts';
import type { Entity } from './entities.ts';
import type { Mechanism } from './record.ts';
import { ADOPTION_WAIT_MS, backOffMs, BACKSTOP_WAIT_MS } from './timing.ts';

/** The first pause after each kind of ending. Another's plan needs time to show, a refusal only a moment. */
const FIRST_PAUSE_MS: Record<Ending, number> = { done: 10, failed: 20, yielded: 200 };

export type OutageParts = AttemptParts & { readonly backstop: boolean };
export type TimedSuspicion = Suspicion & { readonly atMs: number };

/**
 * One broker's time out of reach, as this broker sees it. Decides whether it is this broker's turn to act,
 * and starts attempts for as long as entities that it should take are homed there, whenever they turn up.
 */
export class Outage {
  attempt: Attempt | undefined;
  private readonly sinceMs: number;
  private adoptedAtMs = Number.POSITIVE_INFINITY;
  private needs: ReadonlySet<string> = new Set();
  private relinked = false;
  private attemptsInARow = 0;
  private pausedUntilMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly parts: OutageParts,
    private readonly failed: BrokerId,
    readonly suspicion: TimedSuspicion | undefined,
  ) {
    this.sinceMs = this.nowMs;
  }

  /** Returns whether this is news. */
  adopt(): boolean {
    if (Number.isFinite(this.adoptedAtMs)) return false;
    this.adoptedAtMs = this.nowMs;
    return true;
  }

  /** Another broker has failed, perhaps the one that this broker was waiting for. */
  hurry(): void {
    this.pausedUntilMs = Number.NEGATIVE_INFINITY;
  }

  /** Takes the keys that clients here wait for. Returns when it is due again, if nothing else happens. */
  advance(needs: ReadonlySet<string>): number {
    const startMs = this.nowMs;
    this.needs = needs;
    if (startMs >= this.pausedUntilMs) this.attempt ??= this.begin();
    const ending = this.attempt?.advance();
    if (ending !== undefined) {
      this.attempt = undefined;
      this.relinked ||= ending !== 'failed';
      this.pausedUntilMs = this.nowMs + backOffMs(FIRST_PAUSE_MS[ending], this.attemptsInARow++);
    }
    const momentsMs = this.attempt?.deadlinesMs ?? this.turningPointsMs();
    return Math.min(...momentsMs.filter((atMs) => atMs > startMs));
  }

  private get nowMs(): number {
    return this.parts.runtime.clock.now();
  }

  private turningPointsMs(): number[] {
    return [
      this.pausedUntilMs,
      this.adoptedAtMs + ADOPTION_WAIT_MS,
      this.sinceMs + BACKSTOP_WAIT_MS,
      this.sinceMs + ISLAND_PATIENCE_MS,
    ];
  }

  /** In which role this broker acts now, if in any. */
  private mechanism(): Mechanism | undefined {
    const will = this.parts.wills.get(this.failed);
    if (will !== undefined) return will.head.mode;
    if (this.nowMs >= this.adoptedAtMs + ADOPTION_WAIT_MS) return 'proposer';
    if (!this.parts.backstop || this.needs.size === 0) return undefined;
    return this.nowMs >= this.sinceMs + BACKSTOP_WAIT_MS || this.isLeftAlone() ? 'backstop' : undefined;
  }

  /**
   * Then there is no watcher to wait for. A broker that had no link to the failed one waits all the same: that one
   * may only be hidden behind a failed relay, whose watchers are about to link the two anew.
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
    const entities = (): Entity[] => this.entities(mechanism);
    return new Attempt(this.parts, { failed, mechanism, will, suspicion, noticedAtMs, relink, entities });
  }

  private entities(mechanism: Mechanism): Entity[] {
    const { topology, entities, wills, mode } = this.parts;
    const homed = entities.homedAt(this.failed);
    if (homed.length === 0) return homed;
    const will = wills.get(this.failed);
    const reachable = (id: BrokerId): boolean => topology.reachable(id);
    const claim = claimOf({
      island: islandOf(this.failed, topology.members(), reachable),
      backstop: mechanism === 'backstop',
      closed: this.suspicion?.cause === 'closed',
      tolerance: will?.head.tolerance ?? mode.tolerance,
      goneMs: this.nowMs - this.sinceMs,
    });
    return claimed(homed, will, claim, { id: topology.self.id, needs: this.needs, reachable });
  }
}
