/** The failure detector's timing: how often links ping, and how long one may be silent before it counts as failed. */
import type { Pace } from '../runtime/index.ts';

export const PING_INTERVAL_MS = 200;
/** Pings are nearly all the work of an idle broker, so two idle ones ping this seldom. A failure is still found in a second. */
export const IDLE_PING_INTERVAL_MS = 600;
/** The silence allowed on a fast, calm link: a ping interval and room for one TCP retransmission. */
const SHORTEST_SILENCE_MS = 450;
/** While a broker has steady traffic, it writes to its near links this often between its pings. */
export const HEARTBEAT_INTERVAL_MS = 50;
/** The silence allowed after a peer has promised heartbeats. TCP resends a lost one as soon as the next arrives. */
export const SHORTEST_HEARTBEAT_SILENCE_MS = 250;
const LONGEST_SILENCE_MS = 10_000;
/** Lateness up to this is ordinary scheduling, and the shortest silence covers it. */
const ORDINARY_LATENESS_MS = 40;
/** Lateness is capped, so that one long freeze doesn't make the detector slow afterwards. */
const WORST_LATENESS_MS = 500;
const LATENESS_HALF_LIFE_MS = 5000;
/** A late heartbeat is remembered for longer, since less silence is allowed there. */
const HEARTBEAT_LATENESS_HALF_LIFE_MS = 15_000;
const FIRST_PERIOD_SAMPLES = 4;
const PERIOD_SAMPLES = 32;
/** Time-outs are multiples of a link's base round trip, so it has a bound. */
const LONGEST_BASE_MS = 10_000;

/** An idle far link is probed this often. Proxies and NATs commonly drop a connection after 60 s of silence. */
export const IDLE_PROBE_MS = 41_000;
/** TCP's back-off can double a stall of 4 s however short the round trip, and the answer may be held for a second. */
const SHORTEST_FAR_SILENCE_MS = 9500;
/** Queues count towards a far link's usual round trip up to this, so that a stall doesn't slow its detector. */
const USUAL_QUEUEING_MS = 300;

/** How long a far link may be silent while it owes an answer. */
export function farSilenceMs(rttMs: number): number {
  return Math.max(5000 + 8 * rttMs, SHORTEST_FAR_SILENCE_MS);
}

/** The longest of some recent times, up to a limit. It fades with time. */
export class FadingPeak {
  private peakMs = 0;
  private atMs = 0;

  constructor(
    private readonly halfLifeMs: number,
    private readonly limitMs: number,
  ) {}

  note(timeMs: number, nowMs: number): void {
    if (timeMs <= 0 || timeMs <= this.ms(nowMs)) return;
    this.peakMs = Math.min(timeMs, this.limitMs);
    this.atMs = nowMs;
  }

  ms(nowMs: number): number {
    return this.peakMs === 0 ? 0 : this.peakMs * 2 ** ((this.atMs - nowMs) / this.halfLifeMs);
  }
}

/** The worst recent lateness of something that should happen at every ping, or at every heartbeat. */
export class Lateness extends FadingPeak {
  constructor(private readonly intervalMs = PING_INTERVAL_MS) {
    super(
      intervalMs < PING_INTERVAL_MS ? HEARTBEAT_LATENESS_HALF_LIFE_MS : LATENESS_HALF_LIFE_MS,
      WORST_LATENESS_MS,
    );
  }

  noteGap(gapMs: number, nowMs: number): void {
    this.note(gapMs - this.intervalMs - ORDINARY_LATENESS_MS, nowMs);
  }
}

/** Whether a new round-trip time is worth flooding. Smaller changes would only make routes flap. */
export function differsMarkedly(announcedMs: number, measuredMs: number): boolean {
  if (measuredMs > announcedMs) return measuredMs > announcedMs * 1.5 + 5;
  return measuredMs < announcedMs * 0.6 - 0.5;
}

/** Estimates a link's round-trip time from its pings: a base value for routing, and a mean and deviation as in TCP. */
export class RoundTrips {
  /** The link's round-trip time without queues: the least of a period, changed only markedly. */
  baseMs: number;
  private meanMs: number;
  private deviationMs: number;
  private leastMs = Infinity;
  private samplesLeft = FIRST_PERIOD_SAMPLES;

  constructor(firstMs: number) {
    this.baseMs = this.meanMs = firstMs;
    this.deviationMs = firstMs / 4;
  }

  /** The path has changed, so earlier samples say nothing of it. */
  restart(rttMs: number): void {
    this.baseMs = this.meanMs = Math.min(rttMs, LONGEST_BASE_MS);
    this.leastMs = Infinity;
  }

  get usualMs(): number {
    return Math.min(this.meanMs, this.baseMs + USUAL_QUEUEING_MS);
  }

  /** Returns whether `baseMs` changed. A sample from a full link shows its queue, so it can't raise it. */
  note(sampleMs: number, linkIsFull: boolean, intervalMs = PING_INTERVAL_MS): boolean {
    this.deviationMs += (Math.abs(sampleMs - this.meanMs) - this.deviationMs) / 4;
    this.meanMs += (sampleMs - this.meanMs) / 8;
    this.leastMs = Math.min(this.leastMs, sampleMs, linkIsFull ? this.baseMs : Infinity);
    // One quick sample proves that the link is quick, and admission shouldn't wait for the period to learn it.
    const isQuicker = sampleMs < this.baseMs && differsMarkedly(this.baseMs, sampleMs);
    this.samplesLeft -= intervalMs / PING_INTERVAL_MS;
    if (this.samplesLeft > 0 && !isQuicker) return false;
    const changed = differsMarkedly(this.baseMs, this.leastMs);
    if (changed) this.baseMs = this.leastMs;
    this.leastMs = Infinity;
    this.samplesLeft = PERIOD_SAMPLES;
    return changed;
  }

  /**
   * How long the link may be silent. Longer finds a freeze later; shorter takes a busy peer for dead. Without
   * heartbeats, their lateness is infinite.
   */
  silenceMs(latenessMs: number, heartbeatLatenessMs = Infinity): number {
    const allowanceMs = Math.max(this.meanMs + 4 * this.deviationMs, 3 * latenessMs);
    const shortestMs = Math.min(SHORTEST_SILENCE_MS, SHORTEST_HEARTBEAT_SILENCE_MS + 4 * heartbeatLatenessMs);
    return Math.min(shortestMs + allowanceMs, LONGEST_SILENCE_MS);
  }
}

/** How often to flood records and recompute routes. In a large federation, both cost more and are needed more often. */
export function updatePace(members: number): Pace {
  return members <= 32 ? { burst: 16, intervalMs: 50 } : { burst: 4, intervalMs: 100 };
}
