/** The queue arguments that the broker knows: which values are valid, and what they mean for the federation. */
import type { QueueDefinition, QueueSettings } from '../federation/index.ts';
import type { Field, Table } from '../table/index.ts';
import { BrokerError, type QueueDeclaration } from './api.ts';
import { checkSameArguments, checkSameProperty } from './equivalence.ts';
import { argumentsOf, integerOf, TYPE_NAMES, textOf } from './fields.ts';
import { describe, type Resource } from './names.ts';

const MAX_COPIES = 7;
/** Ten years, as in RabbitMQ. */
const MAX_TTL_MS = 315_360_000_000;

/** Says what is wrong with a value, in RabbitMQ's words. */
type Check = (field: Field, all: Table) => string | undefined;

const wrongType = (field: Field): string => `{unacceptable_type,${TYPE_NAMES[field.type]}}`;

function integer(least: number, most = Infinity, tooLarge = 'value_too_large'): Check {
  return (field) => {
    const value = integerOf(field);
    if (value === undefined) return wrongType(field);
    if (value < least) return value < 0 ? `{value_negative,${value}}` : '{value_zero,0}';
    return value > most ? `{${tooLarge},${value}}` : undefined;
  };
}

function oneOf(problem: string, ...choices: string[]): Check {
  return (field) => {
    const value = textOf(field);
    if (value === undefined) return wrongType(field);
    return choices.includes(value) ? undefined : problem;
  };
}

const text: Check = (field) => (field.type === 'S' ? undefined : wrongType(field));
const flag: Check = (field) => (field.type === 't' ? undefined : wrongType(field));
const deadLetterKey: Check = (field, all) =>
  text(field, all) ?? (all.has('x-dead-letter-exchange') ? undefined : 'routing_key_but_no_dlx_defined');
const copies: Check = (field, all) =>
  integer(1, MAX_COPIES)(field, all) && `expected an integer from 1 to ${MAX_COPIES}`;

const CHECKS: ReadonlyMap<string, Check> = new Map([
  ['x-expires', integer(1, MAX_TTL_MS)],
  ['x-message-ttl', integer(0, MAX_TTL_MS)],
  ['x-dead-letter-exchange', text],
  ['x-dead-letter-routing-key', deadLetterKey],
  ['x-dead-letter-strategy', oneOf('invalid_dlx_strategy', 'at-most-once', 'at-least-once')],
  ['x-max-length', integer(0)],
  ['x-max-length-bytes', integer(0)],
  ['x-max-priority', integer(0, 255, 'max_value_exceeded')],
  ['x-overflow', oneOf('invalid_overflow', 'drop-head', 'reject-publish', 'reject-publish-dlx')],
  ['x-queue-mode', oneOf('invalid_queue_mode', 'default', 'lazy')],
  ['x-single-active-consumer', flag],
  ['x-delivery-limit', integer(-Infinity)],
  ['x-queue-type', oneOf("expected 'classic' or 'quorum'", 'classic', 'quorum')],
  ['x-copies', copies],
  ['x-min-copies', copies],
  ['x-partition-policy', oneOf("expected 'continue' or 'pause'", 'continue', 'pause')],
]);

/** The type is compared apart, as leaving it out means `classic`. */
const COMPARED = [...CHECKS.keys()].filter((name) => name !== 'x-queue-type');

function queueType(table: Table): string {
  return textOf(table.get('x-queue-type')) ?? 'classic';
}

function settingsFrom(table: Table, durable: boolean, exclusive: boolean): QueueSettings {
  if (exclusive) return { copies: 1, minCopies: 1, pauseInMinority: false };
  const quorum = queueType(table) === 'quorum';
  const classicCopies = durable ? 2 : 1;
  const copies = integerOf(table.get('x-copies')) ?? (quorum ? 3 : classicCopies);
  const policy = textOf(table.get('x-partition-policy'));
  return {
    copies,
    minCopies: integerOf(table.get('x-min-copies')) ?? Math.min(copies, quorum ? 2 : 1),
    pauseInMinority: policy === undefined ? quorum : policy === 'pause',
  };
}

export function queueSettings(definition: QueueDefinition): QueueSettings {
  return settingsFrom(argumentsOf(definition), definition.durable, definition.owner !== undefined);
}

function invalid(queue: Resource, what: string, problem?: string): BrokerError {
  const reason = problem === undefined ? '' : `: ${problem}`;
  return new BrokerError('PRECONDITION_FAILED', `invalid ${what} for ${describe(queue)}${reason}`);
}

export function checkQueueArguments(queue: Resource, declaration: QueueDeclaration): void {
  const table = declaration.arguments;
  for (const [name, check] of CHECKS) {
    const field = table.get(name);
    const problem = field && check(field, table);
    if (problem !== undefined) throw invalid(queue, `arg '${name}'`, problem);
  }
  const { copies, minCopies } = settingsFrom(table, declaration.durable, declaration.exclusive);
  if (minCopies > copies)
    throw invalid(queue, "arg 'x-min-copies'", `${minCopies} is more than x-copies, which is ${copies}`);
  if (queueType(table) !== 'quorum') return;
  if (declaration.autoDelete) throw invalid(queue, "property 'auto-delete'");
  if (declaration.exclusive) throw invalid(queue, "property 'exclusive-owner'");
  if (!declaration.durable) throw invalid(queue, "property 'non-durable'");
}

export function checkSameQueue(queue: Resource, received: QueueDeclaration, current: QueueDefinition): void {
  const table = argumentsOf(current);
  checkSameProperty(queue, 'durable', received.durable, current.durable);
  checkSameProperty(queue, 'auto_delete', received.autoDelete, current.autoDelete);
  checkSameArguments(queue, COMPARED, received.arguments, table);
  checkSameProperty(queue, 'x-queue-type', queueType(received.arguments), queueType(table));
}
