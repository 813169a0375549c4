/** What holds for a queue or an exchange, from its own arguments and the one policy that it falls under. */
import {
  type Catalog,
  type ExchangeDefinition,
  isRetentionQueue,
  type QueueDefinition,
  type QueueSettings,
} from '../../federation/index.ts';
import type { Table } from '../../table/index.ts';
import { argumentsOf, textOf } from '../fields.ts';
import { isHiddenQueue } from '../names.ts';
import { queueType, settingsFrom, soundArguments } from '../queue-arguments.ts';
import { ALTERNATE_EXCHANGE, type PolicyTarget, QUEUE_KEYS, TARGETS } from './keys.ts';
import { policiesIn, type StoredPolicy } from './stored.ts';

interface Named {
  readonly vhost: string;
  readonly name: string;
}

function appliesTo(policy: StoredPolicy, target: PolicyTarget, { vhost, name }: Named): boolean {
  if (policy.vhost !== vhost || !TARGETS.get(policy.applyTo)?.includes(target)) return false;
  const fits = (key: string): boolean => (QUEUE_KEYS.get(key)?.only ?? target) === target;
  return (target === 'exchange' || [...policy.definition.keys()].every(fits)) && policy.matches(name);
}

/** Of equal priorities the first name wins, so that every broker chooses alike. */
function policyFor(target: PolicyTarget, named: Named, catalog: Catalog): StoredPolicy | undefined {
  return policiesIn(catalog)
    .filter((policy) => appliesTo(policy, target, named))
    .sort((a, b) => b.priority - a.priority || (a.name < b.name ? -1 : 1))[0];
}

export function queuePolicy(queue: QueueDefinition, catalog: Catalog): StoredPolicy | undefined {
  if (isHiddenQueue(queue.name)) return undefined;
  return policyFor(queueType(argumentsOf(queue)) === 'quorum' ? 'quorum' : 'classic', queue, catalog);
}

export function exchangePolicy(exchange: ExchangeDefinition, catalog: Catalog): StoredPolicy | undefined {
  return exchange.name === '' ? undefined : policyFor('exchange', exchange, catalog);
}

export function queueArguments(queue: QueueDefinition, catalog: Catalog | undefined): Table {
  const own = soundArguments(argumentsOf(queue));
  const policy = catalog && queuePolicy(queue, catalog);
  if (policy === undefined) return own;
  const quorum = queueType(own) === 'quorum';
  const merged = new Map(own);
  for (const [key, { precedence }] of QUEUE_KEYS) {
    const [argument, field] = [own.get(`x-${key}`), policy.definition.get(key)];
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
