/** What brokers share: the catalog, and queues as mergeable sets with a home and standbys. */
export * from './api.ts';
export type {
  BindingDefinition,
  ExchangeDefinition,
  ExchangeRecord,
  QueueDefinition,
  QueueRecord,
  QueueSettings,
} from './definitions.ts';
export { type Apart, tagOf } from './flow/flows.ts';
export { Tally } from './home/counters.ts';
export type { Holdings, Inspector } from './roles/inspector.ts';
export type { ResourceReading } from './placement/resources.ts';
export * from './extension.ts';
export { type RunningFederation, startFederation } from './start.ts';
export { withMessage } from './with-message.ts';
export { generationOf } from './catalog/placed-names.ts';
export { isRetentionQueue, RETENTION_PREFIX } from './definitions.ts';
export { walk } from './holder/walk.ts';
