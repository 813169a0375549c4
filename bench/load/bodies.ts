const PUBLISHER_AT = 6;
const HEAD_BYTES = 7;
const TAIL_BYTES = 4;
/** Bodies up to this size are compared in a loop, which is quicker than a call of `Buffer.compare`. */
const SHORT_BYTES = 160;
const WORD = 2 ** 32;

export const MIN_BODY_BYTES = 12;

/** Which publisher of a flow made this body. */
export function publisherIndexOf(buffer: Buffer, start: number): number {
  return buffer[start + PUBLISHER_AT] ?? 0;
}

function putWord(buffer: Buffer, at: number, word: number): void {
  buffer[at] = word >>> 24;
  buffer[at + 1] = word >>> 16;
  buffer[at + 2] = word >>> 8;
  buffer[at + 3] = word;
}

/**
 * Makes and checks one publisher's message bodies, so that a consumer can identify each and detect damage. A body is
 * its number (6 bytes), the publisher's index (1), a fixed pattern, and the complement of the number's low word (4).
 */
export class Bodies {
  /** A body without a number. Senders copy it, and then call `stamp`. */
  readonly template: Buffer;

  constructor(
    readonly bytes: number,
    publisherIndex = 0,
  ) {
    if (bytes < MIN_BODY_BYTES) throw new RangeError(`a body needs at least ${MIN_BODY_BYTES} bytes`);
    this.template = Buffer.alloc(bytes);
    for (let at = HEAD_BYTES; at < bytes; at++) this.template[at] = Math.imul(at, 0x9e3779b1) >>> 24;
    this.template[PUBLISHER_AT] = publisherIndex;
  }

  /** Writes the number into the copy of the template at `start`. */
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
      if (buffer.compare(template, PUBLISHER_AT, last, start + PUBLISHER_AT, start + last) !== 0)
        return Infinity;
    } else {
      for (let at = PUBLISHER_AT; at < last; at++) if (buffer[start + at] !== template[at]) return Infinity;
    }
    return buffer.readUInt16BE(start) * WORD + low;
  }
}
