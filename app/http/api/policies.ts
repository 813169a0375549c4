import type { Policy, PolicyKind } from '../../../broker/index.ts';
import { policyIn, tableToJson } from '../json/index.ts';
import type { Parts } from './parts.ts';
import { byFields, type Call, deleted, found, ok, type Route, stored } from '../route.ts';
import { checkVhost, perVhost } from './scope.ts';

export function policyRow({ vhost, name, pattern, applyTo, priority, definition }: Policy): object {
  return { vhost, name, pattern, 'apply-to': applyTo, definition: tableToJson(definition), priority };
}

function routesFor(parts: Parts, kind: PolicyKind): Route[] {
  const { management } = parts.core;
  const path = `/api/${kind}/*/*`;
  const all = ({ user }: Call): Policy[] => management.policies(user, kind).sort(byFields('vhost', 'name'));
  const one: Route['handle'] = (call, vhost, name) => {
    checkVhost(parts, call.user, vhost);
    const policy = all(call).find((each) => each.vhost === vhost && each.name === name);
    return ok(policyRow(found(policy, `policy ${name}`)));
  };
  const put: Route['handle'] = (call, vhost, name) =>
    stored(management.putPolicy(call.user, policyIn(call.body, vhost, name), kind));
  const remove: Route['handle'] = ({ user }, vhost, name) =>
    deleted(management.deletePolicy(user, vhost, name, kind));
  return [
    ...perVhost(parts, { method: 'GET', path: `/api/${kind}` }, (call, isWanted) => ok(all(call).filter(isWanted).map(policyRow))),
    { method: 'GET', path, handle: one },
    { method: 'PUT', path, handle: put },
    { method: 'DELETE', path, handle: remove },
  ];
}

export function policyRoutes(parts: Parts): Route[] {
  return [...routesFor(parts, 'policies'), ...routesFor(parts, 'operator-policies')];
}
