import type { Socket } from 'node:net';
import { view } from '../../../runtime/index.ts';
import { EXTRA_OUTPUT_BYTES, OUTPUT_BYTES, UNREAD_REPLY_BYTES } from './limits.ts';

const NOTHING = Buffer.alloc(0);
/** Most batches are small, so each starts in a small buffer. It continues in large blocks shared by all sockets. */
const FIRST_BLOCK_BYTES = 1024;
const BLOCK_BYTES = 64 * 1024;
const MAX_SPARE_BLOCKS = 32;
const spareBlocks: Buffer[] = [];
/** From this size on it is cheaper to hand a buffer to the socket than to copy it. */
const BY_REFERENCE_BYTES = 4096;

interface WriterOwner {
  /** Asks for a `flush` at the end of this turn. */
  scheduleTurn(): void;
  /** Called when the writer was full or overflowing, and has room again. */
  drained(): void;
}

/** Batches a connection's output, and writes it at the end of the turn. While idle, it holds no buffer. */
export class SocketWriter {
  /** Whoever calls `reserve` writes into `block` from `at`, and moves `at` past what it wrote. */
  block: Buffer = NOTHING;
  at = 0;
  /** Counts up with every write to the socket. */
  writes = 0;

  /** The offset in `block` of the bytes that aren't in `parts` yet. */
  private from = 0;
  private parts: Buffer[] = [];
  private partBytes = 0;
  private borrowed: Buffer[] = [];
  private writingBytes = 0;
  /** The part of `writingBytes` that the socket is known to have passed on. */
  private goneBytes = 0;
  private replyBytes = 0;
  private ended = false;

  constructor(
    private readonly socket: Socket,
    private readonly owner: WriterOwner,
  ) {}

  get full(): boolean {
    return this.writingBytes - this.goneBytes + this.partBytes + this.at - this.from >= OUTPUT_BYTES;
  }

  /** Whether the client has left too many replies unread. Deliveries don't count, since they stop at `full`. */
  get overflowing(): boolean {
    return this.replyBytes >= UNREAD_REPLY_BYTES;
  }

  countReply(bytes: number): void {
    this.replyBytes += bytes;
  }

  /** Makes room for up to 64 KiB in one piece. */
  reserve(bytes: number): void {
    if (this.at + bytes > this.block.length) this.nextBlock(bytes);
  }

  private nextBlock(bytes: number): void {
    const first = this.block === NOTHING;
    this.cut();
    if (first) this.owner.scheduleTurn();
    if (first && bytes <= FIRST_BLOCK_BYTES) this.block = Buffer.allocUnsafe(FIRST_BLOCK_BYTES);
    else {
      this.block = spareBlocks.pop() ?? Buffer.allocUnsafeSlow(BLOCK_BYTES);
      this.borrowed.push(this.block);
    }
    this.from = 0;
    this.at = 0;
  }

  /** Queues some bytes. The caller must not change them afterwards, as a large buffer isn't copied. */
  append(bytes: Buffer): void {
    if (bytes.length >= BY_REFERENCE_BYTES) {
      this.cut();
      this.parts.push(bytes);
      this.partBytes += bytes.length;
    } else {
      this.reserve(bytes.length);
      this.block.set(bytes, this.at);
      this.at += bytes.length;
    }
  }

  /** While a write is under way the next batch keeps growing, so a stalled socket holds few buffers. */
  flush(): void {
    if (this.writingBytes === 0) this.write();
  }

  /** Writes a full batch before the end of the turn, if the socket has taken all of the earlier ones. */
  makeRoom(): void {
    if (this.writingBytes > this.goneBytes || this.goneBytes >= EXTRA_OUTPUT_BYTES) return;
    this.write();
    if (this.socket.writable && this.socket.writableLength === 0) this.goneBytes = this.writingBytes;
  }

  /** Writes what is left, before the connection closes the socket. Whatever comes later is dropped. */
  end(): void {
    if (this.ended) return;
    this.write();
    this.ended = true;
  }

  private cut(): void {
    if (this.at === this.from) return;
    this.parts.push(view(this.block, this.from, this.at));
    this.partBytes += this.at - this.from;
    this.from = this.at;
  }

  private write(): void {
    this.cut();
    const { socket, parts, partBytes, borrowed, replyBytes } = this;
    const last = parts.pop();
    if (last === undefined) return;
    this.parts = [];
    this.borrowed = [];
    this.block = NOTHING;
    this.partBytes = this.from = this.at = 0;
    this.writingBytes += partBytes;
    this.writes++;
    const written = (): void => this.written(partBytes, replyBytes, borrowed);
    if (this.ended || !socket.writable) return queueMicrotask(written);
    if (parts.length > 0) socket.cork();
    for (const part of parts) socket.write(part);
    socket.write(last, written);
    if (parts.length > 0) socket.uncork();
  }

  private written(bytes: number, replyBytes: number, borrowed: Buffer[]): void {
    const { full, overflowing } = this;
    this.writingBytes -= bytes;
    this.goneBytes = Math.max(0, this.goneBytes - bytes);
    this.replyBytes = Math.max(0, this.replyBytes - replyBytes);
    for (const block of borrowed) if (spareBlocks.length < MAX_SPARE_BLOCKS) spareBlocks.push(block);
    if (this.block !== NOTHING) this.owner.scheduleTurn();
    if (full !== this.full || overflowing !== this.overflowing) this.owner.drained();
  }
}
