/** Cuts a 1.0 client's bytes into frames, and passes only those whose size, encoding and field types are valid. */
import { Deque, view } from '../../../runtime/index.ts';
import { Code, codeOf, UNKNOWN_CODE, type Value, ValueReader } from '../../codec/amqp10/index.ts';
import { framingError } from './errors.ts';
import { checkShape } from './shapes.ts';

/** The size of a frame's header, and also of the protocol header. */
export const HEADER_BYTES = 8;
export const FrameType = { amqp: 0, sasl: 1 } as const;

const EMPTY = Buffer.alloc(0);

export class Frame {
  constructor(
    readonly channel: number,
    /** The performative's code, or `UNKNOWN_CODE` for a heartbeat. */
    readonly code: number,
    readonly fields: readonly Value[],
    readonly payload: Buffer,
  ) {}

  uint(index: number): number | undefined {
    const field = this.fields[index];
    return field?.type === 'uint' ? field.value : undefined;
  }

  flag(index: number): boolean {
    return this.fields[index]?.value === true;
  }

  /** The code of a described field, if it is there. */
  kind(index: number): number | undefined {
    const field = this.fields[index];
    return field?.type === 'described' ? codeOf(field.descriptor) : undefined;
  }
}

export class Amqp10FrameReader {
  private readonly chunks = new Deque<Buffer>();
  /** How much of the first chunk is used up. */
  private offset = 0;
  private buffered = 0;
  /** `size`, `bodyStart` and `channel` come from the header of the frame whose body is awaited. */
  private size: number | undefined = undefined;
  private bodyStart = 0;
  private channel = 0;

  /** The memory that the buffered chunks take, including their parts that have been read. */
  get heldBytes(): number {
    return this.offset + this.buffered;
  }

  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.buffered += chunk.length;
  }

  protocolHeader(): Buffer | undefined {
    return this.take(HEADER_BYTES);
  }

  /** Returns the next frame if all of it has arrived. Throws an `AmqpError` or a `DecodeError`. */
  frame(type: number, maxBytes: number): Frame | undefined {
    if (this.size === undefined && !this.readHeader(type, maxBytes)) return undefined;
    const rest = this.take((this.size as number) - HEADER_BYTES);
    if (rest === undefined) return undefined;
    this.size = undefined;
    return readFrame(type, this.channel, new ValueReader(rest, this.bodyStart - HEADER_BYTES));
  }

  /** Reads a frame's header, without a copy unless it spans chunks. Returns false if it hasn't fully arrived. */
  private readHeader(type: number, maxBytes: number): boolean {
    if (this.buffered < HEADER_BYTES) return false;
    const chunk = this.chunks.at(0) as Buffer;
    const isInPlace = chunk.length - this.offset > HEADER_BYTES;
    const at = isInPlace ? this.offset : 0;
    const header = isInPlace ? chunk : (this.take(HEADER_BYTES) as Buffer);
    if (isInPlace) {
      this.offset += HEADER_BYTES;
      this.buffered -= HEADER_BYTES;
    }
    const size = header.readUInt32BE(at);
    const bodyStart = header.readUInt8(at + 4) * 4;
    if (size > maxBytes) throw framingError(`a frame of ${size} bytes is over the limit of ${maxBytes}`);
    if (bodyStart < HEADER_BYTES || bodyStart > size) {
      throw framingError(`a frame of ${size} bytes can't have its body at offset ${bodyStart}`);
    }
    if (header[at + 5] !== type)
      throw framingError(`a frame has the type ${header[at + 5]} where ${type} is due`);
    this.size = size;
    this.bodyStart = bodyStart;
    this.channel = header.readUInt16BE(at + 6);
    return true;
  }

  /** Consumes some bytes. The result is a view if they came in one chunk, and otherwise a copy. */
  private take(bytes: number): Buffer | undefined {
    if (bytes > this.buffered) return undefined;
    this.buffered -= bytes;
    const first = this.takeFromChunk(bytes);
    if (first.length === bytes) return first;
    const joined = Buffer.allocUnsafe(bytes);
    for (let filled = first.copy(joined); filled < bytes; ) {
      filled += this.takeFromChunk(bytes - filled).copy(joined, filled);
    }
    return joined;
  }

  private takeFromChunk(atMost: number): Buffer {
    const chunk = this.chunks.at(0) ?? EMPTY;
    const part = view(chunk, this.offset, Math.min(this.offset + atMost, chunk.length));
    this.offset += part.length;
    if (this.offset === chunk.length) {
      this.chunks.shift();
      this.offset = 0;
    }
    return part;
  }
}

function readFrame(type: number, channel: number, input: ValueReader): Frame {
  if (input.remaining === 0) return new Frame(channel, UNKNOWN_CODE, [], EMPTY);
  const code = input.descriptor();
  const known =
    type === FrameType.sasl
      ? code === Code.saslInit || code === Code.saslResponse
      : code >= Code.open && code <= Code.close;
  if (!known) throw framingError('a frame has an unknown performative');
  const fields = input.list();
  checkShape(code, fields);
  if (input.remaining === 0) return new Frame(channel, code, fields, EMPTY);
  if (code !== Code.transfer) throw framingError('a frame other than a transfer has a payload');
  return new Frame(channel, code, fields, view(input.buffer, input.offset, input.end));
}
