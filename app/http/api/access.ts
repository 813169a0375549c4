/** The routes for users, vhosts, permissions and limits. The core's `Management` checks and stores each change. */
import type { LimitScope, Management, TopicPermission, VhostSettings } from '../../../broker/index.ts';
import {
  byFields,
  type Call,
  DONE,
  deleted,
  found,
  type Handler,
  HttpError,
  ok,
  type Route,
  type RouteTable,
  routesFor,
  stored,
} from '../route.ts';
import type { ApiExtension } from './extension.ts';
import { listedRows } from './listing.ts';
import { bodies, type Parts } from './parts.ts';
import { checkVhost } from './scope.ts';

const NO_LIMIT = -1;

function userRoutes(management: Management): RouteTable {
  const one = ({ user }: Call, name: string): object =>
    found(
      management.users(user).find((each) => each.name === name),
      `user ${name}`,
    );
  return {
    'GET /api/users': ({ user, query }) => listedRows(query, management.users(user).sort(byFields('name'))),
    'GET /api/users/*': (call, name) => ok(one(call, name)),
    'PUT /api/users/*': async ({ user, body }, name) =>
      stored(management.putUser(user, name, (await bodies()).userIn(body))),
    'DELETE /api/users/*': ({ user }, name) => deleted(management.deleteUser(user, name)),
    'GET /api/users/*/permissions': (call, name) => {
      one(call, name);
      return ok(management.permissions(call.user).filter((each) => each.user === name));
    },
  };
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
  const row = (name: string): { name: string; metadata: object } => {
    const metadata = vhostMetadata(management.vhostSettings(name));
    return { name, ...metadata, metadata };
  };
  const protect =
    (protectedFromDeletion: boolean): Handler =>
    async ({ user }, name) => {
      checkVhost(parts, user, name);
      await management.putVhost(user, name, { protectedFromDeletion });
      return DONE;
    };
  const reads = routesFor('all', {
    'GET /api/vhosts': ({ user, query }) => listedRows(query, management.vhosts(user).sort().map(row)),
    'GET /api/vhosts/*': ({ user }, name) => {
      checkVhost(parts, user, name);
      return ok(row(name));
    },
  });
  const changes = routesFor('administrators', {
    'PUT /api/vhosts/*': async ({ user, body }, name) =>
      stored(management.putVhost(user, name, (await bodies()).vhostIn(body))),
    'DELETE /api/vhosts/*': async ({ user }, name) => {
      if (management.vhostSettings(name).protectedFromDeletion)
        throw new HttpError(412, `the vhost '${name}' is protected from deletion`);
      await management.deleteVhost(user, name);
      for (const feature of features) feature.vhostDeleted?.(name);
      return DONE;
    },
    'POST /api/vhosts/*/deletion/protection': protect(true),
    'DELETE /api/vhosts/*/deletion/protection': protect(false),
    'GET /api/vhosts/*/permissions': ({ user }, name) => {
      checkVhost(parts, user, name);
      return ok(management.permissions(user).filter(({ vhost }) => vhost === name));
    },
  });
  return [...reads, ...changes];
}

function permissionRoutes(management: Management): RouteTable {
  return {
    'GET /api/permissions': ({ user }) => ok(management.permissions(user).sort(byFields('vhost', 'user'))),
    'GET /api/permissions/*/*': ({ user }, vhost, name) => {
      const one = management.permissions(user).find((each) => each.vhost === vhost && each.user === name);
      return ok(found(one, 'such permission'));
    },
    'PUT /api/permissions/*/*': async ({ user, body }, vhost, name) =>
      stored(management.putPermission(user, { vhost, user: name, ...(await bodies()).patternsIn(body) })),
    'DELETE /api/permissions/*/*': ({ user }, vhost, name) =>
      deleted(management.deletePermission(user, vhost, name)),
  };
}

function topicPermissionRoutes(management: Management): RouteTable {
  const matching = (call: Call, { vhost, user, exchange }: Partial<TopicPermission>): TopicPermission[] =>
    management
      .topicPermissions(call.user)
      .filter((each) => each.vhost === (vhost ?? each.vhost) && each.user === (user ?? each.user))
      .filter((each) => each.exchange === (exchange ?? each.exchange))
      .sort(byFields('vhost', 'user', 'exchange'));
  const some: Handler = (call, vhost, user, exchange?: string) => {
    const permissions = matching(call, { vhost, user, exchange });
    found(permissions[0], 'such topic permission');
    return ok(permissions);
  };
  const remove: Handler = (call, vhost, user, exchange?: string) =>
    deleted(management.deleteTopicPermissions(call.user, vhost, user, exchange));
  return {
    'GET /api/topic-permissions': (call) => ok(matching(call, {})),
    'GET /api/users/*/topic-permissions': (call, user) => ok(matching(call, { user })),
    'GET /api/vhosts/*/topic-permissions': (call, vhost) => ok(matching(call, { vhost })),
    'PUT /api/topic-permissions/*/*': async (call, vhost, user) =>
      stored(
        management.putTopicPermission(call.user, (await bodies()).topicPermissionIn(call.body, vhost, user)),
      ),
    'GET /api/topic-permissions/*/*': some,
    'DELETE /api/topic-permissions/*/*': remove,
    'GET /api/topic-permissions/*/*/*': some,
    'DELETE /api/topic-permissions/*/*/*': remove,
  };
}

function limitRoutes(management: Management, scope: LimitScope): RouteTable {
  const list: Handler = ({ user }, only?: string) => {
    const all = scope === 'user' ? management.users(user).map(({ name }) => name) : management.vhosts(user);
    const rows = (only === undefined ? all.sort() : [only]).map((name) => ({
      [scope]: name,
      value: management.limits(user, scope, name),
    }));
    return ok(rows.filter(({ value }) => Object.keys(value).length > 0));
  };
  const put: Handler = async ({ user, body: { value } }, name, limit) => {
    if (typeof value !== 'number') throw new HttpError(400, 'give value, a whole number');
    await management.putLimits(user, scope, name, { [limit]: value });
    return DONE;
  };
  return {
    [`GET /api/${scope}-limits`]: list,
    [`GET /api/${scope}-limits/*`]: list,
    [`PUT /api/${scope}-limits/*/*`]: put,
    [`DELETE /api/${scope}-limits/*/*`]: (call: Call, name: string, limit: string) =>
      put({ ...call, body: { value: NO_LIMIT } }, name, limit),
  };
}

export function accessRoutes(parts: Parts, features: readonly ApiExtension[]): Route[] {
  const { management } = parts.core;
  const table = {
    ...userRoutes(management),
    ...permissionRoutes(management),
    ...topicPermissionRoutes(management),
    ...limitRoutes(management, 'user'),
    ...limitRoutes(management, 'vhost'),
  };
  return [...vhostRoutes(parts, features), ...routesFor('administrators', table)];
}
