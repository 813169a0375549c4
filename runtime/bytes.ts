/** Bytes that don't hold what their reader expects. */
export class DecodeError extends Error {
  override readonly name = 'DecodeError';
}

const EMPTY = Buffer.alloc(0);
const SMALLEST_BUFFER_BYTES = 256;
/** Up to this length, a loop beats the call into Node's UTF-8 encoder. */
const SHORT_TEXT = 32;

/** Appends to a buffer that grows as needed. */
export class Writer {
  private buffer: Buffer = EMPTY;
  private end = 0;

  get length(): number {
    return this.end;
  }

  /** Hands over what was written and starts anew. Later writes go to the rest of the same allocation. */
  take(): Buffer {
    const written = this.buffer.subarray(0, this.end);
    this.buffer = this.buffer.subarray(this.end);
    this.end = 0;
    return written;
  }

  byte(value: number): void {
    this.reserve(1);
    this.buffer[this.end++] = value;
  }

  /** A whole number below 2^53, in seven bits a byte, lowest first. */
  uint(value: number): void {
    if (!Number.isSafeInteger(value) || value < 0)
      throw new RangeError(`${value} is not an unsigned integer`);
    this.reserve(8);
    let rest = value;
    while (rest >= 0x80) {
      this.buffer[this.end++] = (rest & 0x7f) | 0x80;
      rest = Math.floor(rest / 0x80);
    }
    this.buffer[this.end++] = rest;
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
    const length = Buffer.byteLength(value);
    this.uint(length);
    this.reserve(length);
    this.end += this.buffer.write(value, this.end);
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
    if (this.end + bytes <= this.buffer.length) return;
    const grown = Buffer.allocUnsafe(Math.max(SMALLEST_BUFFER_BYTES, this.end * 2 + bytes + 64));
    this.buffer.copy(grown, 0, 0, this.end);
    this.buffer = grown;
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
    let value = 0;
    for (let scale = 1; scale < 2 ** 56; scale *= 0x80) {
      const byte = this.byte();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80 && value <= Number.MAX_SAFE_INTEGER) return value;
    }
    throw new DecodeError('an integer is over 2^53');
  }

  float(): number {
    return this.buffer.readDoubleLE(this.advance(8));
  }

  raw(length: number): Buffer {
    return length === 0 ? EMPTY : this.buffer.subarray(this.advance(length), this.offset);
  }

  bytes(): Buffer {
    return this.raw(this.uint());
  }

  text(): string {
    const length = this.uint();
    return length === 0 ? '' : this.buffer.toString('utf8', this.advance(length), this.offset);
  }

  private advance(bytes: number): number {
    if (bytes > this.remaining)
      throw new DecodeError(`${bytes} bytes are needed and ${this.remaining} are left`);
    const start = this.offset;
    this.offset += bytes;
    return start;
  }
}
