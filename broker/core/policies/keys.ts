/** What a policy is, and the keys of its definition. A queue's key means the same as the argument `x-KEY`. */
import type { Field, Table } from '../../codec/amqp091/index.ts';
import { integerOf } from '../fields.ts';

/** A queue falls under at most one policy of each kind, and an operator policy can only tighten the other. */
export type PolicyKind = 'policies' | 'operator-policies';

/** Settings for the queues or exchanges of a vhost whose names match a regular expression. */
export interface Policy {
  readonly vhost: string;
  readonly name: string;
  readonly pattern: string;
  readonly applyTo: string;
  /** Of the policies that match a name, only the highest holds. */
  readonly priority: number;
  readonly definition: Table;
}

export const ALTERNATE_EXCHANGE = 'alternate-exchange';

/** Chooses the value that applies when a queue's argument and its policy both give one. */
type Precedence = (argument: Field, policy: Field, quorum: boolean) => Field;

const numberOf = (field: Field): number => integerOf(field) ?? 0;
const argumentWins: Precedence = (argument) => argument;
const lowerWins: Precedence = (argument, policy) =>
  numberOf(policy) < numberOf(argument) ? policy : argument;

/** A limit that is negative or not an integer means no limit, and so gives way to any other. */
const stricterWins: Precedence = (argument, policy, quorum) => {
  if ((integerOf(argument) ?? -1) < 0) return policy;
  return numberOf(policy) < 0 ? argument : lowerWins(argument, policy, quorum);
};

interface QueueKey {
  readonly precedence: Precedence;
  /** Whether the key only concerns the queue's copies, and so can't discard or divert a message. */
  readonly cannotDiscard?: boolean;
}

export const QUEUE_KEYS: ReadonlyMap<string, QueueKey> = new Map<string, QueueKey>([
  ['message-ttl', { precedence: lowerWins }],
  ['expires', { precedence: lowerWins }],
  ['max-length', { precedence: lowerWins }],
  ['max-length-bytes', { precedence: lowerWins }],
  ['overflow', { precedence: (argument, policy, quorum) => (quorum ? policy : argument) }],
  ['dead-letter-exchange', { precedence: argumentWins }],
  ['dead-letter-routing-key', { precedence: argumentWins }],
  ['dead-letter-strategy', { precedence: argumentWins }],
  ['delivery-limit', { precedence: stricterWins }],
  ['consumer-timeout', { precedence: lowerWins }],
  ['copies', { precedence: argumentWins, cannotDiscard: true }],
  ['min-copies', { precedence: argumentWins, cannotDiscard: true }],
  ['partition-policy', { precedence: argumentWins, cannotDiscard: true }],
  ['site', { precedence: argumentWins, cannotDiscard: true }],
]);

export const POLICY_KEYS: readonly string[] = [...QUEUE_KEYS.keys(), ALTERNATE_EXCHANGE];

/** The keys that an operator policy may have, each with the rule for when an ordinary policy has the key too. */
export const OPERATOR_KEYS: ReadonlyMap<string, Precedence> = new Map<string, Precedence>([
  ['message-ttl', lowerWins],
  ['expires', lowerWins],
  ['max-length', lowerWins],
  ['max-length-bytes', lowerWins],
  ['delivery-limit', stricterWins],
  ['overflow', (_ordinary, operator) => operator],
]);

export function keysOf(kind: PolicyKind): readonly string[] {
  return kind === 'policies' ? POLICY_KEYS : [...OPERATOR_KEYS.keys()];
}

/** RabbitMQ's keys for streams and for the tuning of its storage. They are kept, and set nothing. */
const TUNING_KEYS: readonly string[] = [
  'initial-cluster-size',
  'max-age',
  'max-in-memory-bytes',
  'max-in-memory-length',
  'queue-leader-locator',
  'queue-master-locator',
  'queue-mode',
  'queue-version',
  'stream-filter-size-bytes',
  'stream-max-segment-size-bytes',
  'target-group-size',
];

/** The keys of a definition that are misspelt, or ask for something that oigy doesn't do. */
export function unknownPolicyKeys(definition: Table, kind: PolicyKind): string[] {
  return [...definition.keys()].filter((key) => !keysOf(kind).includes(key) && !TUNING_KEYS.includes(key));
}

export type PolicyTarget = 'exchange' | 'classic' | 'quorum';

/** What each value of `apply-to` applies to. The widest comes first. */
export const TARGETS: ReadonlyMap<string, readonly PolicyTarget[]> = new Map<string, PolicyTarget[]>([
  ['all', ['exchange', 'classic', 'quorum']],
  ['queues', ['classic', 'quorum']],
  ['classic_queues', ['classic']],
  ['quorum_queues', ['quorum']],
  ['exchanges', ['exchange']],
  ['streams', []],
]);

const STREAM_KEYS = ['max-age', 'stream-max-segment-size-bytes', 'initial-cluster-size'];

/** As in RabbitMQ 4.2, a policy that has one of these keys doesn't match a queue of that type at all. */
const FOREIGN_KEYS: Readonly<Record<PolicyTarget, readonly string[]>> = {
  exchange: [],
  classic: [
    ...STREAM_KEYS,
    'dead-letter-strategy',
    'delivery-limit',
    'max-in-memory-bytes',
    'max-in-memory-length',
    'target-group-size',
  ],
  quorum: [
    ...STREAM_KEYS,
    'ha-mode',
    'ha-params',
    'ha-promote-on-failure',
    'ha-promote-on-shutdown',
    'ha-sync-mode',
    'max-priority',
    'queue-master-locator',
    'queue-mode',
  ],
};

export function targetsOf(applyTo: string, definition: Table): PolicyTarget[] {
  return (TARGETS.get(applyTo) ?? []).filter(
    (target) => !FOREIGN_KEYS[target].some((key) => definition.has(key)),
  );
}
