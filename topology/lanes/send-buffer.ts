import { Deque, type Writer } from '../../runtime/index.ts';
import { LENGTH_BYTES } from '../framing.ts';

/** A lane's outgoing stream of length-prefixed frames, kept without copying until it is acknowledged. */
export class SendBuffer {
  /** Offsets in the stream: acked ≤ sent ≤ end. */
  acked = 0;
  sent = 0;
  end = 0;
  private readonly parts = new Deque<Buffer>();
  private firstPartOffset = 0;
  /** The part that holds the byte at `sent`, and the offset at which it starts. */
  private cursor = 0;
  private cursorOffset = 0;

  push(frame: Buffer): void {
    const length = Buffer.allocUnsafe(LENGTH_BYTES);
    length.writeUInt32BE(frame.length);
    this.parts.push(length);
    if (frame.length > 0) this.parts.push(frame);
    this.end += LENGTH_BYTES + frame.length;
  }

  /** Writes the next bytes that haven't been sent. */
  write(out: Writer, bytes: number): void {
    const until = this.sent + bytes;
    while (this.sent < until) {
      const part = this.parts.at(this.cursor) as Buffer;
      const from = this.sent - this.cursorOffset;
      const to = Math.min(part.length, until - this.cursorOffset);
      out.raw(to - from === part.length ? part : part.subarray(from, to));
      this.sent += to - from;
      if (to < part.length) return;
      this.cursor++;
      this.cursorOffset = this.sent;
    }
  }

  acknowledge(offset: number): void {
    this.acked = offset;
    while (this.firstPartOffset + (this.parts.at(0)?.length ?? Infinity) <= offset) {
      this.firstPartOffset += (this.parts.shift() as Buffer).length;
      this.cursor--;
    }
    // Bytes sent before a rewind may have arrived after all.
    if (this.sent < offset) this.rewind();
  }

  /** Goes back to the first byte that wasn't acknowledged. */
  rewind(): void {
    this.sent = this.acked;
    this.cursor = 0;
    this.cursorOffset = this.firstPartOffset;
  }
}
