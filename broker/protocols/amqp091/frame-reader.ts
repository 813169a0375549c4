import { WireReader } from '../../codec/amqp091/index.ts';
import { ProtocolError } from './errors.ts';
import { HANDSHAKE_FRAME_BYTES } from './limits.ts';

export const FrameType = { method: 1, header: 2, body: 3, heartbeat: 8 } as const;
/** A frame starts with its type, channel and size. */
export const FRAME_HEAD_BYTES = 7;
export const FRAME_END = 0xce;

const NOTHING = Buffer.alloc(0);
/** Chunks are joined up to this size, so that a client that sends single bytes doesn't cost an object each. */
const SMALL_CHUNK_BYTES = 2048;

function u16At(buffer: Buffer, at: number): number {
  return ((buffer[at] as number) << 8) | (buffer[at + 1] as number);
}

/** Cuts a socket's chunks into 0-9-1 frames, for the server and bridges. Only a frame that spans chunks is copied. */
export class FrameReader {
  maxFrameBytes = HANDSHAKE_FRAME_BYTES;
  /** `type`, `channel` and `size` describe the current frame, once `next` has returned true. */
  type = 0;
  channel = 0;
  size = 0;
  /** How many bytes have arrived beyond the current frame. */
  buffered = 0;

  private chunk: Buffer = NOTHING;
  private readonly later: Buffer[] = [];
  /** Where the current frame's payload and the next frame start, from the start of `chunk`. */
  private payloadAt = 0;
  private nextAt = 0;
  private readonly reader = new WireReader(NOTHING);

  /** The memory that the buffered chunks take, including their parts that have been read. */
  get heldBytes(): number {
    return this.nextAt + this.buffered;
  }

  push(chunk: Buffer): void {
    this.buffered += chunk.length;
    const last = this.later.at(-1);
    if (last !== undefined && last.length + chunk.length <= SMALL_CHUNK_BYTES) {
      this.later[this.later.length - 1] = Buffer.concat([last, chunk]);
    } else this.later.push(chunk);
  }

  /** Moves to the next frame, if all of it is here. A bad size is refused without waiting for the rest. */
  next(): boolean {
    if (this.nextAt >= this.chunk.length) this.dropUsedChunks();
    if (this.buffered < FRAME_HEAD_BYTES) return false;
    const at = this.nextAt;
    if (at + FRAME_HEAD_BYTES <= this.chunk.length) this.readHead(this.chunk, at);
    else this.readHead(this.gather(at, FRAME_HEAD_BYTES), 0);
    const total = FRAME_HEAD_BYTES + this.size + 1;
    if (this.buffered < total) return false;
    const end = this.byteAt(at + total - 1);
    if (end !== FRAME_END) {
      throw new ProtocolError('FRAME_ERROR', `a frame ends with the octet ${end}, not ${FRAME_END}`);
    }
    this.payloadAt = at + FRAME_HEAD_BYTES;
    this.nextAt = at + total;
    this.buffered -= total;
    return true;
  }

  /** Returns a reader of the payload. It is reused for the next frame, but the bytes under it are never overwritten. */
  payload(): WireReader {
    const { reader, payloadAt, size } = this;
    const whole = payloadAt + size <= this.chunk.length;
    reader.buffer = whole ? this.chunk : this.gather(payloadAt, size);
    reader.offset = whole ? payloadAt : 0;
    reader.end = reader.offset + size;
    return reader;
  }

  copyPayload(target: Buffer, targetAt: number): void {
    this.copy(this.payloadAt, this.size, target, targetAt);
  }

  /** Forgets all input. */
  clear(): void {
    this.later.length = 0;
    this.chunk = NOTHING;
    this.reader.buffer = NOTHING;
    this.nextAt = 0;
    this.buffered = 0;
  }

  private readHead(buffer: Buffer, at: number): void {
    const type = buffer[at] ?? 0;
    if ((type < FrameType.method || type > FrameType.body) && type !== FrameType.heartbeat) {
      throw new ProtocolError('FRAME_ERROR', `unknown frame type ${type}`);
    }
    this.type = type;
    this.channel = u16At(buffer, at + 1);
    this.size = u16At(buffer, at + 3) * 0x1_0000 + u16At(buffer, at + 5);
    // The limit should include the frame's own 8 bytes, but some clients leave them out and RabbitMQ lets them.
    if (this.size > this.maxFrameBytes) {
      throw new ProtocolError(
        'FRAME_ERROR',
        `a frame of ${this.size} bytes is larger than frame_max (${this.maxFrameBytes})`,
      );
    }
  }

  private dropUsedChunks(): void {
    this.reader.buffer = NOTHING;
    do {
      this.nextAt -= this.chunk.length;
      this.chunk = this.later.shift() ?? NOTHING;
    } while (this.chunk !== NOTHING && this.nextAt >= this.chunk.length);
  }

  private byteAt(at: number): number {
    let { chunk } = this;
    let from = at;
    for (let index = 0; from >= chunk.length; index++) {
      from -= chunk.length;
      chunk = this.later[index] as Buffer;
    }
    return chunk[from] as number;
  }

  private gather(at: number, bytes: number): Buffer {
    const target = Buffer.allocUnsafe(bytes);
    this.copy(at, bytes, target, 0);
    return target;
  }

  private copy(at: number, bytes: number, target: Buffer, targetAt: number): void {
    let from = at;
    let copied = 0;
    let chunk: Buffer | undefined = this.chunk;
    for (let index = 0; chunk !== undefined && copied < bytes; chunk = this.later[index++]) {
      if (from < chunk.length) {
        const to = Math.min(chunk.length, from + bytes - copied);
        copied += chunk.copy(target, targetAt + copied, from, to);
      }
      from = Math.max(0, from - chunk.length);
    }
  }
}
