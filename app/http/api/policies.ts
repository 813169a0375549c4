/** The routes for policies and operator policies. */
import type { Policy, PolicyKind } from '../../../broker/index.ts';
import { tableToJson } from '../json/index.ts';
import {
  byFields,
  type Call,
  deleted,
  found,
  type Handler,
  ok,
  type Route,
  type RouteTable,
  routesFor,
  stored,
} from '../route.ts';
import { bodies, type Parts } from './parts.ts';
import { checkVhost, perVhost } from './scope.ts';

export function policyRow({ vhost, name, pattern, applyTo, priority, definition }: Policy): object {
  return { vhost, name, pattern, 'apply-to': applyTo, definition: tableToJson(definition), priority };
}

function routesOfKind(parts: Parts, kind: PolicyKind): RouteTable {
  const { management } = parts.core;
  const all = ({ user }: Call): Policy[] => management.policies(user, kind).sort(byFields('vhost', 'name'));
  const one: Handler = (call, vhost, name) => {
    checkVhost(parts, call.user, vhost);
    const policy = all(call).find((each) => each.vhost === vhost && each.name === name);
    return ok(policyRow(found(policy, `policy ${name}`)));
  };
  const put: Handler = async ({ user, body }, vhost, name) =>
    stored(management.putPolicy(user, (await bodies()).policyIn(body, vhost, name), kind));
  const remove: Handler = ({ user }, vhost, name) =>
    deleted(management.deletePolicy(user, vhost, name, kind));
  return {
    ...perVhost(parts, `GET /api/${kind}`, (call, isWanted) => ok(all(call).filter(isWanted).map(policyRow))),
    [`GET /api/${kind}/*/*`]: one,
    [`PUT /api/${kind}/*/*`]: put,
    [`DELETE /api/${kind}/*/*`]: remove,
  };
}

export function policyRoutes(parts: Parts): Route[] {
  const table = { ...routesOfKind(parts, 'policies'), ...routesOfKind(parts, 'operator-policies') };
  return routesFor('administrators', table);
}
