/** The keys of a policy's definition. A queue's key means what the argument of that name with `x-` does. */
import type { Field } from '../../table/index.ts';
import { integerOf } from '../fields.ts';

export const ALTERNATE_EXCHANGE = 'alternate-exchange';

/** Which holds, if a queue has both. */
type Precedence = (argument: Field, policy: Field, quorum: boolean) => Field;

const numberOf = (field: Field): number => integerOf(field) ?? 0;
const argumentWins: Precedence = (argument) => argument;
const lowerWins: Precedence = (argument, policy) =>
  numberOf(policy) < numberOf(argument) ? policy : argument;

/** A negative limit is none, and so gives way to any other. So does one that isn't an integer. */
const stricterWins: Precedence = (argument, policy, quorum) => {
  if ((integerOf(argument) ?? -1) < 0) return policy;
  return numberOf(policy) < 0 ? argument : lowerWins(argument, policy, quorum);
};

interface QueueKey {
  readonly precedence: Precedence;
  /** A policy that has this key doesn't match a queue of the other type at all, as in RabbitMQ. */
  readonly only?: 'classic' | 'quorum';
}

export const QUEUE_KEYS: ReadonlyMap<string, QueueKey> = new Map<string, QueueKey>([
  ['message-ttl', { precedence: lowerWins }],
  ['expires', { precedence: lowerWins }],
  ['max-length', { precedence: lowerWins }],
  ['max-length-bytes', { precedence: lowerWins }],
  ['overflow', { precedence: (argument, policy, quorum) => (quorum ? policy : argument) }],
  ['dead-letter-exchange', { precedence: argumentWins }],
  ['dead-letter-routing-key', { precedence: argumentWins }],
  ['dead-letter-strategy', { precedence: argumentWins, only: 'quorum' }],
  ['delivery-limit', { precedence: stricterWins, only: 'quorum' }],
  ['consumer-timeout', { precedence: lowerWins }],
  ['copies', { precedence: argumentWins }],
  ['min-copies', { precedence: argumentWins }],
  ['partition-policy', { precedence: argumentWins }],
]);

export const POLICY_KEYS: readonly string[] = [...QUEUE_KEYS.keys(), ALTERNATE_EXCHANGE];

export type PolicyTarget = 'exchange' | 'classic' | 'quorum';

/** By the value of `apply-to`. */
export const TARGETS: ReadonlyMap<string, readonly PolicyTarget[]> = new Map<string, PolicyTarget[]>([
  ['all', ['exchange', 'classic', 'quorum']],
  ['exchanges', ['exchange']],
  ['queues', ['classic', 'quorum']],
  ['classic_queues', ['classic']],
  ['quorum_queues', ['quorum']],
]);
