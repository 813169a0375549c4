/** The routes that declare, purge, move and delete queues and exchanges. */
import type { ExchangeRecord, QueueRecord } from '../../../broker/index.ts';
import { nameOf } from '../../../topology/index.ts';
import { type Call, deleted, HttpError, ok, type Reply, type Route, routesFor } from '../route.ts';
import { named } from './nodes.ts';
import { bodies, type Parts } from './parts.ts';
import { asClient, exchangeAt, exchangeNamed, queueAt } from './scope.ts';

const isSet = ({ query }: Call, name: string): boolean => query.get(name) === 'true';

async function move(parts: Parts, call: Call, record: QueueRecord | ExchangeRecord): Promise<Reply> {
  const { topology, operator } = parts;
  const wanted = (await bodies()).textField(call.body, 'node');
  if (wanted === undefined) throw new HttpError(400, 'give node, the name of the broker to move it to');
  const [to, ...others] = named(topology, wanted).filter(({ id }) => topology.reachable(id));
  if (to === undefined) throw new HttpError(409, `${wanted} is not running`);
  if (others.length > 0) throw new HttpError(409, `several brokers are named ${wanted}: give an id`);
  const { home } = record.placement;
  const from = nameOf(topology, home);
  if (to.id !== home && to.draining) throw new HttpError(409, `${wanted} is being drained`);
  const site = parts.federation.inspector.namedSiteOf(record);
  if (site !== undefined && site !== to.subnet)
    throw new HttpError(
      409,
      `${wanted} is not at the site ${site}, which the queue's x-site or policy names`,
    );
  if (!(await operator.move(record, to.id))) throw new HttpError(503, `${wanted} did not take it: try again`);
  return ok({ from, node: to.name });
}

export function changeRoutes(parts: Parts): Route[] {
  const { catalog } = parts.federation;
  const changes = routesFor('all', {
    'PUT /api/queues/*/*': async ({ user, body }, vhost, name) => {
      const { queueIn } = await bodies();
      const isNew = catalog.queues.get(vhost, name) === undefined;
      await asClient(parts, user, vhost, (client) => client.declareQueue(queueIn(body, name)));
      return { status: isNew ? 201 : 204 };
    },
    'DELETE /api/queues/*/*': (call, vhost, name) => {
      queueAt(parts, call.user, vhost, name);
      const conditions = { ifEmpty: isSet(call, 'if-empty'), ifUnused: isSet(call, 'if-unused') };
      return deleted(asClient(parts, call.user, vhost, (client) => client.deleteQueue(name, conditions)));
    },
    'DELETE /api/queues/*/*/contents': ({ user }, vhost, name) => {
      queueAt(parts, user, vhost, name);
      return deleted(asClient(parts, user, vhost, (client) => client.purgeQueue(name)));
    },
    'PUT /api/exchanges/*/*': async ({ user, body }, vhost, segment) => {
      const { exchangeIn } = await bodies();
      const name = exchangeNamed(segment);
      const isNew = parts.core.management.exchange(user, vhost, name) === undefined;
      await asClient(parts, user, vhost, (client) => client.declareExchange(exchangeIn(body, name)));
      return { status: isNew ? 201 : 204 };
    },
    'DELETE /api/exchanges/*/*': (call, vhost, segment) => {
      const { name } = exchangeAt(parts, call.user, vhost, segment).definition;
      const conditions = { ifUnused: isSet(call, 'if-unused') };
      return deleted(asClient(parts, call.user, vhost, (client) => client.deleteExchange(name, conditions)));
    },
  });
  const moves = routesFor('administrators', {
    'PUT /api/queues/*/*/home': (call, vhost, name) => {
      const record = queueAt(parts, call.user, vhost, name);
      if (record.definition.owner !== undefined)
        throw new HttpError(409, `${name} is exclusive, and stays with its connection`);
      return move(parts, call, record);
    },
    'PUT /api/exchanges/*/*/home': (call, vhost, segment) => {
      const record = catalog.exchanges.get(
        vhost,
        exchangeAt(parts, call.user, vhost, segment).definition.name,
      );
      if (record === undefined) throw new HttpError(409, `${segment} is built in, and on every broker`);
      return move(parts, call, record);
    },
  });
  return [...changes, ...moves];
}
