/** Converts AMQP field tables, such as arguments and headers, to JSON and back. */
import { decodeTable, type Field, type Table } from '../../../broker/index.ts';
import { spellingOf } from '../exact-numbers.ts';
import { HttpError } from '../route.ts';
import type { Arguments } from '../rows/index.ts';

const DEEPEST = 16;
const LONGEST_NAME_BYTES = 255;

function fieldToJson(field: Field): unknown {
  switch (field.type) {
    case 'l':
    case 'T':
      return Number(field.value);
    case 'D':
      return field.value.digits / 10 ** field.value.scale;
    case 'S':
    case 'x':
      return field.value.toString();
    case 'A':
      return field.value.map(fieldToJson);
    case 'F':
      return tableToJson(field.value);
    default:
      return field.value;
  }
}

export function tableToJson(table: Table): Arguments {
  return Object.fromEntries(Array.from(table, ([name, field]) => [name, fieldToJson(field)]));
}

export function argumentsToJson(encoded: Buffer): Arguments {
  return tableToJson(decodeTable(encoded));
}

function fieldSpelled(spelling: string): Field {
  const integer = /^-?\d+$/.test(spelling) ? BigInt(spelling) : undefined;
  return integer !== undefined && integer === BigInt.asIntN(64, integer)
    ? { type: 'l', value: integer }
    : { type: 'd', value: Number(spelling) };
}

function fieldFromJson(value: unknown, depth: number): Field {
  if (depth > DEEPEST) throw new HttpError(400, `arguments nest deeper than the limit of ${DEEPEST}`);
  if (typeof value === 'string') return { type: 'S', value: Buffer.from(value) };
  if (typeof value === 'boolean') return { type: 't', value };
  if (typeof value === 'number')
    return Number.isSafeInteger(value) ? { type: 'l', value: BigInt(value) } : { type: 'd', value };
  const spelling = spellingOf(value);
  if (spelling !== undefined) return fieldSpelled(spelling);
  if (Array.isArray(value)) return { type: 'A', value: value.map((item) => fieldFromJson(item, depth + 1)) };
  return value === null ? { type: 'V', value } : { type: 'F', value: argumentsFromJson(value, depth + 1) };
}

export function argumentsFromJson(json: unknown, depth = 0): Table {
  // Some of RabbitMQ's clients write an empty table as [].
  if (typeof json !== 'object' || json === null || (Array.isArray(json) && json.length > 0))
    throw new HttpError(400, 'arguments must be an object');
  const entries = Object.entries(json);
  if (entries.some(([name]) => Buffer.byteLength(name) > LONGEST_NAME_BYTES))
    throw new HttpError(400, `an argument's name is over the limit of ${LONGEST_NAME_BYTES} bytes`);
  return new Map(entries.map(([name, value]) => [name, fieldFromJson(value, depth)]));
}
