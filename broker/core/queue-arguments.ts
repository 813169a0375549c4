/** The queue arguments that the broker knows: which values are valid, and what they mean for the federation. */
import type { Field, Table } from '../codec/amqp091/index.ts';
import { fitsShortText } from '../codec/convert/index.ts';
import type { QueueDefinition, QueueSettings } from '../federation/index.ts';
import type { QueueDeclaration } from './api.ts';
import { checkSameArguments, checkSameProperty } from './equivalence.ts';
import { invalid } from './errors.ts';
import { argumentsOf, integerOf, TYPE_NAMES, textOf } from './fields.ts';
import { describe, invalidArgument, type Resource } from './names.ts';

export const DEAD_LETTER_EXCHANGE = 'x-dead-letter-exchange';
export const DEAD_LETTER_KEY = 'x-dead-letter-routing-key';
const QUORUM_DELIVERY_LIMIT = 20;
const QUORUM_HIGH_PRIORITY = 5;
const MAX_COPIES = 7;
/** Ten years, as in RabbitMQ. */
const MAX_TTL_MS = 315_360_000_000;

/** Returns what is wrong with an argument's value, in RabbitMQ's words, or undefined if it is valid. */
type Check = (field: Field, all: Table) => string | undefined;

const wrongType = (field: Field): string => `{unacceptable_type,${TYPE_NAMES[field.type]}}`;

function integer(least: number, most = Infinity, tooLarge = 'value_too_large'): Check {
  return (field) => {
    const value = integerOf(field);
    if (value === undefined) return `"expected integer, got ${TYPE_NAMES[field.type]}"`;
    if (value < least) return value < 0 ? `{value_negative,${value}}` : '{value_zero,0}';
    return value > most ? `{${tooLarge},${value}}` : undefined;
  };
}

/** A `%` in the problem stands for the value. */
function oneOf(problem: string, ...choices: string[]): Check {
  return (field) => {
    const value = textOf(field);
    if (value === undefined) return wrongType(field);
    return choices.includes(value) ? undefined : problem.replace('%', () => value);
  };
}

const flag: Check = (field) => (field.type === 't' ? undefined : wrongType(field));
const deadLetterKey: Check = (field, all) => {
  if (field.type !== 'S') return wrongType(field);
  if (!fitsShortText(textOf(field))) return 'routing_key_too_long';
  return all.has(DEAD_LETTER_EXCHANGE) ? undefined : 'routing_key_but_no_dlx_defined';
};
const copies: Check = (field, all) =>
  integer(1, MAX_COPIES)(field, all) && `expected an integer from 1 to ${MAX_COPIES}`;

const site: Check = (field) => (textOf(field)?.trim() ? undefined : "expected a site's name, as in --subnet");

const version: Check = (field, all) => {
  const value = integerOf(field);
  if (value === undefined) return integer(0)(field, all);
  return value === 1 || value === 2 ? undefined : `"unsupported queue version '${value}'"`;
};

interface Argument {
  readonly check: Check;
  /** The only queue type that takes the argument, as in RabbitMQ. */
  readonly only?: 'classic' | 'quorum' | 'stream';
  /** A declare may give a value that fails the check, which then means the default. A policy may not. */
  readonly lenient?: boolean;
  /** A later declare may give another value, which changes nothing, as in RabbitMQ. */
  readonly uncompared?: boolean;
}

const strategy = oneOf('invalid_dlx_strategy', 'at-most-once', 'at-least-once');
const locator = oneOf('invalid_queue_locator_arg', 'client-local', 'balanced', 'random', 'least-leaders');

const ARGUMENTS: ReadonlyMap<string, Argument> = new Map<string, Argument>([
  ['x-expires', { check: integer(1, MAX_TTL_MS) }],
  ['x-message-ttl', { check: integer(0, MAX_TTL_MS) }],
  [DEAD_LETTER_KEY, { check: deadLetterKey }],
  ['x-dead-letter-strategy', { check: strategy, only: 'quorum' }],
  ['x-max-length', { check: integer(0) }],
  ['x-max-length-bytes', { check: integer(0) }],
  ['x-max-priority', { check: integer(0, 255, 'max_value_exceeded'), only: 'classic' }],
  ['x-overflow', { check: oneOf('invalid_overflow', 'drop-head', 'reject-publish', 'reject-publish-dlx') }],
  ['x-queue-mode', { check: oneOf(`"unsupported queue mode '%'"`, 'default', 'lazy'), only: 'classic' }],
  ['x-queue-version', { check: version, only: 'classic' }],
  ['x-single-active-consumer', { check: flag }],
  ['x-delivery-limit', { check: integer(-Infinity), only: 'quorum', lenient: true }],
  ['x-quorum-initial-group-size', { check: integer(1), only: 'quorum' }],
  ['x-queue-leader-locator', { check: locator }],
  ['x-max-age', { check: wrongType, only: 'stream' }],
  ['x-stream-max-segment-size-bytes', { check: wrongType, only: 'stream' }],
  ['x-consumer-timeout', { check: integer(0), lenient: true, uncompared: true }],
  ['x-copies', { check: copies }],
  ['x-min-copies', { check: copies }],
  ['x-partition-policy', { check: oneOf("expected 'continue' or 'pause'", 'continue', 'pause') }],
  ['x-site', { check: site, uncompared: true }],
]);
const checkType = oneOf(`"unsupported queue type '%'"`, 'classic', 'quorum');

export function queueType(table: Table): string {
  return textOf(table.get('x-queue-type')) ?? 'classic';
}

function copiesFrom(table: Table, durable: boolean, exclusive: boolean): QueueSettings {
  if (exclusive) return { copies: 1, minCopies: 1, minCopiesAlone: 1, pauseInMinority: false };
  const quorum = queueType(table) === 'quorum';
  const classicCopies = durable ? 2 : 1;
  const copies = integerOf(table.get('x-copies')) ?? (quorum ? 3 : classicCopies);
  const minCopies = integerOf(table.get('x-min-copies'));
  const policy = textOf(table.get('x-partition-policy'));
  return {
    copies,
    minCopies: minCopies ?? Math.min(copies, quorum ? 2 : 1),
    minCopiesAlone: minCopies ?? 1,
    pauseInMinority: policy === undefined ? quorum : policy === 'pause',
  };
}

/** Translates a queue's arguments, merged with its policies, into what the federation needs to know. */
export function settingsFrom(table: Table, { durable, owner }: QueueDefinition): QueueSettings {
  const quorum = queueType(table) === 'quorum';
  const kept = copiesFrom(table, durable, owner !== undefined);
  const deliveryLimit = integerOf(table.get('x-delivery-limit')) ?? (quorum ? QUORUM_DELIVERY_LIMIT : -1);
  const overflow = textOf(table.get('x-overflow')) as QueueSettings['overflow'];
  // Node 20 would give each of these objects a shape of its own if `kept` were spread into it.
  return {
    copies: kept.copies,
    pauseInMinority: kept.pauseInMinority,
    // A policy may lower the copies below an argument's minimum. Without this cap, no confirm would ever come.
    minCopies: Math.min(kept.minCopies, kept.copies),
    minCopiesAlone: Math.min(kept.minCopiesAlone, kept.copies),
    isQuorum: quorum || undefined,
    maxPriority: integerOf(table.get('x-max-priority')),
    highPriorityFrom: quorum ? QUORUM_HIGH_PRIORITY : undefined,
    singleActiveConsumer: table.get('x-single-active-consumer')?.value === true || undefined,
    messageTtlMs: integerOf(table.get('x-message-ttl')),
    expiresMs: integerOf(table.get('x-expires')),
    maxLength: integerOf(table.get('x-max-length')),
    maxBytes: integerOf(table.get('x-max-length-bytes')),
    // As in RabbitMQ, whose quorum queues take the value and ignore it.
    overflow: quorum && overflow === 'reject-publish-dlx' ? undefined : overflow,
    deliveryLimit: deliveryLimit < 0 ? undefined : deliveryLimit,
    deadLetters: table.has(DEAD_LETTER_EXCHANGE) || undefined,
    site: textOf(table.get('x-site'))?.trim().normalize().toLowerCase(),
  };
}

/** Checks one argument by itself. The made-up table lets a dead-letter key pass without its exchange. */
export function problemWith(name: string, field: Field): string | undefined {
  return ARGUMENTS.get(name)?.check(field, new Map([[DEAD_LETTER_EXCHANGE, field]]));
}

/** Leaves out the values that fail their checks. Only a faulty broker or disk puts such values in the catalog. */
export function soundArguments(table: Table): Table {
  const sound = [...table].filter(([name, field]) => problemWith(name, field) === undefined);
  return sound.length === table.size ? table : new Map(sound);
}

function checkValue(queue: Resource, table: Table, name: string, check: Check): void {
  const field = table.get(name);
  const problem = field && check(field, table);
  if (problem !== undefined) throw invalidArgument(queue, name, problem);
}

/** Throws unless the argument is a boolean or absent. */
export const checkFlag = (queue: Resource, table: Table, name: string): void =>
  checkValue(queue, table, name, flag);

/** Validates the declare of a new queue. A repeated declare is only compared with it, by `checkSameQueue`. */
export function checkNewQueue(queue: Resource, declaration: QueueDeclaration): void {
  const table = declaration.arguments;
  const type = queueType(table);
  checkValue(queue, table, 'x-queue-type', checkType);
  for (const [name, { check, only = type, lenient }] of ARGUMENTS)
    if (only === type && !lenient) checkValue(queue, table, name, check);
  const foreign = Array.from(table.keys()).find((name) => (ARGUMENTS.get(name)?.only ?? type) !== type);
  if (foreign !== undefined)
    throw invalid(`invalid arg '${foreign}' for ${describe(queue)} of queue type rabbit_${type}_queue`);
  const { copies, minCopies } = copiesFrom(table, declaration.durable, declaration.exclusive);
  if (minCopies > copies)
    throw invalidArgument(queue, 'x-min-copies', `${minCopies} is more than x-copies, which is ${copies}`);
  if (type !== 'quorum') return;
  if (declaration.name === '')
    throw invalid('Cannot declare a server-named queue for type rabbit_quorum_queue');
  const { autoDelete, exclusive, durable } = declaration;
  const property = autoDelete ? 'auto-delete' : exclusive ? 'exclusive-owner' : !durable && 'non-durable';
  if (property) throw invalid(`invalid property '${property}' for ${describe(queue)}`);
}

export function checkSameQueue(
  queue: Resource,
  received: QueueDeclaration,
  current: QueueDefinition,
  claimed: readonly string[],
): void {
  const table = argumentsOf(current);
  const type = queueType(table);
  const compared = [...ARGUMENTS]
    .filter(([, { only = type, uncompared }]) => only === type && !uncompared)
    .map(([name]) => name);
  if (!received.exclusive) checkSameProperty(queue, 'durable', received.durable, current.durable);
  checkSameProperty(queue, 'auto_delete', received.autoDelete, current.autoDelete);
  checkSameArguments(queue, [DEAD_LETTER_EXCHANGE, ...compared, ...claimed], received.arguments, table);
  checkSameProperty(queue, 'x-queue-type', queueType(received.arguments), type);
}
