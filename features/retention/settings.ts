/** The arguments that make an exchange retain messages and a binding replay them. */
import type { Table } from '../../broker/codec/amqp091/index.ts';
import {
  argumentsOf,
  display,
  integerOf,
  invalid,
  invalidArgument,
  problemWith,
  type Resource,
  TYPE_NAMES,
} from '../../broker/core/index.ts';
import { type ExchangeRecord, generationOf } from '../../broker/federation/index.ts';

const QUEUE_PREFIX = 'amq.retained.';
const REPLAY = 'x-replay';
export const COPIES = 'x-copies';
/** The limit on an exchange's retained messages over all keys, since the home has an entry in memory for each. */
export const MAX_RETAINED = 250_000;

const LARGEST = new Map([
  ['x-retain', MAX_RETAINED],
  ['x-retain-ms', Number.MAX_SAFE_INTEGER],
  ['x-retain-bytes', Number.MAX_SAFE_INTEGER],
]);

export interface Retention {
  readonly perKey: number;
  readonly maxAgeMs: number;
  /** The limit on the size of all bodies together. */
  readonly maxBytes: number;
}

/** A value that is out of range counts as absent. Only a faulty broker or disk puts one in the catalog. */
function limitIn(table: Table, name: string, largest: number): number | undefined {
  const value = integerOf(table.get(name));
  return value !== undefined && value >= 1 && value <= largest ? value : undefined;
}

export function retentionIn(table: Table): Retention | undefined {
  const [perKey, maxAgeMs = Infinity, maxBytes = Infinity] = Array.from(LARGEST, ([name, largest]) =>
    limitIn(table, name, largest),
  );
  return perKey === undefined ? undefined : { perKey, maxAgeMs, maxBytes };
}

function checkRetention(table: Table, exchange: Resource): void {
  for (const [name, largest] of LARGEST) {
    const field = table.get(name);
    if (field === undefined) continue;
    const got = integerOf(field) === undefined ? TYPE_NAMES[field.type] : display(field);
    if (limitIn(table, name, largest) === undefined)
      throw invalidArgument(exchange, name, `expected an integer from 1 to ${largest}, got ${got}`);
    if (!table.has('x-retain')) throw invalidArgument(exchange, name, 'it goes only with x-retain');
  }
  const copies = table.has('x-retain') ? table.get(COPIES) : undefined;
  const problem = copies && problemWith(COPIES, copies);
  if (problem !== undefined) throw invalidArgument(exchange, COPIES, problem);
}

function checkReplay(table: Table): void {
  const { type = 't' } = table.get(REPLAY) ?? {};
  if (type !== 't') throw invalid(`invalid ${REPLAY}: expected a boolean, got ${TYPE_NAMES[type]}`);
}

export const exchangeArguments = { names: [...LARGEST.keys()], check: checkRetention };
export const bindingArguments = { names: [REPLAY], check: checkReplay };

export const isReplaying = (binding: { readonly arguments: Buffer }): boolean =>
  argumentsOf(binding).get(REPLAY)?.value === true;

/** The name of an exchange's retained queue, if it retains. A later exchange of the same name gets another queue. */
export function retainedQueueOf(exchange: ExchangeRecord): string | undefined {
  if (retentionIn(argumentsOf(exchange.definition)) === undefined) return undefined;
  return `${QUEUE_PREFIX}${exchange.definition.name}.${generationOf(exchange.key).replace('.', '-')}`;
}

export const isRetainedQueue = (name: string): boolean => name.startsWith(QUEUE_PREFIX);

export const exchangeNameOf = (queue: string): string =>
  queue.slice(QUEUE_PREFIX.length, queue.lastIndexOf('.'));
