import { differsMarkedly, type RoundTrips } from '../timing.ts';

/** The path has become longer when so many samples in a row say so, over at least this time. */
const RISE_SAMPLES = 4;
const RISE_MS = 4000;
/** Samples that are further apart make no row, and an older one isn't the link's present state. */
const FRESH_MS = 15_000;
const CHECK_GAP_MS = 1400;
/** A modem that sleeps delays every idle probe. So after a false alarm, none is checked for this long. */
const REST_MS = 300_000;

/**
 * Follows the round trip of a link that doesn't ping. An idle one gives a sample only at each probe, so a slow sample is
 * checked by a few more.
 */
export class FarRoundTrip {
  private latest = { rttMs: 0, atMs: -Infinity };
  private rise:
    | { readonly sinceMs: number; leastMs: number; samples: number; isChecked: boolean }
    | undefined;
  private restsUntilMs = -Infinity;

  constructor(private readonly roundTrips: RoundTrips) {}

  /** What a ping would show now: on a link in use, that includes its queues. */
  currentMs(nowMs: number): number {
    return nowMs - this.latest.atMs < FRESH_MS ? this.latest.rttMs : this.roundTrips.baseMs;
  }

  /** `pathMs` is the sample without the time to send its bytes, if it met no queue. Returns whether the base changed. */
  note(rttMs: number, pathMs: number | undefined, nowMs: number): boolean {
    if (nowMs - this.latest.atMs >= FRESH_MS) this.rise = undefined;
    this.latest = { rttMs, atMs: nowMs };
    const hasFallen = this.roundTrips.note(rttMs, true);
    const { baseMs } = this.roundTrips;
    if (pathMs === undefined || pathMs <= baseMs || !differsMarkedly(baseMs, pathMs)) {
      if (this.rise?.isChecked) this.restsUntilMs = nowMs + REST_MS;
      this.rise = undefined;
      return hasFallen;
    }
    const rise = (this.rise ??= { sinceMs: nowMs, leastMs: rttMs, samples: 0, isChecked: false });
    rise.leastMs = Math.min(rise.leastMs, rttMs);
    if (++rise.samples < RISE_SAMPLES || nowMs - rise.sinceMs < RISE_MS) return hasFallen;
    this.rise = undefined;
    this.roundTrips.restart(rise.leastMs);
    return true;
  }

  /** For a link on which no answer is awaited. */
  needsProbe(nowMs: number): boolean {
    const { rise, latest } = this;
    const ageMs = nowMs - latest.atMs;
    if (rise === undefined || nowMs < this.restsUntilMs || ageMs < CHECK_GAP_MS || ageMs >= FRESH_MS)
      return false;
    rise.isChecked = true;
    return true;
  }
}
