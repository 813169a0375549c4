/** Users, vhosts and permissions. */
import type { Management, Permission, VhostSettings } from '../../../broker/index.ts';
import { patternsIn, userIn, vhostIn } from '../json/index.ts';
import { limitRoutes } from './limits.ts';
import { listedRows } from './listing.ts';
import type { ApiExtension } from './extension.ts';
import type { Parts } from './parts.ts';
import { byFields, type Call, deleted, DONE, found, HttpError, ok, type Route, stored } from '../route.ts';
import { checkVhost } from './scope.ts';
import { topicPermissionRoutes } from './topic-permissions.ts';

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
      handle: ({ user, query }) =>
        listedRows(query, management.users(user).sort(byFields('name')), ({ name }) => name),
    },
    { method: 'GET', path, handle: (call, name) => ok(one(call, name)) },
    {
      method: 'PUT',
      path,
      handle: (call, name) => stored(management.putUser(call.user, name, userIn(call.body))),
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

export function vhostMetadata(settings: VhostSettings): object {
  return {
    description: settings.description,
    tags: settings.tags,
    default_queue_type: settings.defaultQueueType,
    protected_from_deletion: settings.protectedFromDeletion,
  };
}

function vhostRoutes(parts: Parts, features: readonly ApiExtension[]): Route[] {
  const { management } = parts.core;
  const path = '/api/vhosts/*';
  const row = (name: string): { name: string; metadata: object } => {
    const metadata = vhostMetadata(management.vhostSettings(name));
    return { name, ...metadata, metadata };
  };
  const all: Route['handle'] = ({ user, query }) =>
    listedRows(query, management.vhosts(user).sort().map(row), ({ name }) => name);
  const one: Route['handle'] = ({ user }, name) => {
    checkVhost(parts, user, name);
    return ok(row(name));
  };
  const remove: Route['handle'] = async ({ user }, name) => {
    if (management.vhostSettings(name).protectedFromDeletion)
      throw new HttpError(412, `the vhost '${name}' is protected from deletion`);
    await management.deleteVhost(user, name);
    for (const feature of features) feature.vhostDeleted?.(name);
    return DONE;
  };
  const protect =
    (protectedFromDeletion: boolean): Route['handle'] =>
    async ({ user }, name) => {
      checkVhost(parts, user, name);
      await management.putVhost(user, name, { protectedFromDeletion });
      return DONE;
    };
  const permissions: Route['handle'] = ({ user }, name) => {
    checkVhost(parts, user, name);
    return ok(management.permissions(user).filter(({ vhost }) => vhost === name));
  };
  return [
    { method: 'GET', path: '/api/vhosts', forAll: true, handle: all },
    { method: 'GET', path, forAll: true, handle: one },
    {
      method: 'PUT',
      path,
      handle: (call, name) => stored(management.putVhost(call.user, name, vhostIn(call.body))),
    },
    { method: 'DELETE', path, handle: remove },
    { method: 'POST', path: `${path}/deletion/protection`, handle: protect(true) },
    { method: 'DELETE', path: `${path}/deletion/protection`, handle: protect(false) },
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
    stored(management.putPermission(call.user, { vhost, user: name, ...patternsIn(call.body) }));
  const remove: Route['handle'] = ({ user }, vhost, name) =>
    deleted(management.deletePermission(user, vhost, name));
  return [
    { method: 'GET', path: '/api/permissions', handle: (call) => ok(all(call)) },
    { method: 'GET', path, handle: one },
    { method: 'PUT', path, handle: put },
    { method: 'DELETE', path, handle: remove },
  ];
}

export function accessRoutes(parts: Parts, features: readonly ApiExtension[]): Route[] {
  const { management } = parts.core;
  return [
    ...userRoutes(management),
    ...vhostRoutes(parts, features),
    ...permissionRoutes(management),
    ...topicPermissionRoutes(management),
    ...limitRoutes(management, 'user'),
    ...limitRoutes(management, 'vhost'),
  ];
}
