/** What holds for a queue or an exchange, from its own arguments and the policies that it falls under. */
import {
  type Catalog,
  type ExchangeDefinition,
  isRetentionQueue,
  type QueueDefinition,
  type QueueSettings,
} from '../../federation/index.ts';
import type { Table } from '../../codec/amqp091/index.ts';
import { argumentsOf, textOf } from '../fields.ts';
import type { PolicyKind, QueuePolicies } from '../management/management.ts';
import { isHiddenQueue } from '../names.ts';
import { isSpace, queueType, settingsFrom, soundArguments } from '../queue-arguments.ts';
import { ALTERNATE_EXCHANGE, OPERATOR_KEYS, type PolicyTarget, QUEUE_KEYS } from './keys.ts';
import { isMeantForOwnQueue, isMeantForSpace, isOwnQueue } from './own-queues.ts';
import { policiesIn, type StoredPolicy } from './stored.ts';

interface Named {
  readonly vhost: string;
  readonly name: string;
}

/** The highest priority first. Of equal priorities the first name wins, so that every broker chooses alike. */
function matching(kind: PolicyKind, target: PolicyTarget, named: Named, catalog: Catalog): StoredPolicy[] {
  return policiesIn(catalog, kind)
    .filter(
      ({ vhost, targets, matches }) =>
        vhost === named.vhost && targets.includes(target) && matches(named.name),
    )
    .sort((a, b) => b.priority - a.priority || (a.name < b.name ? -1 : 1));
}

/** The one policy of a kind that a queue falls under, with only the keys that hold for it. */
function queuePolicy(kind: PolicyKind, queue: Named, own: Table, catalog: Catalog): StoredPolicy | undefined {
  if (isHiddenQueue(queue.name)) return undefined;
  const policies = matching(kind, queueType(own) === 'quorum' ? 'quorum' : 'classic', queue, catalog);
  const isOwn = isOwnQueue(queue.name);
  const meant = policies.find((each) =>
    isOwn ? isMeantForOwnQueue(each, queue.name) : !isSpace(own) || isMeantForSpace(each),
  );
  const policy = meant ?? policies[0];
  if (policy === undefined) return undefined;
  const holds = (key: string): boolean => {
    if (!(kind === 'policies' ? QUEUE_KEYS : OPERATOR_KEYS).has(key)) return false;
    // A bridge doesn't consume while it waits out an outage, and nothing consumes what has been set aside.
    if (isOwn && key === 'expires') return false;
    return meant !== undefined || QUEUE_KEYS.get(key)?.onlyKeeps === true;
  };
  const definition = new Map([...policy.definition].filter(([key]) => holds(key)));
  return meant === undefined && definition.size === 0 ? undefined : { ...policy, definition };
}

export function queuePolicies(queue: QueueDefinition, catalog: Catalog): QueuePolicies {
  const own = argumentsOf(queue);
  const ordinary = queuePolicy('policies', queue, own, catalog);
  const operator = queuePolicy('operator-policies', queue, own, catalog);
  if (operator === undefined) return { policy: ordinary?.name, definition: ordinary?.definition };
  const definition = new Map(ordinary?.definition);
  for (const [key, precedence] of OPERATOR_KEYS) {
    const [given, field] = [definition.get(key), operator.definition.get(key)];
    if (field !== undefined) definition.set(key, given ? precedence(given, field, false) : field);
  }
  return { policy: ordinary?.name, operatorPolicy: operator.name, definition };
}

export function exchangePolicy(exchange: ExchangeDefinition, catalog: Catalog): StoredPolicy | undefined {
  return exchange.name === '' ? undefined : matching('policies', 'exchange', exchange, catalog)[0];
}

export function queueArguments(queue: QueueDefinition, catalog: Catalog | undefined): Table {
  const own = soundArguments(argumentsOf(queue));
  const definition = catalog && queuePolicies(queue, catalog).definition;
  if (definition === undefined) return own;
  const quorum = queueType(own) === 'quorum';
  const merged = new Map(own);
  for (const [key, { precedence }] of QUEUE_KEYS) {
    const [argument, field] = [own.get(`x-${key}`), definition.get(key)];
    if (field !== undefined) merged.set(`x-${key}`, argument ? precedence(argument, field, quorum) : field);
  }
  return soundArguments(merged);
}

/** Without a catalog, no policy counts. */
export function queueSettings(queue: QueueDefinition, catalog?: Catalog): QueueSettings {
  const settings = settingsFrom(queueArguments(queue, catalog), queue);
  return isRetentionQueue(queue.name) ? { ...settings, extended: true, copiesTransient: true } : settings;
}

export function alternateOf(exchange: ExchangeDefinition, catalog: Catalog): string | undefined {
  return textOf(
    argumentsOf(exchange).get(ALTERNATE_EXCHANGE) ??
      exchangePolicy(exchange, catalog)?.definition.get(ALTERNATE_EXCHANGE),
  );
}
