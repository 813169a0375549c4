import type { Policy, PolicyKind, User } from '../../../broker/index.ts';
import { policyIn, tableToJson } from '../json/index.ts';
import type { Parts } from './parts.ts';
import { byFields, deleted, found, ok, type Route, stored } from '../route.ts';
import { checkVhost } from './scope.ts';

export function policyRow({ vhost, name, pattern, applyTo, priority, definition }: Policy): object {
  return { vhost, name, pattern, 'apply-to': applyTo, definition: tableToJson(definition), priority };
}

function routesFor(parts: Parts, kind: PolicyKind): Route[] {
  const { management } = parts.core;
  const path = `/api/${kind}/*/*`;
  const within = (user: User, vhost: string | undefined): Policy[] => {
    if (vhost !== undefined) checkVhost(parts, user, vhost);
    const policies = management.policies(user, kind).sort(byFields('vhost', 'name'));
    return policies.filter((policy) => vhost === undefined || policy.vhost === vhost);
  };
  const list: Route['handle'] = ({ user }, vhost?: string) => ok(within(user, vhost).map(policyRow));
  const one: Route['handle'] = ({ user }, vhost, name) => {
    const policy = within(user, vhost).find((each) => each.name === name);
    return ok(policyRow(found(policy, `policy ${name}`)));
  };
  const put: Route['handle'] = (call, vhost, name) =>
    stored(management.putPolicy(call.user, policyIn(call, vhost, name), kind));
  const remove: Route['handle'] = ({ user }, vhost, name) =>
    deleted(management.deletePolicy(user, vhost, name, kind));
  return [
    { method: 'GET', path: `/api/${kind}`, handle: list },
    { method: 'GET', path: `/api/${kind}/*`, handle: list },
    { method: 'GET', path, handle: one },
    { method: 'PUT', path, handle: put },
    { method: 'DELETE', path, handle: remove },
  ];
}

export function policyRoutes(parts: Parts): Route[] {
  return [...routesFor(parts, 'policies'), ...routesFor(parts, 'operator-policies')];
}
