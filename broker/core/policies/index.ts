/**
 * Policies give arguments to all the queues or exchanges whose names match a pattern, as in RabbitMQ. This folder
 * validates and stores them, and merges them with an entity's own arguments.
 */
export { checkPolicy, checkPolicyKeys } from './check.ts';
export { ALTERNATE_EXCHANGE, type Policy, type PolicyKind, unknownPolicyKeys } from './keys.ts';
export * from './policies.ts';
export { POLICY_KINDS, policiesIn, removePolicy, storePolicy } from './stored.ts';
