/**
 * What a broker does, whatever the protocol: who may log in and use what, declares and their checks, and routing a
 * message through exchanges to the federation's queues. Protocols use a `Client`, and features use feature.ts.
 */
export type * from './access/index.ts';
export { nameTest, Tag } from './access/index.ts';
export type { Alarm } from './alarm.ts';
export type * from './api.ts';
export type { Client } from './client.ts';
export { AckDeadlines, type Awaited, UnackedBudget } from './consume/index.ts';
export * from './core.ts';
export { ensureQueue } from './ensure-queue.ts';
export * from './errors.ts';
export type * from './feature.ts';
export * from './fields.ts';
export { introduction } from './introduction.ts';
export * from './management/index.ts';
export * from './names.ts';
export { type Policy, type PolicyKind, queueSettingsFor, unknownPolicyKeys } from './policies/index.ts';
export { checkFlag, DEAD_LETTER_EXCHANGE, problemWith } from './queue-arguments.ts';
export * from './routing/index.ts';
export * from './staging/index.ts';
