/** Users, vhosts and permissions. */
import type { Management, Permission, UserChange } from '../../broker/index.ts';
import { checkVhost } from './entities.ts';
import type { Parts } from './parts.ts';
import {
  byFields,
  type Call,
  deleted,
  found,
  HttpError,
  ok,
  type Route,
  stored,
  textField,
} from './route.ts';

function userChange(call: Call): UserChange {
  const { tags, password_hash: hash } = call.body;
  if (hash !== undefined) throw new HttpError(400, 'password_hash is not supported: send password');
  const list: unknown = typeof tags === 'string' ? tags.split(/[\s,]+/).filter((tag) => tag !== '') : tags;
  if (list !== undefined && !(Array.isArray(list) && list.every((tag) => typeof tag === 'string')))
    throw new HttpError(400, 'tags must be a list of strings, or one string with commas');
  return { password: textField(call, 'password'), tags: list };
}

function permissionIn(call: Call, vhost: string, user: string): Permission {
  const [configure, write, read] = ['configure', 'write', 'read'].map((name) => textField(call, name));
  if (configure === undefined || write === undefined || read === undefined)
    throw new HttpError(400, 'give configure, write and read, each a regular expression');
  return { vhost, user, configure, write, read };
}

function userRoutes(management: Management): Route[] {
  const path = '/api/users/*';
  const one = ({ user }: Call, name: string): object =>
    found(
      management.users(user).find((each) => each.name === name),
      `user ${name}`,
    );
  return [
    {
      method: 'GET',
      path: '/api/users',
      handle: ({ user }) => ok(management.users(user).sort(byFields('name'))),
    },
    { method: 'GET', path, handle: (call, name) => ok(one(call, name)) },
    {
      method: 'PUT',
      path,
      handle: (call, name) => stored(management.putUser(call.user, name, userChange(call))),
    },
    { method: 'DELETE', path, handle: ({ user }, name) => deleted(management.deleteUser(user, name)) },
    {
      method: 'GET',
      path: `${path}/permissions`,
      handle(call, name) {
        one(call, name);
        return ok(management.permissions(call.user).filter((each) => each.user === name));
      },
    },
  ];
}

function vhostRoutes(parts: Parts): Route[] {
  const { management } = parts.core;
  const path = '/api/vhosts/*';
  const all: Route['handle'] = ({ user }) =>
    ok(
      management
        .vhosts(user)
        .sort()
        .map((name) => ({ name })),
    );
  const one: Route['handle'] = ({ user }, name) => {
    checkVhost(parts, user, name);
    return ok({ name });
  };
  const permissions: Route['handle'] = ({ user }, name) => {
    checkVhost(parts, user, name);
    return ok(management.permissions(user).filter(({ vhost }) => vhost === name));
  };
  return [
    { method: 'GET', path: '/api/vhosts', forAll: true, handle: all },
    { method: 'GET', path, forAll: true, handle: one },
    { method: 'PUT', path, handle: ({ user }, name) => stored(management.putVhost(user, name)) },
    { method: 'DELETE', path, handle: ({ user }, name) => deleted(management.deleteVhost(user, name)) },
    { method: 'GET', path: `${path}/permissions`, handle: permissions },
  ];
}

function permissionRoutes(management: Management): Route[] {
  const path = '/api/permissions/*/*';
  const all = ({ user }: Call): Permission[] => management.permissions(user).sort(byFields('vhost', 'user'));
  const one: Route['handle'] = (call, vhost, name) =>
    ok(
      found(
        all(call).find((each) => each.vhost === vhost && each.user === name),
        'such permission',
      ),
    );
  const put: Route['handle'] = (call, vhost, name) =>
    stored(management.putPermission(call.user, permissionIn(call, vhost, name)));
  const remove: Route['handle'] = ({ user }, vhost, name) =>
    deleted(management.deletePermission(user, vhost, name));
  return [
    { method: 'GET', path: '/api/permissions', handle: (call) => ok(all(call)) },
    { method: 'GET', path, handle: one },
    { method: 'PUT', path, handle: put },
    { method: 'DELETE', path, handle: remove },
  ];
}

export function accessRoutes(parts: Parts): Route[] {
  const { management } = parts.core;
  return [...userRoutes(management), ...vhostRoutes(parts), ...permissionRoutes(management)];
}
