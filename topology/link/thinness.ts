import type { RateSample } from './link-rate.ts';

/** A link turns thin beyond the first of each pair, and ceases to be only beyond the second. */
export const THIN_RTT_MS = 150;
const QUICK_RTT_MS = 100;
const THIN_BYTES_PER_SECOND = 250_000;
const WIDE_BYTES_PER_SECOND = 500_000;
/** So many samples in a row make a verdict: of the rate, or of the round trip over at least this time. */
const SLOW_RATES = 2;
const SLOW_ROUND_TRIPS = 6;
const SLOW_FOR_MS = 2000;

/** A trial sends ever larger bursts, and ends at the first that is slow. So it costs a thin link little. */
const FIRST_BURST_BYTES = 1024;
const LAST_BURST_BYTES = 128 * 1024;
const BURST_SLACK_MS = 40;
const FIRST_TRIAL_MS = 30_000;
const LONGEST_TRIAL_MS = 6 * 3_600_000;

/** What the verdict needs of its link. */
export interface JudgedLink {
  readonly joinsSites: boolean;
  readonly rttMs: number;
  /** Sends so many bytes of padding and a mark, and returns where they end in the stream. */
  sendPadding(bytes: number): number;
}

/**
 * This end's verdict on whether a link is thin. It changes placement and routes, so only what the link itself does
 * counts, and not the delays of a busy broker. Nothing but load shows that a link has become wide, and a thin link is
 * spared load. So one inside a site is put to a trial now and then.
 */
export class Thinness {
  private isDistant = false;
  private slowRates = 0;
  private slowRun: { readonly sinceMs: number; readonly sinceBytes: number; samples: number } | undefined;
  private trialAfterMs = FIRST_TRIAL_MS;
  /** A link that is thin only by memory may be over another network this time, so it is tried at once. */
  private trialDueMs = -Infinity;
  private burst: { readonly bytes: number; readonly endBytes: number; readonly sentMs: number } | undefined;

  /** `isNarrow` starts as the verdict on the last link to this peer. */
  constructor(
    private readonly link: JudgedLink,
    public isNarrow: boolean,
  ) {}

  get isThin(): boolean {
    return this.isNarrow || this.isDistant;
  }

  /** Round trips have been slow for a moment. More of them, at other moments than the pings', would settle it. */
  get wantsRoundTrips(): boolean {
    return !this.isThin && (this.slowRun?.samples ?? 0) >= SLOW_ROUND_TRIPS / 2;
  }

  /** Inside a site the base round trip can only keep a link thin, since a busy broker may have lengthened it. */
  review(): void {
    const { joinsSites, rttMs } = this.link;
    this.isDistant = this.isThin ? rttMs > QUICK_RTT_MS : joinsSites && rttMs > THIN_RTT_MS;
  }

  /**
   * `rttMs` is without what the two event loops may have added. `carriedBytes` counts both directions: on a link that
   * carries much, a long round trip is the queue that its own window allows.
   */
  onRoundTrip(rttMs: number, carriedBytes: number, nowMs: number): void {
    if (rttMs <= THIN_RTT_MS || this.link.joinsSites) {
      this.slowRun = undefined;
      return;
    }
    const run = (this.slowRun ??= { sinceMs: nowMs, sinceBytes: carriedBytes, samples: 0 });
    if (++run.samples < SLOW_ROUND_TRIPS || nowMs - run.sinceMs < SLOW_FOR_MS) return;
    this.slowRun = undefined;
    if ((1000 * (carriedBytes - run.sinceBytes)) / (nowMs - run.sinceMs) < THIN_BYTES_PER_SECOND)
      this.convict(nowMs);
  }

  onRate({ bytesPerSecond, isFull }: RateSample, nowMs: number): void {
    this.slowRates = isFull && bytesPerSecond < THIN_BYTES_PER_SECOND ? this.slowRates + 1 : 0;
    if (this.slowRates >= SLOW_RATES) this.convict(nowMs);
    else if (bytesPerSecond >= WIDE_BYTES_PER_SECOND) this.isNarrow = false;
  }

  /** Called at each tick at which the link has no backlog, and costs nothing to use. */
  tryIfDue(nowMs: number): void {
    if (!this.isNarrow || this.isDistant || this.link.joinsSites || nowMs < this.trialDueMs) return;
    this.trialAfterMs = Math.min(this.trialAfterMs * 4, LONGEST_TRIAL_MS);
    this.trialDueMs = nowMs + this.trialAfterMs;
    this.sendBurst(FIRST_BURST_BYTES, nowMs);
  }

  /** Returns whether the link has just passed a trial. */
  onReceived(receivedBytes: number, nowMs: number): boolean {
    const { burst } = this;
    if (burst === undefined || receivedBytes < burst.endBytes) return false;
    this.burst = undefined;
    const allowedMs = BURST_SLACK_MS + 2 * this.link.rttMs + (1000 * burst.bytes) / WIDE_BYTES_PER_SECOND;
    if (nowMs - burst.sentMs > allowedMs) return false;
    if (burst.bytes < LAST_BURST_BYTES) this.sendBurst(burst.bytes * 2, nowMs);
    else this.isNarrow = false;
    return !this.isNarrow;
  }

  private sendBurst(bytes: number, nowMs: number): void {
    this.burst = { bytes, endBytes: this.link.sendPadding(bytes), sentMs: nowMs };
  }

  private convict(nowMs: number): void {
    this.isNarrow = true;
    this.trialDueMs = nowMs + this.trialAfterMs;
  }
}
