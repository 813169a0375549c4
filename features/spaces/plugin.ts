/**
 * The tuple spaces' part in a broker: their claims in the core, and their HTTP routes. `callSpace` checks each
 * request, since the same requests also come over AMQP.
 */
import type { Plugin } from '../../app/feature/index.ts';
import { asWaitingClient, type Parts, freshnessOf } from '../../app/http/api/index.ts';
import { byFields, type Call, ok, parseExactly, type Reply, routesFor } from '../../app/http/index.ts';
import { decodeTable, type QueueRecord } from '../../broker/index.ts';
import { nameOf } from '../../topology/index.ts';
import { callSpace, claims } from './claims.ts';

const STATUSES = {
  bad_request: 400,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  unavailable: 503,
  full: 507,
} as const;

const isSpace = ({ definition }: QueueRecord): boolean =>
  definition.arguments.length > 0 && decodeTable(definition.arguments).get('x-space')?.value === true;

async function list({ core, operator, topology }: Parts, call: Call): Promise<Reply> {
  const { user, query } = call;
  const vhost = query.get('vhost');
  const records = core.management
    .queues(user)
    .filter((record) => (vhost === null || record.definition.vhost === vhost) && isSpace(record));
  const figures = await operator.figures(records, freshnessOf(call));
  const rows = records.map((record) => ({
    name: record.definition.name,
    vhost: record.definition.vhost,
    tuples: figures.get(record)?.messages_ready ?? null,
    node: nameOf(topology, record.placement.home),
    members: record.placement.holders.map((id) => nameOf(topology, id)),
  }));
  return ok(rows.sort(byFields('vhost', 'name')));
}

async function operate(parts: Parts, call: Call, name: string, op: string): Promise<Reply> {
  const vhost = call.query.get('vhost') ?? '/';
  const reply = await asWaitingClient(parts, call, vhost, 'close', (client) =>
    callSpace(client, name, op, call.body),
  );
  return 'result' in reply ? ok(reply.result) : { status: STATUSES[reply.error], body: reply };
}

export const plugin: Plugin = {
  claims,
  start: (parts) => ({
    routes: routesFor('all', {
      'GET /api/spaces': (call) => list(parts, call),
      'POST /api/spaces/*/*': (call, name, op) => operate(parts, call, name, op),
    }).map((route) => ({ ...route, parse: parseExactly })),
  }),
};
