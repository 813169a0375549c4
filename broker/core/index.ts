/**
 * What a broker does, whatever the protocol: who may log in and touch what, declares and their checks, and
 * routing a message through exchanges to the federation's queues.
 */
export { nameTest } from './access/pattern.ts';
export { Tag } from './access/tags.ts';
export { AckDeadlines, type Awaited } from './ack-deadlines.ts';
export * from './api.ts';
export { ARRIVAL_HEADER, COPY_ID_HEADER } from '../../features/bridge/bridged.ts';
export { type CoreOptions, type RunningCore, startCore } from './core.ts';
export { ensureQueue } from './declare/ensure-queue.ts';
export { integerOf, TYPE_NAMES, textOf } from './fields.ts';
export { introduction } from './introduction.ts';
export type * from './management/management.ts';
export { DIRECT_REPLY_TO, isHiddenQueue } from './names.ts';
export { unknownPolicyKeys } from './policies/keys.ts';
export { queueSettings } from './policies/in-force.ts';
export { withoutBlindKeys } from './routing/blind-copies.ts';
export { EXCHANGE_KINDS } from './routing/kinds.ts';
export type { ContentCounts } from '../../features/content-topics/topics.ts';
export * from './staging/index.ts';
export { UnackedBudget } from './unacked-budget.ts';
