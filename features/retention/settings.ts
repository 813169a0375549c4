/** The arguments that make an exchange retain messages and a binding replay them. */
import { type ExchangeRecord, generationOf, RETENTION_PREFIX } from '../../broker/federation/index.ts';
import type { Table } from '../../broker/codec/amqp091/index.ts';
import { BrokerError } from '../../broker/core/api.ts';
import { argumentsOf, display, integerOf, TYPE_NAMES } from '../../broker/core/fields.ts';
import { describe, type Resource } from '../../broker/core/names.ts';
import { problemWith } from '../../broker/core/queue-arguments.ts';

export const REPLAY = 'x-replay';
export const COPIES = 'x-copies';
/** Over all keys, since the home has an entry in memory for each. */
export const MAX_RETAINED = 250_000;

const LARGEST = new Map([
  ['x-retain', MAX_RETAINED],
  ['x-retain-ms', Number.MAX_SAFE_INTEGER],
  ['x-retain-bytes', Number.MAX_SAFE_INTEGER],
]);
export const RETENTION_ARGUMENTS = [...LARGEST.keys()];

export interface Retention {
  readonly perKey: number;
  readonly maxAgeMs: number;
  /** Of all bodies together. */
  readonly maxBytes: number;
}

/** Undefined also for a value that is out of range, which only a faulty member or disk puts in the catalog. */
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

export function checkRetention(exchange: Resource, table: Table): void {
  const invalid = (name: string, problem: string): BrokerError =>
    new BrokerError('PRECONDITION_FAILED', `invalid arg '${name}' for ${describe(exchange)}: ${problem}`);
  for (const [name, largest] of LARGEST) {
    const field = table.get(name);
    if (field === undefined) continue;
    const got = integerOf(field) === undefined ? TYPE_NAMES[field.type] : display(field);
    if (limitIn(table, name, largest) === undefined)
      throw invalid(name, `expected an integer from 1 to ${largest}, got ${got}`);
    if (!table.has('x-retain')) throw invalid(name, 'it goes only with x-retain');
  }
  const copies = table.has('x-retain') ? table.get(COPIES) : undefined;
  const problem = copies && problemWith(COPIES, copies);
  if (problem !== undefined) throw invalid(COPIES, problem);
}

/** Throws a `BrokerError` for a value that is no boolean. */
export function wantsReplay(table: Table): boolean {
  const field = table.get(REPLAY);
  if (field === undefined || field.type === 't') return field?.value === true;
  const problem = `expected a boolean, got ${TYPE_NAMES[field.type]}`;
  throw new BrokerError('PRECONDITION_FAILED', `invalid ${REPLAY}: ${problem}`);
}

export const isReplaying = (binding: { readonly arguments: Buffer }): boolean =>
  argumentsOf(binding).get(REPLAY)?.value === true;

/** The name of the queue that keeps its retained messages, if it retains any. A later exchange of its name has another. */
export function keeperOf(exchange: ExchangeRecord): string | undefined {
  if (retentionIn(argumentsOf(exchange.definition)) === undefined) return undefined;
  return `${RETENTION_PREFIX}${exchange.definition.name}.${generationOf(exchange.key).replace('.', '-')}`;
}

export const exchangeKeptBy = (keeper: string): string =>
  keeper.slice(RETENTION_PREFIX.length, keeper.lastIndexOf('.'));
