/** The routes about brokers ("nodes" in RabbitMQ): their list, draining, forgetting, recoveries and metrics. */
import type { Member, Topology } from '../../../topology/index.ts';
import { byFields, DONE, found, HttpError, ok, type Reply, type Route, routesFor } from '../route.ts';
import type { Absence, Aged, NodeReport, NodeRow } from '../rows/index.ts';
import type { ApiExtension } from './extension.ts';
import { listedRows, freshnessOf, wholeNumberIn, withColumns } from './listing.ts';
import type { Parts } from './parts.ts';

const DRAIN_PATIENCE_MS = 60_000;
const MOST_NAMED_QUEUES = 50;
const USUAL_QUEUE_SERIES = 100;
const MOST_QUEUE_SERIES = 10_000;

function nodeRow(
  topology: Topology,
  member: Member,
  report: (NodeReport & Aged) | undefined,
  absence: Absence | undefined,
): NodeRow {
  const { id, name, subnet, zone, landmark, draining, addresses } = member;
  const distance = topology.distance(id);
  return {
    name,
    running: topology.reachable(id),
    absence: absence ?? null,
    id,
    subnet,
    far: topology.isFar(id),
    mobile: member.mobile === true,
    zone,
    landmark,
    being_drained: draining,
    addresses,
    amqp_address: member.clientAddress,
    amqps_address: member.secureAddress ?? null,
    hops: distance?.hops ?? null,
    round_trip_ms: distance === undefined ? null : Math.round(distance.ms * 100) / 100,
    ...report,
  };
}

/** Finds the members with a name or an id. There may be several, as a broker that is set up afresh keeps its name. */
export function named(topology: Topology, name: string): Member[] {
  const members = topology.members().filter((member) => member.name === name || member.id === name);
  found(members[0], `broker named ${name}`);
  return members;
}

export interface QueueName {
  readonly vhost: string;
  readonly name: string;
}

function queueList(queues: readonly QueueName[]): string {
  const names = queues
    .slice(0, MOST_NAMED_QUEUES)
    .map(({ vhost, name }) => `'${name}'${vhost === '/' ? '' : ` in ${vhost}`}`);
  const more = queues.length - names.length;
  return `${queues.length === 1 ? 'the queue' : 'the queues'} ${names.join(', ')}${more > 0 ? ` and ${more} more` : ''}`;
}

/** Forgets a broker that is down. Unless forced, it refuses if that one may have the only copies of messages. */
function forget({ topology, federation }: Parts, name: string, isForced: boolean): Reply {
  const [gone, ...others] = named(topology, name).filter(({ id }) => !topology.reachable(id));
  if (gone === undefined) throw new HttpError(409, `${name} is running: drain it and stop it first`);
  if (others.length > 0) {
    const ids = [gone, ...others].map(({ id }) => id).join(', ');
    throw new HttpError(409, `several brokers named ${name} are down: give one of the ids ${ids}`);
  }
  const queues = Array.from(federation.catalog.queues.all())
    .filter((record) => federation.inspector.strandedOn(record).includes(gone.id))
    .map(({ definition }) => ({ vhost: definition.vhost, name: definition.name }))
    .sort(byFields('vhost', 'name'));
  if (queues.length > 0 && !isForced) {
    const reason = `${name} may have messages that no running broker has, in ${queueList(queues)}`;
    throw new HttpError(409, `${reason}: start it again, or give them up with force=true`);
  }
  topology.forget(gone.id);
  return queues.length === 0 ? DONE : ok({ given_up: queues });
}

async function drain({ topology, handOver }: Parts): Promise<Reply> {
  const { name } = topology.self;
  const { hasTaker, left } = await handOver(DRAIN_PATIENCE_MS);
  if (!hasTaker) throw new HttpError(409, `no other broker is running that could take over from ${name}`);
  if (left > 0) throw new HttpError(503, `${left} exchanges and queues are still on ${name}: try again`);
  return ok({ name });
}

export function nodeRoutes(parts: Parts, features: readonly ApiExtension[]): Route[] {
  const { topology, recovery, operator } = parts;
  const reads = routesFor('monitors', {
    'GET /api/nodes': async (call) => {
      const reports = await operator.reports(freshnessOf(call));
      const absences = parts.links.absences();
      const rows = topology
        .members()
        .map((member) => nodeRow(topology, member, reports.get(member.id), absences.get(member.id)));
      return listedRows(call.query, rows.sort(byFields('name')));
    },
    'GET /api/nodes/*': async (call, name) => {
      const members = named(topology, name);
      const member = members.find(({ id }) => topology.reachable(id)) ?? (members[0] as Member);
      const reports = await operator.reports(freshnessOf(call, true), [member.id]);
      const absence = parts.links.absences().get(member.id);
      return ok(withColumns(call.query, nodeRow(topology, member, reports.get(member.id), absence)));
    },
    'GET /api/recoveries': () => ok(recovery.records()),
    'GET /metrics': async ({ query }) => {
      const mostQueues = wholeNumberIn(query, 'queues', 0, MOST_QUEUE_SERIES) ?? USUAL_QUEUE_SERIES;
      return (await import('./metrics.ts')).scrape(parts, features, mostQueues);
    },
  });
  const changes = routesFor('administrators', {
    'DELETE /api/nodes/*': ({ query }, name) => forget(parts, name, query.get('force') === 'true'),
    'PUT /api/drain': () => drain(parts),
  });
  return [...reads, ...changes];
}
