/** The HTTP API. Routes and fields are those of RabbitMQ's management API wherever they mean the same. */
import { accessRoutes } from './access.ts';
import { bindingRoutes } from './bindings.ts';
import { bridgeRoutes } from '../../../features/bridge/routes.ts';
import { changeRoutes } from './changes.ts';
import { clientRoutes } from './clients.ts';
import { definitionRoutes } from './definitions/index.ts';
import { entityRoutes } from './entities.ts';
import { keyRoutes } from './keys.ts';
import { messageRoutes } from './messages.ts';
import { nodeRoutes } from './nodes.ts';
import { overviewRoutes } from './overview.ts';
import type { Parts } from './parts.ts';
import { policyRoutes } from './policies.ts';
import type { Route } from '../route.ts';
import { spaceRoutes } from '../../../features/spaces/routes.ts';
import { subscriptionRoutes } from '../../../features/realtime/routes.ts';
import { topicRoutes } from '../../../features/content-topics/routes.ts';
import { topologyRoutes } from './topology.ts';

export type { HandOver, KeyDesk, Parts } from './parts.ts';

export function routesOf(parts: Parts): Route[] {
  return [
    overviewRoutes,
    nodeRoutes,
    keyRoutes,
    entityRoutes,
    changeRoutes,
    messageRoutes,
    clientRoutes,
    subscriptionRoutes,
    bindingRoutes,
    topicRoutes,
    accessRoutes,
    policyRoutes,
    bridgeRoutes,
    definitionRoutes,
    topologyRoutes,
    spaceRoutes,
  ].flatMap((routes) => routes(parts));
}
export type { NodeRow, QueueName } from './nodes.ts';
export type { Overview } from './overview.ts';
export type { ExchangeRow, QueueRow } from './entities.ts';
export { asWaitingClient, checkVhost } from './scope.ts';
export { listed } from './listing.ts';
