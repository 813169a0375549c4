/** Where each held message is, in memory or on disk: the index, the caches, and reading messages back. */
export { chargeFor } from './cache.ts';
export { DrainMeter } from './drain-meter.ts';
export { DeferredWrites } from './deferred-writes.ts';
export { Loader } from './loader.ts';
export { MessageLocator } from './message-locator.ts';
export { NO_SLOT, rowOf, SlotState } from './slots.ts';
export { type SourceIndex, SourceIndexes } from './source-index.ts';
export { Fetcher, ReadPlan } from './fetcher.ts';
