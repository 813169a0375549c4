import type { Metrics, MetricValues, Series } from '../../app/http/api/index.ts';
import type { SubscriptionListing } from './subscriptions/index.ts';

/** The metrics of this broker's subscriptions. Only the `most` with the most misses get series of their own. */
export function subscriptionMetrics(own: readonly SubscriptionListing[], most: number): Metrics {
  const shown = own.toSorted((a, b) => (b.missed ?? 0) - (a.missed ?? 0)).slice(0, most);
  const each = (valueOf: (row: SubscriptionListing) => number | null): MetricValues =>
    shown.flatMap((row) => {
      const value = valueOf(row);
      const { vhost, queue, consumer_tag } = row;
      return value === null ? [] : [[{ vhost, queue, consumer_tag }, value] as const];
    });
  const inState = (state: string): Series => [{ state }, own.filter((row) => row.state === state).length];
  return {
    oigy_subscriptions: ['Consumers here that have a QoS contract', ['admitted', 'degraded'].map(inState)],
    oigy_subscription_delivered_total: ['Messages delivered to one', each(({ delivered }) => delivered)],
    oigy_subscription_missed_total: ['Messages that missed its deadline', each(({ missed }) => missed)],
    oigy_subscription_dropped_total: ['Those that were dropped for it', each(({ dropped }) => dropped)],
    oigy_subscription_latency_p99_seconds: [
      'The 99th percentile of its latencies, since it began',
      each(({ latency_ms: { p99 } }) => p99 && p99 / 1000),
    ],
  };
}
