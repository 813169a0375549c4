/**
 * The broker's own HTTP routes, and the helpers that features share with them. Paths and fields are those of
 * RabbitMQ's management API wherever they mean the same.
 */
import type { Route } from '../route.ts';
import { accessRoutes } from './access.ts';
import { bindingRoutes } from './bindings.ts';
import { changeRoutes } from './changes.ts';
import { clientRoutes } from './clients.ts';
import { definitionRoutes } from './definitions/index.ts';
import { entityRoutes } from './entities.ts';
import type { ApiExtension } from './extension.ts';
import { keyRoutes } from './keys.ts';
import { linkRoutes } from './links.ts';
import { messageRoutes } from './messages.ts';
import { nodeRoutes } from './nodes.ts';
import { overviewRoutes } from './overview.ts';
import type { Parts } from './parts.ts';
import { policyRoutes } from './policies.ts';
import { topologyRoutes } from './topology.ts';

export type { ImportReport } from './definitions/index.ts';
export type * from './extension.ts';
export { listed, freshnessOf } from './listing.ts';
export type { QueueName } from './nodes.ts';
export type { HandOver, KeyAdmin, Parts } from './parts.ts';
export { asWaitingClient, checkVhost, perVhost } from './scope.ts';

/** All routes of the API: the broker's own, then those of the features. */
export function routesOf(parts: Parts, features: readonly ApiExtension[]): Route[] {
  const own = [
    overviewRoutes,
    nodeRoutes,
    linkRoutes,
    keyRoutes,
    entityRoutes,
    changeRoutes,
    messageRoutes,
    clientRoutes,
    bindingRoutes,
    accessRoutes,
    policyRoutes,
    definitionRoutes,
    topologyRoutes,
  ].flatMap((routes) => routes(parts, features));
  return [...own, ...features.flatMap(({ routes = [] }) => routes)];
}
