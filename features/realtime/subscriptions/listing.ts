import { type Mesh, nameOf } from '../../../topology/index.ts';
import type { TableEntry, Figures } from '../reservations/index.ts';
import type { Contract } from '../contract/index.ts';

/** A subscription as the HTTP API and the events show it. The counts are null if its broker didn't answer. */
export interface SubscriptionListing {
  readonly vhost: string;
  readonly queue: string;
  readonly consumer_tag: string;
  readonly user: string;
  readonly node: string;
  readonly state: 'admitted' | 'degraded';
  readonly reason: string | null;
  readonly contract: Pick<Contract, 'class' | 'bytes' | 'late' | 'from' | 'sample'> & {
    readonly period_ms: number;
    readonly deadline_ms: number;
  };
  readonly path: readonly { readonly from: string; readonly to: string; readonly bytes_per_second: number }[];
  readonly delivered: number | null;
  readonly missed: number | null;
  readonly dropped: number | null;
  readonly superseded: number | null;
  readonly latency_ms: Readonly<Record<'p50' | 'p99' | 'max', number | null>>;
}

export function listingOf(mesh: Mesh, entry: TableEntry, figures: Figures | undefined): SubscriptionListing {
  const { periodMs, deadlineMs, ...terms } = entry.contract;
  const path = new Map<string, SubscriptionListing['path'][number]>();
  for (const { from, to, bytes } of entry.footprint.links) {
    const rate = Math.ceil((1000 * bytes) / periodMs) + (path.get(`${from} ${to}`)?.bytes_per_second ?? 0);
    path.set(`${from} ${to}`, { from: nameOf(mesh, from), to: nameOf(mesh, to), bytes_per_second: rate });
  }
  const origins = entry.origins.map((id) => nameOf(mesh, id));
  return {
    vhost: entry.vhost,
    queue: entry.queue,
    consumer_tag: entry.consumerTag,
    user: entry.user,
    node: nameOf(mesh, entry.subscriber),
    state: entry.state === 'degraded' ? 'degraded' : 'admitted',
    reason: entry.reason ?? null,
    contract: { ...terms, period_ms: periodMs, deadline_ms: deadlineMs, from: origins },
    path: [...path.values()],
    delivered: figures?.delivered ?? null,
    missed: figures?.missed ?? null,
    dropped: figures?.dropped ?? null,
    superseded: figures?.superseded ?? null,
    latency_ms: figures?.latencyMs ?? { p50: null, p99: null, max: null },
  };
}
