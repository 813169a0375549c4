import type { Member, Topology } from '../../topology/index.ts';
import type { Parts } from './parts.ts';
import { byFields, DONE, found, HttpError, ok, type Reply, type Route } from './route.ts';

const DRAIN_PATIENCE_MS = 60_000;

function nodeRow(topology: Topology, member: Member): { readonly name: string } & Record<string, unknown> {
  const { id, name, subnet, zone, landmark, draining, addresses } = member;
  const distance = topology.distance(id);
  return {
    name,
    running: topology.reachable(id),
    id,
    subnet,
    zone,
    landmark,
    being_drained: draining,
    addresses,
    amqp_address: member.clientAddress,
    hops: distance?.hops ?? null,
    round_trip_ms: distance === undefined ? null : Math.round(distance.ms * 100) / 100,
  };
}

/** A broker that was set up afresh has a new id and often its old name, so names need not be unique. */
function named(topology: Topology, name: string): Member[] {
  const members = topology.members().filter((member) => member.name === name || member.id === name);
  found(members[0], `broker named ${name}`);
  return members;
}

function show(topology: Topology, name: string): Reply {
  const members = named(topology, name);
  return ok(nodeRow(topology, members.find(({ id }) => topology.reachable(id)) ?? (members[0] as Member)));
}

function forget(topology: Topology, name: string): Reply {
  const [gone, ...others] = named(topology, name).filter(({ id }) => !topology.reachable(id));
  if (gone === undefined) throw new HttpError(409, `${name} is running: drain it and stop it first`);
  if (others.length > 0) {
    const ids = [gone, ...others].map(({ id }) => id).join(', ');
    throw new HttpError(409, `several brokers named ${name} are down: give one of the ids ${ids}`);
  }
  topology.forget(gone.id);
  return DONE;
}

async function drain({ topology, handOver }: Parts): Promise<Reply> {
  const { name } = topology.self;
  const { hasTaker, left } = await handOver(DRAIN_PATIENCE_MS);
  if (!hasTaker) throw new HttpError(409, `no other broker is running that could take over from ${name}`);
  if (left > 0) throw new HttpError(503, `${left} exchanges and queues are still on ${name}: try again`);
  return ok({ name });
}

export function nodeRoutes(parts: Parts): Route[] {
  const { topology, recovery } = parts;
  const rows = (): object[] =>
    topology
      .members()
      .map((member) => nodeRow(topology, member))
      .sort(byFields('name'));
  return [
    { method: 'GET', path: '/api/nodes', handle: () => ok(rows()) },
    { method: 'GET', path: '/api/nodes/*', handle: (_, name) => show(topology, name) },
    { method: 'DELETE', path: '/api/nodes/*', handle: (_, name) => forget(topology, name) },
    { method: 'PUT', path: '/api/drain', handle: () => drain(parts) },
    { method: 'GET', path: '/api/recoveries', handle: () => ok(recovery.records()) },
  ];
}
