/** Converts single values between 0-9-1's field types and 1.0's types. */
import { isUtf8 } from 'node:buffer';
import { encodeText, isText } from '../../../runtime/index.ts';
import { type Field, MAX_SHORT_TEXT_BYTES, type Table } from '../amqp091/index.ts';
import { type Entry, type Value, values } from '../amqp10/index.ts';

const { binary, boolean, map, NULL, string, symbol, textOf } = values;

const FIELD_TYPES = { byte: 'b', ubyte: 'B', short: 's', ushort: 'u', int: 'I', uint: 'i' } as const;
const VALUE_TYPES = { b: 'byte', B: 'ubyte', s: 'short', u: 'ushort', I: 'int', i: 'uint' } as const;

export function textField(text: string): Field {
  return { type: 'S', value: encodeText(text) };
}

export function fitsShortText(text: string | undefined): text is string {
  if (text === undefined) return false;
  return Buffer.byteLength(text) <= MAX_SHORT_TEXT_BYTES || encodeText(text).length <= MAX_SHORT_TEXT_BYTES;
}

export function uuidText(uuid: Buffer): string {
  return `urn:uuid:${uuid.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')}`;
}

/** A type that 0-9-1 lacks becomes the nearest that it has: text for a uuid or a char, bytes for a decimal. */
export function fieldOf(value: Value): Field {
  switch (value.type) {
    case 'null':
      return { type: 'V', value: null };
    case 'boolean':
      return { type: 't', value: value.value };
    case 'byte':
    case 'ubyte':
    case 'short':
    case 'ushort':
    case 'int':
    case 'uint':
      return { type: FIELD_TYPES[value.type], value: value.value };
    case 'float':
    case 'double':
      return { type: value.type === 'float' ? 'f' : 'd', value: value.value };
    case 'long':
    case 'ulong':
      return { type: 'l', value: BigInt.asIntN(64, value.value) };
    case 'timestamp':
      return { type: 'T', value: BigInt.asUintN(64, value.value / 1000n) };
    case 'string':
    case 'symbol':
      return textField(value.value);
    case 'binary':
      return { type: 'S', value: value.value };
    case 'char':
      return textField(value.value > 0x10_ffff ? '\ufffd' : String.fromCodePoint(value.value));
    case 'uuid':
      return textField(uuidText(value.value));
    case 'list':
    case 'array':
      return { type: 'A', value: value.value.map(fieldOf) };
    case 'map':
      return { type: 'F', value: tableOf(value.value) };
    case 'described':
      return fieldOf(value.value);
    default:
      return { type: 'x', value: value.value };
  }
}

/** Converts a 1.0 map. Entries whose key isn't a text of at most 255 bytes are left out. */
export function tableOf(entries: readonly Entry[]): Map<string, Field> {
  const table = new Map<string, Field>();
  for (const [key, value] of entries) {
    const name = textOf(key);
    if (fitsShortText(name)) table.set(name, fieldOf(value));
  }
  return table;
}

export function valueOf(field: Field): Value {
  switch (field.type) {
    case 'V':
      return NULL;
    case 't':
      return boolean(field.value);
    case 'f':
    case 'd':
      return { type: field.type === 'f' ? 'float' : 'double', value: field.value };
    case 'l':
      return { type: 'long', value: field.value };
    case 'T':
      return { type: 'timestamp', value: BigInt.asIntN(64, field.value * 1000n) };
    case 'D':
      return { type: 'double', value: field.value.digits / 10 ** field.value.scale };
    case 'S':
      return isUtf8(field.value) ? string(field.value.toString()) : binary(field.value);
    case 'x':
      return binary(field.value);
    case 'A':
      return { type: 'list', value: field.value.map(valueOf) };
    case 'F':
      return map(entriesOf(field.value));
    default:
      return { type: VALUE_TYPES[field.type], value: field.value };
  }
}

function entriesOf(table: Table): Entry[] {
  return Array.from(table, ([name, field]) => [
    isText(name) ? symbol(name) : binary(encodeText(name)),
    valueOf(field),
  ]);
}
