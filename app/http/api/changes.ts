/** Declaring, purging, moving and deleting queues and exchanges. */
import type { ExchangeRecord, QueueRecord } from '../../../broker/index.ts';
import { nameOf } from '../../../topology/index.ts';
import { exchangeIn, queueIn, textField } from '../json/index.ts';
import { named } from './nodes.ts';
import type { Parts } from './parts.ts';
import { type Call, DONE, HttpError, ok, type Reply, type Route } from '../route.ts';
import { asClient, exchangeAt, exchangeNamed, queueAt } from './scope.ts';

const isSet = ({ query }: Call, name: string): boolean => query.get(name) === 'true';

async function move(parts: Parts, call: Call, record: QueueRecord | ExchangeRecord): Promise<Reply> {
  const { topology, operator } = parts;
  const wanted = textField(call.body, 'node');
  if (wanted === undefined) throw new HttpError(400, 'give node, the name of the broker to move it to');
  const [to, ...others] = named(topology, wanted).filter(({ id }) => topology.reachable(id));
  if (to === undefined) throw new HttpError(409, `${wanted} is not running`);
  if (others.length > 0) throw new HttpError(409, `several brokers are named ${wanted}: give an id`);
  const { home } = record.placement;
  const from = nameOf(topology, home);
  if (to.id !== home && to.draining) throw new HttpError(409, `${wanted} is being drained`);
  if (!(await operator.move(record, to.id))) throw new HttpError(503, `${wanted} did not take it: try again`);
  return ok({ from, node: to.name });
}

function queueRoutes(parts: Parts): Route[] {
  const path = '/api/queues/*/*';
  const declare: Route['handle'] = async (call, vhost, name) => {
    const isNew = parts.federation.catalog.queues.get(vhost, name) === undefined;
    await asClient(parts, call.user, vhost, (client) => client.declareQueue(queueIn(call.body, name)));
    return { status: isNew ? 201 : 204 };
  };
  const remove: Route['handle'] = async (call, vhost, name) => {
    queueAt(parts, call.user, vhost, name);
    const conditions = { ifEmpty: isSet(call, 'if-empty'), ifUnused: isSet(call, 'if-unused') };
    await asClient(parts, call.user, vhost, (client) => client.deleteQueue(name, conditions));
    return DONE;
  };
  const purge: Route['handle'] = async ({ user }, vhost, name) => {
    queueAt(parts, user, vhost, name);
    await asClient(parts, user, vhost, (client) => client.purgeQueue(name));
    return DONE;
  };
  const rehome: Route['handle'] = (call, vhost, name) => {
    const record = queueAt(parts, call.user, vhost, name);
    if (record.definition.owner !== undefined)
      throw new HttpError(409, `${name} is exclusive, and stays with its connection`);
    return move(parts, call, record);
  };
  return [
    { method: 'PUT', path, forAll: true, handle: declare },
    { method: 'DELETE', path, forAll: true, handle: remove },
    { method: 'DELETE', path: `${path}/contents`, forAll: true, handle: purge },
    { method: 'PUT', path: `${path}/home`, handle: rehome },
  ];
}

function exchangeRoutes(parts: Parts): Route[] {
  const path = '/api/exchanges/*/*';
  const declare: Route['handle'] = async (call, vhost, segment) => {
    const name = exchangeNamed(segment);
    const isNew = parts.core.management.exchange(call.user, vhost, name) === undefined;
    await asClient(parts, call.user, vhost, (client) => client.declareExchange(exchangeIn(call.body, name)));
    return { status: isNew ? 201 : 204 };
  };
  const remove: Route['handle'] = async (call, vhost, segment) => {
    const { name } = exchangeAt(parts, call.user, vhost, segment).definition;
    const conditions = { ifUnused: isSet(call, 'if-unused') };
    await asClient(parts, call.user, vhost, (client) => client.deleteExchange(name, conditions));
    return DONE;
  };
  const rehome: Route['handle'] = (call, vhost, segment) => {
    const { name } = exchangeAt(parts, call.user, vhost, segment).definition;
    const record = parts.federation.catalog.exchanges.get(vhost, name);
    if (record === undefined) throw new HttpError(409, `${segment} is built in, and on every broker`);
    return move(parts, call, record);
  };
  return [
    { method: 'PUT', path, forAll: true, handle: declare },
    { method: 'DELETE', path, forAll: true, handle: remove },
    { method: 'PUT', path: `${path}/home`, handle: rehome },
  ];
}

export function changeRoutes(parts: Parts): Route[] {
  return [...queueRoutes(parts), ...exchangeRoutes(parts)];
}
