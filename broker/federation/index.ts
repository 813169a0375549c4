/**
 * What the brokers of a federation share: the catalog of definitions, and queues that are copied between brokers and
 * survive their failure. It knows nothing of AMQP or routing. The core uses it through api.ts.
 */
export * from './api.ts';
export {
  type BindingDefinition,
  type ExchangeDefinition,
  type ExchangeRecord,
  type QueueDefinition,
  type QueueRecord,
  type QueueSettings,
  REPLY_QUEUE_PREFIX,
  SERVER_MADE_PREFIX,
} from './definitions.ts';
export { type DedicatedLanes, tagOf } from './flow/index.ts';
export { MessageCounts } from './home/index.ts';
export type { Holdings, Inspector, Waiting } from './roles/index.ts';
export type { ResourceReading } from './placement/index.ts';
export * from './extension.ts';
export { type RunningFederation, startFederation } from './start.ts';
export { withMessage } from './with-message.ts';
export { generationOf, targetOf } from './catalog/index.ts';
export { walk } from './holder/index.ts';
export { FAR_BATCH_MS } from './timing.ts';
