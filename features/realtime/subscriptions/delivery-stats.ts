import { createHistogram } from 'node:perf_hooks';
import type { Figures } from '../reservations/index.ts';

/** Latencies are recorded in tenths of a millisecond, to two significant digits, and up to a day. */
const TICKS_PER_MS = 10;
const MAX_TICKS = 86_400_000 * TICKS_PER_MS;

/** Counts what has become of one subscription's messages, for listings, metrics and events. */
export class DeliveryStats {
  delivered = 0;
  /** The messages that were late, whether they were delivered or dropped. */
  missed = 0;
  dropped = 0;
  superseded = 0;
  private readonly latencies = createHistogram({ lowest: 1, highest: MAX_TICKS, figures: 2 });

  countDelivery(latencyMs: number): void {
    this.delivered++;
    this.latencies.record(Math.min(Math.max(1, Math.round(latencyMs * TICKS_PER_MS)), MAX_TICKS));
  }

  figures(id: number): Figures {
    const { delivered, missed, dropped, superseded, latencies } = this;
    const at = (percent: number): number => latencies.percentile(percent) / TICKS_PER_MS;
    const latencyMs = delivered === 0 ? undefined : { p50: at(50), p99: at(99), max: at(100) };
    return { id, delivered, missed, dropped, superseded, latencyMs };
  }
}
