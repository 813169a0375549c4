/** The limits of users and of vhosts. */
import type { LimitScope, Management } from '../../../broker/index.ts';
import { DONE, HttpError, ok, type Route } from '../route.ts';

const NO_LIMIT = -1;

export function limitRoutes(management: Management, scope: LimitScope): Route[] {
  const path = `/api/${scope}-limits`;
  const list: Route['handle'] = ({ user }, only?: string) => {
    const all = scope === 'user' ? management.users(user).map(({ name }) => name) : management.vhosts(user);
    const rows = (only === undefined ? all.sort() : [only]).map((name) => ({
      [scope]: name,
      value: management.limits(user, scope, name),
    }));
    return ok(rows.filter(({ value }) => Object.keys(value).length > 0));
  };
  const put: Route['handle'] = async ({ user, body: { value } }, name, limit) => {
    if (typeof value !== 'number') throw new HttpError(400, 'give value, a whole number');
    await management.putLimits(user, scope, name, { [limit]: value });
    return DONE;
  };
  const remove: Route['handle'] = (call, name, limit) =>
    put({ ...call, body: { value: NO_LIMIT } }, name, limit);
  return [
    { method: 'GET', path, handle: list },
    { method: 'GET', path: `${path}/*`, handle: list },
    { method: 'PUT', path: `${path}/*/*`, handle: put },
    { method: 'DELETE', path: `${path}/*/*`, handle: remove },
  ];
}
