const SOURCE_AT = 6;
const HEAD_BYTES = 7;
const TAIL_BYTES = 4;
/** Up to here a loop is quicker than a call into Node. */
const SHORT_BYTES = 160;
const WORD = 2 ** 32;

export const LEAST_BODY_BYTES = 12;

/** Which publisher of a flow made this body. */
export function sourceOf(buffer: Buffer, start: number): number {
  return buffer[start + SOURCE_AT] ?? 0;
}

function putWord(buffer: Buffer, at: number, word: number): void {
  buffer[at] = word >>> 24;
  buffer[at + 1] = word >>> 16;
  buffer[at + 2] = word >>> 8;
  buffer[at + 3] = word;
}

/** One publisher's bodies: a number, the publisher, a fixed pattern, and the number's complement. */
export class Bodies {
  /** A body that only needs its `stamp`. */
  readonly template: Buffer;

  constructor(
    readonly bytes: number,
    source = 0,
  ) {
    if (bytes < LEAST_BODY_BYTES) throw new RangeError(`a body needs at least ${LEAST_BODY_BYTES} bytes`);
    this.template = Buffer.alloc(bytes);
    for (let at = HEAD_BYTES; at < bytes; at++) this.template[at] = Math.imul(at, 0x9e3779b1) >>> 24;
    this.template[SOURCE_AT] = source;
  }

  /** Numbers the copy of the template that starts there. */
  stamp(buffer: Buffer, start: number, number: number): void {
    const high = Math.floor(number / WORD);
    buffer[start] = high >>> 8;
    buffer[start + 1] = high;
    putWord(buffer, start + 2, number);
    putWord(buffer, start + this.bytes - TAIL_BYTES, ~number);
  }

  of(number: number): Buffer {
    const body = Buffer.from(this.template);
    this.stamp(body, 0, number);
    return body;
  }

  /** The number of this body, or Infinity if any byte of it is wrong. */
  numberOf(buffer: Buffer, start: number, end: number): number {
    const { template, bytes } = this;
    if (end - start !== bytes) return Infinity;
    const low = buffer.readUInt32BE(start + 2);
    if (buffer.readInt32BE(end - TAIL_BYTES) !== ~low) return Infinity;
    const last = bytes - TAIL_BYTES;
    if (bytes > SHORT_BYTES) {
      if (buffer.compare(template, SOURCE_AT, last, start + SOURCE_AT, start + last) !== 0) return Infinity;
    } else {
      for (let at = SOURCE_AT; at < last; at++) if (buffer[start + at] !== template[at]) return Infinity;
    }
    return buffer.readUInt16BE(start) * WORD + low;
  }
}
