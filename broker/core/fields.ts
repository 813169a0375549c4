/** Reading, comparing and naming the values in arguments and headers. */
import { DecodeError, decodeText } from '../../runtime/index.ts';
import { headersOf } from '../codec/convert/index.ts';
import type { Message } from '../model/index.ts';
import { decodeTable, encodeTable, type Field, type Table } from '../codec/amqp091/index.ts';
import { invalid, unless } from './errors.ts';

const MAX_ARGUMENTS_BYTES = 64 * 1024;
const NO_ARGUMENTS: Table = new Map();

/** The names of the field types in RabbitMQ's error texts. */
export const TYPE_NAMES: Readonly<Record<Field['type'], string>> = {
  t: 'bool',
  b: 'byte',
  B: 'unsignedbyte',
  s: 'short',
  u: 'unsignedshort',
  I: 'signedint',
  i: 'unsignedint',
  l: 'long',
  f: 'float',
  d: 'double',
  D: 'decimal',
  T: 'timestamp',
  S: 'longstr',
  x: 'binary',
  A: 'array',
  F: 'table',
  V: 'void',
};

export function textOf(field: Field | undefined): string | undefined {
  return field?.type === 'S' ? decodeText(field.value) : undefined;
}

export function integerOf(field: Field | undefined): number | undefined {
  return field !== undefined && 'bBsuIil'.includes(field.type) ? Number(field.value) : undefined;
}

/** A string that is equal for equal values, whatever their width on the wire. */
export function fingerprint(field: Field): string {
  switch (field.type) {
    case 'S':
    case 'x':
      return `s${field.value.toString('latin1')}`;
    case 'f':
    case 'd':
      return `f${field.value}`;
    case 'D':
      return `d${field.value.digits}/${field.value.scale}`;
    case 'A':
      return `a${sequence(field.value.map(fingerprint))}`;
    case 'F':
      return `t${sequence(sortedEntries(field.value).flatMap(([name, value]) => [name, fingerprint(value)]))}`;
    default:
      return `v${field.value}`;
  }
}

/** Each part is prefixed with its length. Quoting would double the escapes at each level of nesting. */
function sequence(parts: readonly string[]): string {
  return parts.map((part) => `${part.length}:${part}`).join('');
}

export function display(field: Field): string {
  if (field.type === 'D' || field.type === 'A' || field.type === 'F') return `(${TYPE_NAMES[field.type]})`;
  return String(field.value);
}

function sortedEntries(table: Table): [string, Field][] {
  return [...table].sort(([a], [b]) => (a < b ? -1 : 1));
}

/** Encodes the entries in the order of their names, so that equal tables have equal bytes. */
export function encodeArguments(table: Table): Buffer {
  const encoded = encodeTable(new Map(sortedEntries(table)));
  if (encoded.length > MAX_ARGUMENTS_BYTES)
    throw invalid(`the arguments are over ${MAX_ARGUMENTS_BYTES} bytes`);
  return encoded;
}

/** Decodes a definition's arguments. Bad bytes, which only a faulty broker writes, count as no arguments. */
export function argumentsOf(definition: { readonly arguments: Buffer }): Table {
  if (definition.arguments.length === 0) return NO_ARGUMENTS;
  return unless([DecodeError], () => decodeTable(definition.arguments)) ?? NO_ARGUMENTS;
}

/** Properties travel as opaque bytes, so this may be the first time that they turn out to be malformed. */
export function readHeaders(message: Message): Table {
  try {
    return headersOf(message);
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    throw invalid(`invalid message: ${error.message}`);
  }
}
