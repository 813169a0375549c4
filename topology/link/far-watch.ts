import { FadingPeak, farSilenceMs, IDLE_PROBE_MS, type RoundTrips } from '../timing.ts';

/** The end that didn't dial waits this much longer, so that only one of the two probes an idle link. */
const SECOND_PROBER_MS = 3000;
/** A transfer that pauses for this long and two round trips has ended, or its link is dead. */
const TRANSFER_PAUSE_MS = 2000;
/** A link that came back from a long wait is allowed half as much again, for some minutes. */
const WAIT_HALF_LIFE_MS = 120_000;
const LONGEST_WAIT_MS = 30_000;

/** Watches a link that doesn't ping. Its silence counts only while an answer is awaited. */
export class FarWatch {
  /** The peer had more to send when it was last heard. Only this end may be waiting for that, so it has to ask. */
  expectsMore = false;
  private readonly longestWait = new FadingPeak(WAIT_HALF_LIFE_MS, LONGEST_WAIT_MS);

  /** The end that dialled probes first, which also keeps its NAT's mapping. */
  constructor(
    private readonly roundTrips: RoundTrips,
    private readonly hasDialled: boolean,
  ) {}

  /** An answer took this long, as behind a router's deep buffer or after a stall. */
  noteWait(waitMs: number, nowMs: number): void {
    this.longestWait.note(waitMs, nowMs);
  }

  isDead(waitedMs: number, nowMs: number): boolean {
    return waitedMs > Math.max(farSilenceMs(this.roundTrips.usualMs), 1.5 * this.longestWait.ms(nowMs));
  }

  /** For a link on which no answer is awaited. */
  needsProbe(silentMs: number): boolean {
    const roundTripsMs = 2 * this.roundTrips.usualMs;
    if (!this.expectsMore)
      return silentMs >= IDLE_PROBE_MS + (this.hasDialled ? 0 : SECOND_PROBER_MS + roundTripsMs);
    this.expectsMore = silentMs < TRANSFER_PAUSE_MS + roundTripsMs;
    return !this.expectsMore;
  }
}
