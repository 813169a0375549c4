/** Between field tables and the plain values that amqplib has for them. */
import { isUtf8 } from 'node:buffer';
import type { Field, Table } from '../table/index.ts';

const NUMBER_TYPES = {
  b: 'int8',
  B: 'uint8',
  s: 'int16',
  u: 'uint16',
  I: 'int32',
  i: 'uint32',
  f: 'float',
  d: 'double',
};

function plainOf(field: Field): unknown {
  switch (field.type) {
    case 't':
    case 'x':
    case 'V':
      return field.value;
    case 'S':
      return isUtf8(field.value) ? field.value.toString() : field.value;
    case 'l':
      return { '!': 'int64', value: field.value };
    case 'T':
      return { '!': 'timestamp', value: field.value };
    case 'D':
      return { '!': 'decimal', value: { places: field.value.scale, digits: field.value.digits } };
    case 'A':
      return field.value.map(plainOf);
    case 'F':
      return { '!': 'table', value: plainTable(field.value) };
    default:
      return { '!': NUMBER_TYPES[field.type], value: field.value };
  }
}

export function plainTable(table: Table): Record<string, unknown> {
  return Object.fromEntries(Array.from(table, ([name, field]) => [name, plainOf(field)]));
}

/** amqplib doesn't say how wide a number was, so an integer becomes one of 64 bits. */
function fieldFrom(plain: unknown): Field {
  if (typeof plain === 'boolean') return { type: 't', value: plain };
  if (typeof plain === 'string') return { type: 'S', value: Buffer.from(plain) };
  if (typeof plain === 'bigint') return { type: 'l', value: plain };
  if (typeof plain === 'number')
    return Number.isSafeInteger(plain) ? { type: 'l', value: BigInt(plain) } : { type: 'd', value: plain };
  if (Buffer.isBuffer(plain)) return { type: 'x', value: plain };
  if (Array.isArray(plain)) return { type: 'A', value: plain.map(fieldFrom) };
  if (typeof plain !== 'object' || plain === null) return { type: 'V', value: null };
  const { '!': type, value } = plain as { '!'?: unknown; value?: unknown };
  if (type === 'timestamp' && Number.isSafeInteger(value))
    return { type: 'T', value: BigInt(value as number) };
  const { places, digits } = (value ?? {}) as { places?: unknown; digits?: unknown };
  if (type === 'decimal' && typeof places === 'number' && typeof digits === 'number')
    return { type: 'D', value: { scale: places, digits } };
  return {
    type: 'F',
    value: tableFrom(type === 'table' && typeof value === 'object' && value ? value : plain),
  };
}

export function tableFrom(plain: object): Table {
  return new Map(Object.entries(plain).map(([name, value]) => [name, fieldFrom(value)]));
}
