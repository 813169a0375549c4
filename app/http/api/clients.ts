/** Connections and consumers, on all brokers. One who doesn't monitor sees only its own. */
import type { User } from '../../../broker/index.ts';
import type { ConnectionRow } from '../../operator/index.ts';
import { listedRows, withColumns } from './listing.ts';
import type { Parts } from './parts.ts';
import { byFields, type Call, DONE, found, HttpError, ok, type Route } from '../route.ts';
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
  const visible = async (user: User): Promise<ConnectionRow[]> =>
    (await operator.connections()).filter((row) => maySee(user, row.user)).sort(byFields('node', 'name'));
  const listOf =
    (field: 'user' | 'vhost'): Route['handle'] =>
    async ({ user, query }, wanted?: string) => {
      if (field === 'vhost' && wanted !== undefined) checkVhost(parts, user, wanted);
      const rows = (await visible(user)).filter((row) => wanted === undefined || row[field] === wanted);
      return listedRows(query, rows, ({ name }) => name);
    };
  const one = async (user: User, name: string): Promise<ConnectionRow> =>
    found(
      (await visible(user)).find((row) => row.name === name),
      `connection ${name}`,
    );
  const close = async (call: Call, user: string, name?: string): Promise<typeof DONE> => {
    if (!call.user.administrator && user !== call.user.name)
      throw new HttpError(403, "closing another user's connections takes an administrator");
    await operator.close({ name, user, reason: reasonOf(call) });
    return DONE;
  };
  const order = byFields('vhost', 'name');
  const consumers = perVhost(parts, { method: 'GET', path: '/api/consumers' }, async (call, isWanted) => {
    const rows = (await operator.consumers())
      .filter((row) => maySee(call.user, row.channel_details.user) && isWanted(row.queue))
      .sort((a, b) => order(a.queue, b.queue));
    return listedRows(call.query, rows, ({ queue }) => queue.name);
  });
  const routes: Route[] = [
    { method: 'GET', path: '/api/connections', handle: listOf('vhost') },
    { method: 'GET', path: '/api/vhosts/*/connections', handle: listOf('vhost') },
    { method: 'GET', path: '/api/connections/username/*', handle: listOf('user') },
    { method: 'DELETE', path: '/api/connections/username/*', handle: (call, user) => close(call, user) },
    {
      method: 'GET',
      path: '/api/connections/*',
      handle: async ({ user, query }, name) => ok(withColumns(query, await one(user, name))),
    },
    {
      method: 'DELETE',
      path: '/api/connections/*',
      handle: async (call, name) => close(call, (await one(call.user, name)).user, name),
    },
    ...consumers,
  ];
  return routes.map((route) => ({ ...route, forAll: true }));
}
