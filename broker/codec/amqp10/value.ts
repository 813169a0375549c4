import { encodeText, isText } from '../../../runtime/index.ts';

/** An AMQP 1.0 value, tagged with its type, so that it is written as the type that it was read as. */
export type Value =
  | { readonly type: 'null'; readonly value: null }
  | { readonly type: 'boolean'; readonly value: boolean }
  | {
      readonly type: 'ubyte' | 'ushort' | 'uint' | 'byte' | 'short' | 'int' | 'float' | 'double' | 'char';
      readonly value: number;
    }
  /** A timestamp is in milliseconds. */
  | { readonly type: 'ulong' | 'long' | 'timestamp'; readonly value: bigint }
  | { readonly type: 'binary' | 'uuid' | 'decimal32' | 'decimal64' | 'decimal128'; readonly value: Buffer }
  | { readonly type: 'string' | 'symbol'; readonly value: string }
  | { readonly type: 'list'; readonly value: readonly Value[] }
  | { readonly type: 'map'; readonly value: readonly Entry[] }
  /** The items share one type and, if they are described, one descriptor. `of` is the type of an empty one. */
  | { readonly type: 'array'; readonly value: readonly Value[]; readonly of: PlainType }
  | { readonly type: 'described'; readonly value: Value; readonly descriptor: Value };

export type Entry = readonly [key: Value, value: Value];

/** The format code that can hold any value of a type. Arrays are written with these. */
export const WIDE_CODES = {
  null: 0x40,
  boolean: 0x56,
  ubyte: 0x50,
  ushort: 0x60,
  uint: 0x70,
  ulong: 0x80,
  byte: 0x51,
  short: 0x61,
  int: 0x71,
  long: 0x81,
  float: 0x72,
  double: 0x82,
  decimal32: 0x74,
  decimal64: 0x84,
  decimal128: 0x94,
  char: 0x73,
  timestamp: 0x83,
  uuid: 0x98,
  binary: 0xb0,
  string: 0xb1,
  symbol: 0xb3,
  list: 0xd0,
  map: 0xd1,
  array: 0xf0,
} as const;
export type PlainType = keyof typeof WIDE_CODES;

export const NULL: Value = { type: 'null', value: null };
export const TRUE: Value = { type: 'boolean', value: true };
export const FALSE: Value = { type: 'boolean', value: false };

export const boolean = (value: boolean): Value => (value ? TRUE : FALSE);
export const uint = (value: number): Value => ({ type: 'uint', value });
export const ulong = (value: number): Value => ({ type: 'ulong', value: BigInt(value) });
export const string = (value: string): Value => ({ type: 'string', value });
export const symbol = (value: string): Value => ({ type: 'symbol', value });
export const binary = (value: Buffer): Value => ({ type: 'binary', value });
/** Converts a short string of 0-9-1, which may hold any bytes. A 1.0 string must be UTF-8, so others become binary. */
export const stringOrBinary = (value: string): Value =>
  isText(value) ? string(value) : binary(encodeText(value));
export const map = (value: readonly Entry[]): Value => ({ type: 'map', value });

export function described(code: number, value: Value): Value {
  return { type: 'described', descriptor: ulong(code), value };
}

/** Builds a described list. An undefined field becomes null, and nulls at the end are left out. */
export function composite(code: number, fields: readonly (Value | undefined)[]): Value {
  const value = fields.map((field) => field ?? NULL);
  while (value.at(-1)?.type === 'null') value.pop();
  return described(code, { type: 'list', value });
}

export function textOf(value: Value | undefined): string | undefined {
  return value?.type === 'string' || value?.type === 'symbol' ? value.value : undefined;
}

export function lookUp(entries: readonly Entry[], key: string): Value | undefined {
  return entries.find(([name]) => textOf(name) === key)?.[1];
}
