/**
 * What a broker does, whatever the protocol: who may log in and use what, declares and their checks, and routing a
 * message through exchanges to the federation's queues. Protocols use api.ts, and features use feature.ts.
 */
export { nameTest, type Rights, Tag } from './access/index.ts';
export type {
  LimitScope,
  LimitValues,
  Patterns,
  Permission,
  PortableHash,
  TopicPermission,
  VhostSettings,
} from './access/index.ts';
export type { Alarm } from './alarm.ts';
export type * from './api.ts';
export { AckDeadlines, type Awaited, UnackedBudget } from './consume/index.ts';
export { type CoreOptions, createCore, type RunningCore } from './core.ts';
export { ensureQueue } from './declare/index.ts';
export * from './errors.ts';
export type * from './feature.ts';
export { argumentsOf, display, encodeArguments, integerOf, TYPE_NAMES, textOf } from './fields.ts';
export { introduction } from './introduction.ts';
export * from './management/index.ts';
export {
  checkLength,
  DIRECT_REPLY_TO,
  describe,
  invalidArgument,
  isHiddenQueue,
  notFound,
  type Resource,
} from './names.ts';
export { type Policy, type PolicyKind, queueSettingsFor, unknownPolicyKeys } from './policies/index.ts';
export { checkFlag, DEAD_LETTER_EXCHANGE, problemWith } from './queue-arguments.ts';
export * from './routing/index.ts';
export * from './staging/index.ts';
export * from './transitional.ts';
