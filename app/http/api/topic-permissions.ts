import type { Management, TopicPermission } from '../../../broker/index.ts';
import { topicPermissionIn } from '../json/index.ts';
import { byFields, type Call, deleted, found, ok, type Reply, type Route, stored } from '../route.ts';

type Filter = Partial<Pick<TopicPermission, 'vhost' | 'user' | 'exchange'>>;

export function topicPermissionRoutes(management: Management): Route[] {
  const path = '/api/topic-permissions/*/*';
  const matching = (call: Call, { vhost, user, exchange }: Filter): TopicPermission[] =>
    management
      .topicPermissions(call.user)
      .filter((each) => each.vhost === (vhost ?? each.vhost) && each.user === (user ?? each.user))
      .filter((each) => each.exchange === (exchange ?? each.exchange))
      .sort(byFields('vhost', 'user', 'exchange'));
  const some = (call: Call, vhost: string, user: string, exchange?: string): Reply => {
    const permissions = matching(call, { vhost, user, ...(exchange !== undefined && { exchange }) });
    found(permissions[0], 'such topic permission');
    return ok(permissions);
  };
  const put: Route['handle'] = (call, vhost, user) =>
    stored(management.putTopicPermission(call.user, topicPermissionIn(call.body, vhost, user)));
  const remove: Route['handle'] = (call, vhost, user, exchange?: string) =>
    deleted(management.deleteTopicPermissions(call.user, vhost, user, exchange));
  return [
    { method: 'GET', path: '/api/topic-permissions', handle: (call) => ok(matching(call, {})) },
    {
      method: 'GET',
      path: '/api/users/*/topic-permissions',
      handle: (call, user) => ok(matching(call, { user })),
    },
    {
      method: 'GET',
      path: '/api/vhosts/*/topic-permissions',
      handle: (call, vhost) => ok(matching(call, { vhost })),
    },
    { method: 'PUT', path, handle: put },
    ...[path, `${path}/*`].flatMap((each): Route[] => [
      { method: 'GET', path: each, handle: some },
      { method: 'DELETE', path: each, handle: remove },
    ]),
  ];
}
