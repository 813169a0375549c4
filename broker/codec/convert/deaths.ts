/** Reads and writes a dead-lettered message's history in either protocol's form. The field names are RabbitMQ's. */
import { decodeText } from '../../../runtime/index.ts';
import type { Field } from '../amqp091/index.ts';
import { type Entry, type Value, values } from '../amqp10/index.ts';
import { textField } from './fields.ts';

const { lookUp, map, string, symbol, textOf, uint, ulong } = values;

export const DEATHS_HEADER = 'x-death';
export const DEATHS_ANNOTATION = 'x-opt-deaths';
const MAX_UINT = 0xffff_ffff;

/** Sums up all the times that a message was dead-lettered from one queue for one reason. */
export interface Death {
  readonly queue: string;
  readonly reason: string;
  readonly count: number;
  /** The first and the last time, since 1970. 0-9-1 records only the first, in whole seconds. */
  readonly firstMs: number;
  readonly lastMs: number;
  /** The exchange, routing keys and TTL are those that the message had the first time. */
  readonly exchange: string;
  readonly routingKeys: readonly string[];
  readonly ttlMs: number | undefined;
}

export function fieldOfDeaths(deaths: readonly Death[]): Field {
  const value = deaths.map((death): Field => {
    const table = new Map<string, Field>([
      ['count', { type: 'l', value: BigInt(death.count) }],
      ['reason', textField(death.reason)],
      ['queue', textField(death.queue)],
      ['time', { type: 'T', value: BigInt(Math.floor(death.firstMs / 1000)) }],
      ['exchange', textField(death.exchange)],
      ['routing-keys', { type: 'A', value: death.routingKeys.map(textField) }],
    ]);
    if (death.ttlMs !== undefined) table.set('original-expiration', textField(String(death.ttlMs)));
    return { type: 'F', value: table };
  });
  return { type: 'A', value };
}

export function valueOfDeaths(deaths: readonly Death[]): Value {
  const value = deaths.map((death) => {
    const entries: Entry[] = [
      [symbol('queue'), string(death.queue)],
      [symbol('reason'), symbol(death.reason)],
      [symbol('count'), ulong(death.count)],
      [symbol('first-time'), { type: 'timestamp', value: BigInt(death.firstMs) }],
      [symbol('last-time'), { type: 'timestamp', value: BigInt(death.lastMs) }],
      [symbol('exchange'), string(death.exchange)],
      [symbol('routing-keys'), { type: 'array', of: 'string', value: death.routingKeys.map(string) }],
    ];
    if (death.ttlMs !== undefined) entries.push([symbol('ttl'), uint(Math.min(death.ttlMs, MAX_UINT))]);
    return map(entries);
  });
  return { type: 'array', of: 'map', value };
}

/**
 * Reads a history in either protocol's form: for 0-9-1's, pass `valueOf(header)`. Returns undefined if the value is
 * something else, since a publisher may put anything under that name.
 */
export function deathsIn(history: Value | undefined): Death[] | undefined {
  const deaths = itemsOf(history)?.map(deathIn);
  return deaths?.every((death) => death !== undefined) ? deaths : undefined;
}

function itemsOf(value: Value | undefined): readonly Value[] | undefined {
  return value?.type === 'array' || value?.type === 'list' ? value.value : undefined;
}

function wholeNumber(value: Value | undefined): number | undefined {
  const number = value === undefined || typeof value.value === 'object' ? -1 : Number(value.value);
  return Number.isSafeInteger(number) && number >= 0 ? number : undefined;
}

function deathIn(item: Value): Death | undefined {
  if (item.type !== 'map') return undefined;
  const get = (name: string): Value | undefined => lookUp(item.value, name);
  const [queue, reason, exchange] = ['queue', 'reason', 'exchange'].map((name) => textOf(get(name)));
  const count = wholeNumber(get('count'));
  const firstMs = wholeNumber(get('first-time') ?? get('time'));
  const routingKeys = itemsOf(get('routing-keys'))?.flatMap((key) =>
    key.type === 'binary' ? decodeText(key.value) : (textOf(key) ?? []),
  );
  if (queue === undefined || reason === undefined || exchange === undefined) return undefined;
  if (count === undefined || firstMs === undefined || routingKeys === undefined) return undefined;
  const lastMs = wholeNumber(get('last-time')) ?? firstMs;
  const ttlMs = wholeNumber(get('ttl') ?? get('original-expiration'));
  return { queue, reason, count, firstMs, lastMs, exchange, routingKeys, ttlMs };
}
