/** The routes for the connections and consumers of all brokers. A user who doesn't monitor sees only its own. */
import type { User } from '../../../broker/index.ts';
import type { ConnectionRow } from '../../operator/index.ts';
import {
  byFields,
  type Call,
  DONE,
  found,
  type Handler,
  HttpError,
  ok,
  type Reply,
  type Route,
  routesFor,
} from '../route.ts';
import type { Freshness } from '../rows/index.ts';
import { listed, listedRows, freshnessOf, withColumns } from './listing.ts';
import type { Parts } from './parts.ts';
import { checkVhost, perVhost } from './scope.ts';

const LONGEST_REASON = 200;

function reasonOf({ headers, query }: Call): string {
  return (
    String(headers['x-reason'] ?? query.get('reason') ?? '').slice(0, LONGEST_REASON) ||
    'closed by an operator'
  );
}

export function clientRoutes(parts: Parts): Route[] {
  const { operator } = parts;
  const maySee = (user: User, owner: string): boolean =>
    owner === user.name || parts.core.management.monitors(user);
  const visible = async (user: User, freshness: Freshness, name?: string): Promise<ConnectionRow[]> =>
    (await operator.connections(freshness, operator.brokersOf(name)))
      .filter((row) => maySee(user, row.user))
      .sort(byFields('node', 'name'));
  const listOf =
    (field: 'user' | 'vhost'): Handler =>
    async (call, wanted?: string) => {
      const { user, query } = call;
      if (field === 'vhost' && wanted !== undefined) checkVhost(parts, user, wanted);
      const rows = (await visible(user, freshnessOf(call))).filter(
        (row) => wanted === undefined || row[field] === wanted,
      );
      return listedRows(query, rows);
    };
  const one = async (call: Call, name: string): Promise<ConnectionRow> =>
    found(
      (await visible(call.user, freshnessOf(call, true), name)).find((row) => row.name === name),
      `connection ${name}`,
    );
  const close = async (call: Call, user: string, name?: string): Promise<Reply> => {
    if (!call.user.administrator && user !== call.user.name)
      throw new HttpError(403, "closing another user's connections takes an administrator");
    await operator.close({ name, user, reason: reasonOf(call) });
    return DONE;
  };
  const order = byFields('vhost', 'name');
  return routesFor('all', {
    'GET /api/connections': listOf('vhost'),
    'GET /api/vhosts/*/connections': listOf('vhost'),
    'GET /api/connections/username/*': listOf('user'),
    'DELETE /api/connections/username/*': (call, user) => close(call, user),
    'GET /api/connections/*': async (call, name) => ok(withColumns(call.query, await one(call, name))),
    'DELETE /api/connections/*': async (call, name) => close(call, (await one(call, name)).user, name),
    ...perVhost(parts, 'GET /api/consumers', async (call, isWanted) => {
      const { user, query } = call;
      const items = (await operator.consumers(freshnessOf(call)))
        .filter((row) => maySee(user, row.channel_details.user) && isWanted(row.queue))
        .sort((a, b) => order(a.queue, b.queue));
      return listed(query, { items, nameOf: ({ queue }) => queue.name, rowsOf: (rows) => rows });
    }),
  });
}
