import { DecodeError, decodeText, encodeText, isText } from '../../../runtime/index.ts';

export const MAX_SHORT_TEXT_BYTES = 255;

/** Reads AMQP 0-9-1's big-endian values from part of a buffer. Reading past `end` throws a `DecodeError`. */
export class WireReader {
  constructor(
    public buffer: Buffer,
    public offset = 0,
    public end = buffer.length,
  ) {}

  get remaining(): number {
    return this.end - this.offset;
  }

  /** Steps over some bytes and returns where they start. */
  skip(bytes: number): number {
    const start = this.offset;
    if (bytes > this.end - start) {
      throw new DecodeError(`a value needs ${bytes} bytes where ${this.end - start} are left`);
    }
    this.offset = start + bytes;
    return start;
  }

  u8(): number {
    return this.buffer[this.skip(1)] ?? 0;
  }

  u16(): number {
    const at = this.skip(2);
    return ((this.buffer[at] ?? 0) << 8) | (this.buffer[at + 1] ?? 0);
  }

  u32(): number {
    return this.u16() * 0x1_0000 + this.u16();
  }

  /** The result is exact up to 2^53, which no count or size reaches. */
  u64(): number {
    return this.u32() * 0x1_0000_0000 + this.u32();
  }

  big(): bigint {
    return this.buffer.readBigUInt64BE(this.skip(8));
  }

  shortText(): string {
    const start = this.skip(this.u8());
    return decodeText(this.buffer, start, this.offset);
  }

  /** Returns a copy, so that keeping the value doesn't keep the whole input alive. */
  longBytes(): Buffer {
    const start = this.skip(this.u32());
    return Buffer.from(this.buffer.subarray(start, this.offset));
  }

  /** Steps over a value that follows its 32-bit length, and returns a reader of just that value. */
  section(): WireReader {
    const start = this.skip(this.u32());
    return new WireReader(this.buffer, start, this.offset);
  }
}

/** Writes the values that `WireReader` reads into a growing buffer. Negative integers become two's complement. */
export class WireWriter {
  private buffer = Buffer.allocUnsafe(128);
  private length = 0;

  u8(value: number): this {
    const at = this.reserve(1);
    this.buffer[at] = value;
    return this;
  }

  u16(value: number): this {
    return this.u8(value >>> 8).u8(value);
  }

  u32(value: number): this {
    return this.u16(value >>> 16).u16(value);
  }

  u64(value: number): this {
    return this.u32(Math.floor(value / 0x1_0000_0000)).u32(value);
  }

  big(value: bigint): this {
    const at = this.reserve(8);
    this.buffer.writeBigUInt64BE(BigInt.asUintN(64, value), at);
    return this;
  }

  float(value: number): this {
    const at = this.reserve(4);
    this.buffer.writeFloatBE(value, at);
    return this;
  }

  double(value: number): this {
    const at = this.reserve(8);
    this.buffer.writeDoubleBE(value, at);
    return this;
  }

  /** Text over 255 bytes is cut after the last whole character that fits. */
  shortText(text: string): this {
    if (!isText(text)) {
      const raw = encodeText(text).subarray(0, MAX_SHORT_TEXT_BYTES);
      return this.u8(raw.length).raw(raw);
    }
    const room = Math.min(Buffer.byteLength(text), MAX_SHORT_TEXT_BYTES);
    const at = this.reserve(1 + room);
    const bytes = this.buffer.write(text, at + 1, room);
    this.buffer[at] = bytes;
    this.length = at + 1 + bytes;
    return this;
  }

  longBytes(bytes: Buffer): this {
    return this.u32(bytes.length).raw(bytes);
  }

  raw(bytes: Buffer): this {
    const at = this.reserve(bytes.length);
    this.buffer.set(bytes, at);
    return this;
  }

  /** Leaves room for a 32-bit length, which `endSection` fills in. */
  beginSection(): number {
    return this.reserve(4);
  }

  endSection(start: number): this {
    this.buffer.writeUInt32BE(this.length - start - 4, start);
    return this;
  }

  finish(): Buffer {
    return this.buffer.subarray(0, this.length);
  }

  private reserve(bytes: number): number {
    const start = this.length;
    this.length += bytes;
    if (this.length > this.buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(this.length, this.buffer.length * 2));
      this.buffer.copy(larger, 0, 0, start);
      this.buffer = larger;
    }
    return start;
  }
}
