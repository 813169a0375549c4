import { WireWriter } from '../amqp091/index.ts';
import { type Value, WIDE_CODES } from './value.ts';

/** A variable-width type's code for a one-byte size is this much below its code for four bytes. */
const NARROWER = 0x10;

/** Encodes AMQP 1.0 values one after the other, leaving out any that are undefined. */
export function encodeValues(...values: (Value | undefined)[]): Buffer {
  const out = new WireWriter();
  for (const value of values) if (value !== undefined) writeValue(out, value);
  return out.finish();
}

function writeValue(out: WireWriter, value: Value): void {
  if (value.type === 'described') {
    writeValue(out.u8(0), value.descriptor);
    writeValue(out, value.value);
  } else if (!writeNarrow(out, value)) {
    writeWide(out.u8(WIDE_CODES[value.type]), value);
  }
}

/** Writes the value in its short encoding, if it has one that fits, and returns whether it did. */
function writeNarrow(out: WireWriter, value: Value): boolean {
  switch (value.type) {
    case 'boolean':
      out.u8(value.value ? 0x41 : 0x42);
      return true;
    case 'uint':
    case 'ulong':
      if (value.value > 255) return false;
      out.u8(value.type === 'uint' ? 0x52 : 0x53).u8(Number(value.value));
      return true;
    case 'string':
    case 'symbol':
      if (Buffer.byteLength(value.value) > 255) return false;
      out.u8(WIDE_CODES[value.type] - NARROWER).shortText(value.value);
      return true;
    case 'binary':
      if (value.value.length > 255) return false;
      out.u8(WIDE_CODES.binary - NARROWER);
      out.u8(value.value.length).raw(value.value);
      return true;
    default:
      return false;
  }
}

/** Writes the bytes that follow the wide format code of the value's type. */
function writeWide(out: WireWriter, value: Value): unknown {
  switch (value.type) {
    case 'null':
      return out;
    case 'boolean':
    case 'ubyte':
    case 'byte':
      return out.u8(Number(value.value));
    case 'ushort':
    case 'short':
      return out.u16(value.value);
    case 'uint':
    case 'int':
    case 'char':
      return out.u32(value.value);
    case 'ulong':
    case 'long':
    case 'timestamp':
      return out.big(value.value);
    case 'float':
      return out.float(value.value);
    case 'double':
      return out.double(value.value);
    case 'string':
    case 'symbol':
      return out.longBytes(Buffer.from(value.value));
    case 'binary':
      return out.longBytes(value.value);
    case 'list':
      return writeItems(out, value.value);
    case 'map':
      return writeItems(out, value.value.flat());
    case 'array':
      return writeArray(out, value.value, WIDE_CODES[value.of]);
    case 'described':
      return writeWide(out, value.value);
    default:
      return out.raw(value.value);
  }
}

function writeItems(out: WireWriter, items: readonly Value[]): void {
  const start = out.beginSection();
  out.u32(items.length);
  for (const item of items) writeValue(out, item);
  out.endSection(start);
}

function writeArray(out: WireWriter, items: readonly Value[], code: number): void {
  const start = out.beginSection();
  out.u32(items.length);
  const [first] = items;
  if (first?.type === 'described') writeValue(out.u8(0), first.descriptor);
  out.u8(code);
  for (const item of items) writeWide(out, item);
  out.endSection(start);
}
