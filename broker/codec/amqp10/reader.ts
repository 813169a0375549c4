import { DecodeError, decodeText } from '../../../runtime/index.ts';
import { WireReader } from '../amqp091/index.ts';
import { codeOf } from './descriptors.ts';
import { type Entry, FALSE, NULL, type PlainType, TRUE, type Value, WIDE_CODES } from './value.ts';

/** This is below a field table's depth limit, so that any value read here can be converted to 0-9-1. */
const MAX_DEPTH = 24;
const MAX_VALUES = 65_536;
/** An array's items may take no bytes at all. Without this limit, a few bytes could cost a lot of time. */
const MAX_EMPTY_ITEMS = 64;

const SMALL_ULONG = 0x53;
/** The sizes of the fixed-width types, indexed by the high four bits of a format code, from 0x4 to 0x9. */
const FIXED_BYTES = [0, 1, 2, 4, 8, 16];

const TYPES_BY_CODE = new Map<number, PlainType>([
  ...Object.entries(WIDE_CODES).map(([type, code]) => [code, type as PlainType] as const),
  [0x41, 'boolean'],
  [0x42, 'boolean'],
  [0x43, 'uint'],
  [0x52, 'uint'],
  [0x44, 'ulong'],
  [0x53, 'ulong'],
  [0x54, 'int'],
  [0x55, 'long'],
  [0xa0, 'binary'],
  [0xa1, 'string'],
  [0xa3, 'symbol'],
  [0x45, 'list'],
  [0xc0, 'list'],
  [0xc1, 'map'],
  [0xe0, 'array'],
]);

function typeOf(code: number): PlainType {
  const type = TYPES_BY_CODE.get(code);
  if (type === undefined) throw new DecodeError(`0x${code.toString(16)} is not the code of an AMQP type`);
  return type;
}

/** Reads AMQP 1.0 values in bounded time and memory. Binaries are views of the input. Throws a `DecodeError`. */
export class ValueReader extends WireReader {
  private valuesLeft = MAX_VALUES;

  value(depth = 0): Value {
    if (depth > MAX_DEPTH) throw new DecodeError(`values are nested deeper than the limit of ${MAX_DEPTH}`);
    const code = this.u8();
    if (code !== 0) return this.after(code, depth);
    return { type: 'described', descriptor: this.value(depth + 1), value: this.value(depth + 1) };
  }

  /** Reads the descriptor of a described value and returns its code. The value itself is left to be read. */
  descriptor(): number {
    if (this.u8() !== 0) throw new DecodeError('a value lacks its descriptor');
    if (this.buffer[this.offset] !== SMALL_ULONG) return codeOf(this.value());
    this.skip(1);
    return this.u8();
  }

  list(): readonly Value[] {
    const list = this.value();
    if (list.type !== 'list') throw new DecodeError(`a list was expected, not a ${list.type}`);
    return list.value;
  }

  /** Null stands for an empty map. */
  map(): readonly Entry[] {
    const map = this.value();
    if (map.type === 'null') return [];
    if (map.type !== 'map') throw new DecodeError(`a map was expected, not a ${map.type}`);
    return map.value;
  }

  /** Steps over a value by its size, without looking inside, and returns its type. */
  skipValue(depth = 0): Value['type'] {
    if (depth > MAX_DEPTH) throw new DecodeError(`descriptors are nested deeper than ${MAX_DEPTH}`);
    const code = this.u8();
    if (code === 0) {
      this.skipValue(depth + 1);
      this.skipValue(depth + 1);
      return 'described';
    }
    const type = typeOf(code);
    this.skip(FIXED_BYTES[(code >> 4) - 4] ?? this.size(code));
    return type;
  }

  /** Reads a size or a count, which takes four bytes if the format code has the bit 0x10, and otherwise one. */
  private size(code: number): number {
    return code & 0x10 ? this.u32() : this.u8();
  }

  /** Reads the value that follows a format code. */
  private after(code: number, depth: number): Value {
    switch (code) {
      case 0x40:
        return NULL;
      case 0x41:
        return TRUE;
      case 0x42:
        return FALSE;
      case 0x56:
        return this.u8() === 0 ? FALSE : TRUE;
      case 0x43:
        return { type: 'uint', value: 0 };
      case 0x52:
        return { type: 'uint', value: this.u8() };
      case 0x70:
        return { type: 'uint', value: this.u32() };
      case 0x45:
        return { type: 'list', value: [] };
      case 0xa0:
      case 0xb0:
        return { type: 'binary', value: this.view(this.size(code)) };
      case 0xa1:
      case 0xb1:
        return { type: 'string', value: this.text(this.size(code)) };
      case 0xa3:
      case 0xb3:
        return { type: 'symbol', value: this.text(this.size(code)) };
      default:
        return code >= 0xc0 ? this.compound(code, depth + 1) : this.fixed(code);
    }
  }

  private fixed(code: number): Value {
    const type = typeOf(code);
    const bytes = FIXED_BYTES[(code >> 4) - 4] ?? 0;
    const { buffer } = this;
    const at = this.skip(bytes);
    switch (type) {
      case 'ubyte':
      case 'ushort':
      case 'char':
        return { type, value: buffer.readUIntBE(at, bytes) };
      case 'byte':
      case 'short':
      case 'int':
        return { type, value: buffer.readIntBE(at, bytes) };
      case 'ulong':
        if (bytes === 0) return { type, value: 0n };
        return { type, value: bytes === 1 ? BigInt(buffer.readUInt8(at)) : buffer.readBigUInt64BE(at) };
      case 'long':
      case 'timestamp':
        return { type, value: bytes === 1 ? BigInt(buffer.readInt8(at)) : buffer.readBigInt64BE(at) };
      case 'float':
        return { type, value: buffer.readFloatBE(at) };
      case 'double':
        return { type, value: buffer.readDoubleBE(at) };
      default:
        return { type: type as 'uuid', value: buffer.subarray(at, this.offset) };
    }
  }

  private compound(code: number, depth: number): Value {
    if (depth > MAX_DEPTH) throw new DecodeError(`values are nested deeper than the limit of ${MAX_DEPTH}`);
    const type = typeOf(code);
    const outerEnd = this.end;
    const start = this.skip(this.size(code));
    this.end = this.offset;
    this.offset = start;
    const count = this.size(code);
    this.valuesLeft -= count;
    if (this.valuesLeft < 0)
      throw new DecodeError(`a ${type} takes the values past the limit of ${MAX_VALUES}`);
    const value = type === 'array' ? this.array(count, depth) : this.items(type === 'map', count, depth);
    if (this.remaining > 0)
      throw new DecodeError(`a ${type} is ${this.remaining} bytes longer than its items`);
    this.end = outerEnd;
    return value;
  }

  private items(paired: boolean, count: number, depth: number): Value {
    if (!paired) {
      const value: Value[] = [];
      while (value.length < count) value.push(this.value(depth));
      return { type: 'list', value };
    }
    if (count % 2 !== 0) throw new DecodeError('a map has a key without a value');
    const value: Entry[] = [];
    while (value.length * 2 < count) value.push([this.value(depth), this.value(depth)]);
    return { type: 'map', value };
  }

  private array(count: number, depth: number): Value {
    // Some clients leave the type out of an empty array.
    if (count === 0 && this.remaining === 0) return { type: 'array', value: [], of: 'null' };
    let code = this.u8();
    let descriptor: Value | undefined;
    if (code === 0) {
      descriptor = this.value(depth + 1);
      code = this.u8();
    }
    const of = typeOf(code);
    if (count > Math.max(this.remaining, MAX_EMPTY_ITEMS)) {
      throw new DecodeError(`an array claims ${count} items in ${this.remaining} bytes`);
    }
    const items: Value[] = [];
    while (items.length < count) {
      const value = this.after(code, depth);
      items.push(descriptor === undefined ? value : { type: 'described', descriptor, value });
    }
    return { type: 'array', value: items, of };
  }

  private view(bytes: number): Buffer {
    return this.buffer.subarray(this.skip(bytes), this.offset);
  }

  private text(bytes: number): string {
    return decodeText(this.buffer, this.skip(bytes), this.offset);
  }
}
