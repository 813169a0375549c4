import { decodeName } from './names.ts';
import { decodeText, encodeText, isText } from './text.ts';
import { repeatedView, view } from './views.ts';

/** Bytes that don't hold what their reader expects. */
export class DecodeError extends Error {
  override readonly name = 'DecodeError';
}

const EMPTY = Buffer.alloc(0);
const SMALLEST_BUFFER_BYTES = 256;
/** Up to this length, a loop beats the call into Node's UTF-8 encoder. */
const SHORT_TEXT = 32;
/** The range of a `uint`'s first four bytes. Split here, both halves are small integers, which V8 handles fastest. */
const LOW_PART = 2 ** 28;
const LARGEST_GUESS_BYTES = 64 * 1024;
const LARGEST_KEPT_BYTES = 512 * 1024;

/** Encodes integers, texts and bytes into a growing buffer, for link frames and stored records. */
export class Writer {
  private buffer: Buffer = EMPTY;
  private end = 0;
  /** The next output is likely to be as long as the last, so that much is allocated from the start. */
  private guessBytes = 0;
  private isLarge = false;

  get length(): number {
    return this.end;
  }

  /** Hands over what was written and starts anew. Later writes go to the rest of the same allocation, if it is small. */
  take(): Buffer {
    const written = view(this.buffer, 0, this.end);
    // The rest of a large allocation would keep all of it alive, however long the writer stays idle.
    this.buffer = this.isLarge ? EMPTY : view(this.buffer, this.end, this.buffer.length);
    this.isLarge = false;
    this.guessBytes = Math.min(this.end + (this.end >> 3), LARGEST_GUESS_BYTES);
    this.end = 0;
    return written;
  }

  byte(value: number): void {
    this.reserve(1);
    this.buffer[this.end++] = value;
  }

  /** A whole number below 2^53, in seven bits a byte, lowest first. */
  uint(value: number): void {
    if ((value & 0x7f) === value) this.byte(value);
    else this.longUint(value);
  }

  float(value: number): void {
    this.reserve(8);
    this.end = this.buffer.writeDoubleLE(value, this.end);
  }

  /** Bytes without a length. */
  raw(value: Uint8Array): void {
    this.reserve(value.length);
    this.buffer.set(value, this.end);
    this.end += value.length;
  }

  bytes(value: Uint8Array): void {
    this.uint(value.length);
    this.raw(value);
  }

  text(value: string): void {
    if (value.length <= SHORT_TEXT && this.ascii(value)) return;
    if (!isText(value)) return this.bytes(encodeText(value));
    const length = Buffer.byteLength(value);
    this.uint(length);
    this.reserve(length);
    this.end += this.buffer.write(value, this.end);
  }

  private longUint(value: number): void {
    if (!Number.isSafeInteger(value) || value < 0)
      throw new RangeError(`${value} is not an unsigned integer`);
    this.reserve(8);
    const { buffer } = this;
    let { end } = this;
    let rest = value & (LOW_PART - 1);
    if (value >= LOW_PART) {
      for (let shift = 0; shift < 28; shift += 7) buffer[end++] = (rest >> shift) | 0x80;
      rest = (value / LOW_PART) | 0;
    }
    for (; rest >= 0x80; rest >>= 7) buffer[end++] = rest | 0x80;
    buffer[end] = rest;
    this.end = end + 1;
  }

  private ascii(value: string): boolean {
    this.reserve(value.length + 1);
    for (let index = 0; index < value.length; index++) {
      const code = value.charCodeAt(index);
      if (code >= 0x80) return false;
      this.buffer[this.end + 1 + index] = code;
    }
    this.buffer[this.end] = value.length;
    this.end += value.length + 1;
    return true;
  }

  private reserve(bytes: number): void {
    if (this.end + bytes > this.buffer.length) this.grow(bytes);
  }

  private grow(bytes: number): void {
    const room = Math.max(SMALLEST_BUFFER_BYTES, this.guessBytes, this.end * 2 + bytes + 64);
    const grown = Buffer.allocUnsafe(room);
    if (this.end > 0) grown.set(view(this.buffer, 0, this.end));
    this.buffer = grown;
    this.isLarge = room > LARGEST_KEPT_BYTES;
  }
}

/** Reads what a `Writer` wrote. Byte strings are views of the input, not copies. */
export class Reader {
  constructor(
    private readonly buffer: Buffer,
    public offset = 0,
  ) {}

  get remaining(): number {
    return this.buffer.length - this.offset;
  }

  byte(): number {
    return this.buffer[this.advance(1)] as number;
  }

  uint(): number {
    const first = this.byte();
    return first < 0x80 ? first : this.longUint(first & 0x7f);
  }

  float(): number {
    return this.buffer.readDoubleLE(this.advance(8));
  }

  raw(length: number): Buffer {
    return length === 0 ? EMPTY : view(this.buffer, this.advance(length), this.offset);
  }

  bytes(): Buffer {
    return this.raw(this.uint());
  }

  text(): string {
    const length = this.uint();
    return length === 0 ? '' : decodeText(this.buffer, this.advance(length), this.offset);
  }

  /** Like `bytes`, but reuses the previous call's view if the bytes are equal. */
  repeatedBytes(): Buffer {
    return repeatedView(this.buffer, this.advance(this.uint()), this.offset);
  }

  /** Like `text`, but looks the string up among recent ones first. */
  name(): string {
    return decodeName(this.buffer, this.advance(this.uint()), this.offset);
  }

  private longUint(lowest: number): number {
    let low = lowest;
    for (let shift = 7; shift < 28; shift += 7) {
      const byte = this.byte();
      low |= (byte & 0x7f) << shift;
      if (byte < 0x80) return low;
    }
    let high = 0;
    for (let shift = 0; shift < 28; shift += 7) {
      const byte = this.byte();
      high |= (byte & 0x7f) << shift;
      if (byte < 0x80 && high < 2 ** 25) return high * LOW_PART + low;
    }
    throw new DecodeError('an integer is over 2^53');
  }

  private shortBy(bytes: number): DecodeError {
    return new DecodeError(`${bytes} bytes are needed and ${this.remaining} are left`);
  }

  private advance(bytes: number): number {
    if (bytes > this.remaining) throw this.shortBy(bytes);
    const start = this.offset;
    this.offset += bytes;
    return start;
  }
}
