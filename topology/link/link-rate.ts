import type { Delivery } from './in-flight.ts';

const SPAN_MS = 1000;
/** With fewer, one lost packet would pass for the link's speed. */
const SPAN_DELIVERIES = 3;

/** What a link carried in about a second, in bytes on the wire. */
export interface RateSample {
  readonly bytesPerSecond: number;
  /** The link itself was the limit. If not, it can carry at least this. */
  readonly isFull: boolean;
}

const EMPTY_SPAN = { ms: 0, bytes: 0, busyMs: 0, busyBytes: 0, busyDeliveries: 0 };

/**
 * Estimates a link's capacity from the times in which it held a queue. A token bucket's burst meets no queue, so it is
 * left out. The estimate is the median of three samples, since a stall gives one too low and then one too high.
 */
export class LinkRate {
  private span = { ...EMPTY_SPAN };
  private samples: number[];

  constructor(public bytesPerSecond: number | undefined) {
    this.samples = bytesPerSecond === undefined ? [] : [bytesPerSecond];
  }

  forget(): void {
    this.samples = [];
    this.bytesPerSecond = undefined;
  }

  /** Returns a sample when a span is complete. */
  onDelivery({ wireBytes, elapsedMs, isBusy }: Delivery): RateSample | undefined {
    const { span } = this;
    span.ms += elapsedMs;
    span.bytes += wireBytes;
    if (isBusy) {
      span.busyMs += elapsedMs;
      span.busyBytes += wireBytes;
      span.busyDeliveries++;
    }
    const hasEnough = span.busyDeliveries >= SPAN_DELIVERIES;
    if (span.ms < SPAN_MS || (isBusy && !hasEnough)) return undefined;
    this.span = { ...EMPTY_SPAN };
    const isFull = hasEnough && span.busyMs >= span.ms / 2 && span.busyBytes >= span.bytes / 2;
    const bytesPerSecond = 1000 * (isFull ? span.busyBytes / span.busyMs : span.bytes / span.ms);
    if (isFull || bytesPerSecond > (this.bytesPerSecond ?? Infinity)) {
      this.samples = [...this.samples.slice(-2), bytesPerSecond];
      this.bytesPerSecond = this.samples.toSorted((a, b) => a - b)[this.samples.length >> 1];
    }
    return { bytesPerSecond, isFull };
  }
}
