/**
 * Answers `/metrics` with this broker's own figures, for Prometheus. Each broker is scraped, and sums over them give
 * the federation's. It is loaded at the first scrape.
 */
import { Counter, Gauge, Registry } from 'prom-client';
import { isHiddenQueue } from '../../../broker/index.ts';
import { queuesAtRisk } from '../../operator/index.ts';
import type { Reply } from '../route.ts';
import type { Backlog, LinkStatus } from '../rows/index.ts';
import type { ApiExtension, Metrics, MetricValues, Series } from './extension.ts';
import { backlogOf, longestBacklogs, outboxesByLink } from './links.ts';
import type { Parts } from './parts.ts';

function processMetrics({ topology, version }: Parts): Metrics {
  const { user, system } = process.cpuUsage();
  const { rss, heapUsed, external } = process.memoryUsage();
  return {
    oigy_info: ['Always 1', [[{ node: topology.self.name, version }, 1]]],
    process_cpu_seconds_total: ['CPU time used', (user + system) / 1e6],
    process_resident_memory_bytes: ['Resident memory', rss],
    nodejs_heap_size_used_bytes: ['Heap in use', heapUsed],
    nodejs_external_memory_bytes: ['Buffers outside the heap', external],
  };
}

function brokerMetrics({ operator, federation, core }: Parts): Metrics {
  const report = operator.local.report();
  const { publish, deliver_get, redeliver, ack } = report.message_stats;
  const held = federation.inspector.holdings();
  return {
    oigy_uptime_seconds: ['Time since the broker started', report.uptime / 1000],
    oigy_memory_limit_bytes: ['Publishers are blocked above this', report.mem_limit],
    oigy_disk_free_bytes: ["Free space on the data directory's disk", report.disk_free],
    oigy_disk_free_limit_bytes: ['Publishers are blocked below this', report.disk_free_limit],
    oigy_alarm: [
      'Whether publishers are blocked for want of a resource',
      [
        [{ resource: 'memory' }, Number(report.mem_alarm)],
        [{ resource: 'disk' }, Number(report.disk_free_alarm)],
      ],
    ],
    oigy_connections: ["This broker's client connections", report.connections],
    oigy_channels: ['Their channels and sessions', report.channels],
    oigy_consumers: ['Their consumers', report.consumers],
    oigy_messages_published_total: ["Publishes by this broker's clients", publish],
    oigy_messages_unroutable_total: ['Those that reached no queue', core.management.traffic().unroutable],
    oigy_messages_delivered_total: ['Deliveries from queues homed here', deliver_get],
    oigy_messages_redelivered_total: ['Those that were flagged as redelivered', redeliver],
    oigy_messages_acknowledged_total: ['Those that consumers have settled', ack],
    oigy_messages_ready: ['Messages that wait in queues homed here', report.messages_ready],
    oigy_messages_unacknowledged: [
      "Those queues' messages that are delivered and not acknowledged",
      report.messages_unacknowledged,
    ],
    oigy_store_copies: ['Queues that this broker has a copy of', held.copies],
    oigy_store_messages: ['Messages in those copies', held.messages],
    oigy_store_bytes: ['Their properties and bodies', held.bytes],
    oigy_store_settled_ranges: ['Ranges of settled ids that those copies remember', held.settledRanges],
    oigy_catalog_tombstones: ['Deletions that have yet to be collected', held.tombstones],
  };
}

function federationMetrics(parts: Parts): Metrics {
  const { operator, topology, federation, recovery } = parts;
  const members = topology.members();
  const reachable = members.filter(({ id }) => topology.reachable(id));
  const queues = [...federation.catalog.queues.all()].filter((each) => !isHiddenQueue(each.definition.name));
  const exchanges = [...federation.catalog.exchanges.all()];
  const { down, incomplete, short } = queuesAtRisk(parts);
  const roundTrips = new Map<string, number>();
  for (const { id, name } of members) {
    const distance = id === topology.self.id ? undefined : topology.distance(id);
    if (distance !== undefined) roundTrips.set(name, distance.ms / 1000);
  }
  const absences = [...parts.links.absences().values()];
  const latest = recovery.records().at(-1);
  return {
    oigy_degraded: ['Whether /api/health says degraded', Number(operator.health().status !== 'ok')],
    oigy_members: ['Brokers in the federation', members.length],
    oigy_members_reachable: ['Those that this one reaches, itself included', reachable.length],
    oigy_members_absent: [
      'Those out of reach because a broker is mobile, or their whole site is cut off',
      ['away', 'cut_off'].map((absence) => [{ absence }, absences.filter((each) => each === absence).length]),
    ],
    oigy_links: ["This broker's working links", topology.neighbours().length],
    oigy_round_trip_seconds: [
      'To each reachable broker',
      Array.from(roundTrips, ([peer, seconds]) => [{ peer }, seconds] as const),
    ],
    oigy_queues: ['Queues in the federation', queues.length],
    oigy_exchanges: ['Exchanges in the federation, without the built-in ones', exchanges.length],
    oigy_queues_down: ['Queues whose home is out of reach', down],
    oigy_queues_incomplete: ['Other queues that may have messages only on brokers out of reach', incomplete],
    oigy_queues_short_of_copies: ['Queues with a home in reach, and too few holders in reach', short],
    oigy_recoveries_total: ['Recoveries that this broker has heard of since its start', operator.recoveries],
    oigy_last_recovery_seconds: ['How long the latest took', latest && latest.total_ms / 1000],
  };
}

/** A link's figures are the site's, and what waits for it is this broker's part. */
function linkMetrics(parts: Parts): Metrics {
  const statuses = [...parts.links.statuses()];
  const waiting = outboxesByLink(parts, parts.federation.inspector.outboxes());
  const labelsOf = ({ site, name, between_sites }: LinkStatus): Series[0] => ({
    site,
    peer: between_sites ? '' : name,
  });
  const each = (valueOf: (status: LinkStatus, backlog: Backlog) => number | boolean | null): Series[] =>
    statuses.flatMap(([link, status]) => {
      const value = valueOf(status, backlogOf(waiting.get(link)));
      return value === null ? [] : [[labelsOf(status), Number(value)]];
    });
  const bothWays = (period: 'today' | 'month'): Series[] =>
    statuses.flatMap(([, status]) =>
      Object.entries(status[period]).map(
        ([direction, bytes]): Series => [{ ...labelsOf(status), direction }, bytes],
      ),
    );
  return {
    oigy_link_up: ['Whether the link works', each(({ state }) => state === 'up')],
    oigy_link_down_seconds: [
      'How long it has been down, unless that is expected',
      each(({ state, state_ms }) => (state === 'down' ? state_ms / 1000 : 0)),
    ],
    oigy_link_info: [
      'Always 1',
      statuses.map(([, status]) => {
        const { state, gateway, far_gateway, metered, thin } = status;
        return [
          { ...labelsOf(status), state, gateway, far_gateway, metered: String(metered), thin: String(thin) },
          1,
        ];
      }),
    ],
    oigy_link_round_trip_seconds: ['Its round trip', each(({ round_trip_ms: ms }) => ms && ms / 1000)],
    oigy_link_rate_bytes_per_second: ['What it is seen to carry', each((status) => status.bytes_per_second)],
    oigy_link_today_bytes: ['Bytes on it today, by UTC', bothWays('today')],
    oigy_link_month_bytes: ['Bytes on it this month', bothWays('month')],
    oigy_link_budget_bytes: ['Its budget for a month', each(({ budget }) => budget && budget.bytes)],
    oigy_link_budget_warning: [
      'Whether 80% of that is used',
      each(({ budget }) => budget && budget.state !== 'ok'),
    ],
    oigy_link_spent: ["Whether either site's budget holds messages back", each(({ spent }) => spent)],
    oigy_link_waiting_messages: [
      'Messages for it in outboxes homed here',
      each((_, { messages }) => messages),
    ],
    oigy_link_waiting_bytes: ['Their size', each((_, { bytes }) => bytes)],
    oigy_link_waiting_oldest_seconds: [
      'The age of the oldest',
      each((_, backlog) => backlog.oldest_age_ms / 1000),
    ],
  };
}

/** The `most` longest outboxes that are homed here. As for queues, server-named ones get no series. */
function outboxMetrics({ federation }: Parts, most: number): Metrics {
  const named = federation.inspector.outboxes().filter(({ queue }) => !queue.startsWith('amq.'));
  const shown = longestBacklogs(named, most);
  const each = (valueOf: (outbox: (typeof shown)[number]) => number): Series[] =>
    shown.map((outbox) => [{ vhost: outbox.vhost, queue: outbox.name }, valueOf(outbox)]);
  return {
    oigy_outbox_messages: ['Messages that wait to cross to a far queue', each(({ messages }) => messages)],
    oigy_outbox_bytes: ['Their size', each(({ bytes }) => bytes)],
    oigy_outbox_oldest_seconds: ['The age of the oldest', each(({ oldest_age_ms: ms }) => ms / 1000)],
  };
}

/** Only the `most` longest queues get series of their own. Exclusive and server-named queues get none. */
function queueMetrics({ federation, topology }: Parts, most: number): Metrics {
  const homed = Array.from(federation.catalog.queues.all()).flatMap((record) => {
    const { key, definition, placement } = record;
    const { vhost, name: queue, owner } = definition;
    const isLasting = owner === undefined && !queue.startsWith('amq.');
    const figures = isLasting && placement.home === topology.self.id && federation.inspector.figures(key);
    return figures ? [{ record, key, labels: { vhost, queue }, ...figures }] : [];
  });
  const shown = homed
    .sort((a, b) => b.ready + b.unacknowledged - a.ready - a.unacknowledged || (a.key < b.key ? -1 : 1))
    .slice(0, most);
  const each = (valueOf: (queue: (typeof homed)[number]) => number): MetricValues =>
    shown.map((queue) => [queue.labels, valueOf(queue)] as const);
  return {
    oigy_queues_omitted: [
      'Queues homed here that are beyond the limit on series',
      homed.length - shown.length,
    ],
    oigy_queue_messages_ready: ['Messages that wait', each(({ ready }) => ready)],
    oigy_queue_messages_unacknowledged: [
      'Messages that are delivered and not acknowledged',
      each(({ unacknowledged }) => unacknowledged),
    ],
    oigy_queue_incomplete: [
      'Whether it may have more messages, on brokers out of reach',
      each(({ record }) => Number(federation.inspector.strandedOn(record).length > 0)),
    ],
    oigy_queue_bytes: ['The properties and bodies of both', each(({ bytes }) => bytes)],
    oigy_queue_consumers: ['Consumers, on all brokers', each(({ consumers }) => consumers)],
    oigy_queue_published_total: ['Messages taken in at this home', each(({ counts }) => counts.published)],
    oigy_queue_delivered_total: ['Deliveries from this home', each(({ counts }) => counts.delivered)],
    oigy_queue_acknowledged_total: [
      'Those that consumers have settled',
      each(({ counts }) => counts.acknowledged),
    ],
  };
}

function highestOfEach(series: readonly Series[]): Iterable<Series> {
  const highest = new Map<string, Series>();
  for (const each of series) {
    const key = JSON.stringify(each[0]);
    if (each[1] > (highest.get(key)?.[1] ?? -Infinity)) highest.set(key, each);
  }
  return highest.values();
}

export async function scrape(
  parts: Parts,
  features: readonly ApiExtension[],
  mostQueues: number,
): Promise<Reply> {
  const registry = new Registry();
  const metrics = {
    ...processMetrics(parts),
    ...brokerMetrics(parts),
    ...federationMetrics(parts),
    ...linkMetrics(parts),
    ...queueMetrics(parts, mostQueues),
    ...outboxMetrics(parts, mostQueues),
  };
  for (const feature of features) Object.assign(metrics, await feature.metrics?.(mostQueues));
  for (const [name, [help, values]] of Object.entries(metrics)) {
    const series = typeof values === 'number' ? [[{}, values] as const] : (values ?? []);
    if (series[0] === undefined) continue;
    const options = { name, help, labelNames: Object.keys(series[0][0]), registers: [registry] };
    const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
    // Labels may repeat, as a consumer tag is unique only on its channel. Counters then add up, and gauges take the
    // highest.
    if (metric instanceof Counter) for (const [labels, value] of series) metric.inc(labels, value);
    else for (const [labels, value] of highestOfEach(series)) metric.set(labels, value);
  }
  return { status: 200, raw: await registry.metrics(), headers: { 'content-type': registry.contentType } };
}
