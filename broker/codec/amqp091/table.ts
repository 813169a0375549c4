/** The codec of 0-9-1's field tables, in which the broker also stores arguments and headers. */
import { DecodeError } from '../../../runtime/index.ts';
import type { Field, Table } from './field.ts';
import { WireReader, WireWriter } from './wire.ts';

/** How deep tables and arrays may nest. It bounds the stack that a client's bytes can use. */
export const MAX_TABLE_DEPTH = 32;

/** Encodes a table's entries, without the length that precedes them on the wire. */
export function encodeTable(table: Table): Buffer {
  const out = new WireWriter();
  writeEntries(out, table);
  return out.finish();
}

/** The reverse of `encodeTable`. The values are copied out of the buffer. Throws a `DecodeError`. */
export function decodeTable(buffer: Buffer): Table {
  return readEntries(new WireReader(buffer), 1);
}

/** Reads a table with its length. */
export function readTable(input: WireReader): Table {
  return readEntries(input.section(), 1);
}

/** Writes a table with its length. */
export function writeTable(out: WireWriter, table: Table): void {
  const start = out.beginSection();
  writeEntries(out, table);
  out.endSection(start);
}

/** Steps over a table with its length, and throws wherever `readTable` would. It allocates nothing. */
export function skipTable(input: WireReader): void {
  skipNested(input, true, 1);
}

function checkDepth(depth: number): void {
  if (depth > MAX_TABLE_DEPTH) {
    throw new DecodeError(`a field table is nested deeper than the limit of ${MAX_TABLE_DEPTH}`);
  }
}

function unknownType(type: string): DecodeError {
  return new DecodeError(`a field has the unknown type 0x${type.charCodeAt(0).toString(16)}`);
}

function readEntries(input: WireReader, depth: number): Table {
  checkDepth(depth);
  const table = new Map<string, Field>();
  while (input.remaining > 0) {
    const name = input.shortText();
    const field = readField(input, depth);
    // If two entries have the same name, the first counts, as in RabbitMQ.
    if (!table.has(name)) table.set(name, field);
  }
  return table;
}

function readArray(input: WireReader, depth: number): Field[] {
  checkDepth(depth);
  const fields: Field[] = [];
  while (input.remaining > 0) fields.push(readField(input, depth));
  return fields;
}

function readField(input: WireReader, depth: number): Field {
  const type = String.fromCharCode(input.u8());
  switch (type) {
    case 't':
      return { type, value: input.u8() !== 0 };
    case 'b':
      return { type, value: (input.u8() << 24) >> 24 };
    case 'B':
      return { type, value: input.u8() };
    case 's':
      return { type, value: (input.u16() << 16) >> 16 };
    case 'u':
      return { type, value: input.u16() };
    case 'I':
      return { type, value: input.u32() | 0 };
    case 'i':
      return { type, value: input.u32() };
    case 'f':
      return { type, value: input.buffer.readFloatBE(input.skip(4)) };
    case 'd':
      return { type, value: input.buffer.readDoubleBE(input.skip(8)) };
    // 'L' is the specification's letter for what RabbitMQ calls 'l'. Some Python clients send it.
    case 'l':
    case 'L':
      return { type: 'l', value: BigInt.asIntN(64, input.big()) };
    case 'T':
      return { type, value: input.big() };
    case 'D':
      return { type, value: { scale: input.u8(), digits: input.u32() } };
    case 'S':
    case 'x':
      return { type, value: input.longBytes() };
    case 'A':
      return { type, value: readArray(input.section(), depth + 1) };
    case 'F':
      return { type, value: readEntries(input.section(), depth + 1) };
    case 'V':
      return { type, value: null };
    default:
      throw unknownType(type);
  }
}

const FIXED_BYTES = new Map<string, number>(
  Object.entries({ V: 0, tbB: 1, su: 2, Iif: 4, D: 5, dlLT: 8 }).flatMap(([types, bytes]) =>
    Array.from(types, (type) => [type, bytes] as const),
  ),
);

function skipNested(input: WireReader, named: boolean, depth: number): void {
  checkDepth(depth);
  const outerEnd = input.end;
  input.offset = input.skip(input.u32());
  input.end = input.offset + input.buffer.readUInt32BE(input.offset - 4);
  while (input.remaining > 0) {
    if (named) input.skip(input.u8());
    skipField(input, depth);
  }
  input.end = outerEnd;
}

function skipField(input: WireReader, depth: number): void {
  const type = String.fromCharCode(input.u8());
  if (type === 'S' || type === 'x') input.skip(input.u32());
  else if (type === 'F' || type === 'A') skipNested(input, type === 'F', depth + 1);
  else {
    const bytes = FIXED_BYTES.get(type);
    if (bytes === undefined) throw unknownType(type);
    input.skip(bytes);
  }
}

function writeEntries(out: WireWriter, table: Table): void {
  for (const [name, field] of table) writeField(out.shortText(name), field);
}

function writeArray(out: WireWriter, fields: readonly Field[]): void {
  const start = out.beginSection();
  for (const field of fields) writeField(out, field);
  out.endSection(start);
}

function writeField(out: WireWriter, field: Field): unknown {
  out.u8(field.type.charCodeAt(0));
  switch (field.type) {
    case 't':
      return out.u8(field.value ? 1 : 0);
    case 'b':
    case 'B':
      return out.u8(field.value);
    case 's':
    case 'u':
      return out.u16(field.value);
    case 'I':
    case 'i':
      return out.u32(field.value);
    case 'f':
      return out.float(field.value);
    case 'd':
      return out.double(field.value);
    case 'l':
    case 'T':
      return out.big(field.value);
    case 'D':
      return out.u8(field.value.scale).u32(field.value.digits);
    case 'S':
    case 'x':
      return out.longBytes(field.value);
    case 'A':
      return writeArray(out, field.value);
    case 'F':
      return writeTable(out, field.value);
    case 'V':
      return out;
  }
}
