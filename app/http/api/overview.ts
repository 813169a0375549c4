/** The routes for the federation's totals, and for the health checks that RabbitMQ's tools and probes call. */
import type { User } from '../../../broker/index.ts';
import { type Member, nameOf } from '../../../topology/index.ts';
import { sumOfStats } from '../../operator/index.ts';
import { ok, type Reply, type Route, routesFor } from '../route.ts';
import { type Freshness, type Overview, Staleness } from '../rows/index.ts';
import { backlogOf } from './links.ts';
import { freshnessOf, withColumns } from './listing.ts';
import type { Parts } from './parts.ts';
import { checkVhost } from './scope.ts';

const CLUSTER_NAME = 'oigy';
/** The version that oigy claims. Tools read it to learn which routes and queue types they may use. */
const RABBITMQ_VERSION = '4.2.0';
/** RabbitMQ's names for the optional features that oigy has too. */
const FEATURE_FLAGS = ['implicit_default_bindings', 'quorum_queue', 'user_limits', 'virtual_host_metadata'];
const PASSED = ok({ status: 'ok' });

function sum<Name extends string>(rows: readonly Readonly<Record<Name, number>>[], name: Name): number {
  return rows.reduce((total, row) => total + row[name], 0);
}

/** A monitor gets the sums of the brokers' totals. Other users get the sums over their queues and connections. */
async function totalsFor(
  { core, operator }: Parts,
  user: User,
  freshness: Freshness,
): Promise<Pick<Overview, 'object_totals' | 'queue_totals' | 'message_stats' | 'outbox'>> {
  const { management } = core;
  const queues = management.queues(user);
  const isMonitor = management.monitors(user);
  const [byBroker, byQueue, connections, outboxes] = await Promise.all([
    isMonitor ? operator.reports(freshness) : undefined,
    operator.figures(isMonitor ? [] : queues, freshness),
    isMonitor ? [] : operator.connections(freshness),
    operator.outboxes(),
  ]);
  const reports = byBroker && [...byBroker.values()];
  const figures = reports ?? [...byQueue.values()];
  const own = connections.filter((row) => row.user === user.name);
  const [ready, unacknowledged] = [sum(figures, 'messages_ready'), sum(figures, 'messages_unacknowledged')];
  return {
    object_totals: {
      connections: reports ? sum(reports, 'connections') : own.length,
      channels: sum<'channels'>(reports ?? own, 'channels'),
      consumers: sum(figures, 'consumers'),
      exchanges: management.exchanges(user).length,
      queues: queues.length,
    },
    queue_totals: {
      messages: ready + unacknowledged,
      messages_ready: ready,
      messages_unacknowledged: unacknowledged,
    },
    outbox: backlogOf(
      outboxes.filter(({ vhost, queue }) => isMonitor || management.queue(user, vhost, queue)),
    ),
    message_stats: sumOfStats(figures.map(({ message_stats }) => message_stats)),
  };
}

async function overviewFor(parts: Parts, user: User, freshness: Freshness): Promise<Overview> {
  const { version, listeners } = parts;
  const node = parts.topology.self.name;
  return {
    product_name: 'oigy',
    product_version: version,
    rabbitmq_version: RABBITMQ_VERSION,
    disable_stats: false,
    cluster_name: CLUSTER_NAME,
    node,
    health: parts.operator.health(),
    ...(await totalsFor(parts, user, freshness)),
    listeners: listeners.map(({ protocol, host, port }) => ({ node, protocol, ip_address: host, port })),
    exchange_types: Array.from(parts.core.exchangeTypes.keys(), (name) => ({ name, enabled: true })),
  };
}

function checked(problems: readonly string[]): Reply {
  return problems.length === 0
    ? PASSED
    : { status: 503, body: { status: 'failed', reason: problems.join('; ') } };
}

/** Asks the near brokers for their alarms. That a far one has an alarm is known from its announcements. */
async function alarmsOf({ operator, topology }: Parts, members: readonly Member[]): Promise<Reply> {
  const reached = members.filter(({ id }) => topology.reachable(id));
  const reports = await operator.reports(
    { isFresh: false, staleness: new Staleness() },
    reached.flatMap(({ id }) => (topology.isFar(id) ? [] : id)),
  );
  return checked([
    ...Array.from(reports).flatMap(([id, { mem_alarm, disk_free_alarm }]) =>
      [...(mem_alarm ? ['memory'] : []), ...(disk_free_alarm ? ['disk'] : [])].map(
        (resource) => `${nameOf(topology, id)} is low on ${resource}`,
      ),
    ),
    ...reached.flatMap(({ id, name, room }) =>
      topology.isFar(id) && room?.hasAlarm ? `${name} is low on disk or memory` : [],
    ),
  ]);
}

export function overviewRoutes(parts: Parts): Route[] {
  const { topology, core, listeners } = parts;
  return routesFor('all', {
    'GET /api/overview': async (call) =>
      ok(withColumns(call.query, await overviewFor(parts, call.user, freshnessOf(call)))),
    'GET /api/whoami': ({ user }) => ok({ name: user.name, tags: core.management.tagsOf(user) }),
    'GET /api/cluster-name': () => ok({ name: CLUSTER_NAME }),
    'GET /api/feature-flags': () =>
      ok(FEATURE_FLAGS.map((name) => ({ name, state: 'enabled', stability: 'required' }))),
    'GET /api/health/checks/alarms': () => alarmsOf(parts, topology.members()),
    'GET /api/health/checks/local-alarms': () => alarmsOf(parts, [topology.self]),
    'GET /api/health/checks/port-listener/*': (_, port) =>
      checked(
        listeners.some((each) => String(each.port) === port) ? [] : [`nothing listens on port ${port}`],
      ),
    // These two always pass here: while the broker starts or stops, the server answers 503 without calling a route.
    'GET /api/health/checks/is-in-service': () => PASSED,
    'GET /api/health/checks/ready-to-serve-clients': () => PASSED,
    'GET /api/aliveness-test/*': ({ user }, vhost) => {
      checkVhost(parts, user, vhost);
      return PASSED;
    },
  });
}
