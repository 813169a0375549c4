import { DecodeError, Deque } from '../../runtime/index.ts';

const SMALLEST_BYTES = 4 * 1024;
/** A paced link has a larger minimum: with less, receipts would take more bandwidth than admission allows for. */
const SMALLEST_PACED_BYTES = 16 * 1024;
const LARGEST_BYTES = 2 * 1024 * 1024;
/** With yamux's header and Noise's tag, this fits one Noise message. */
export const LARGEST_WRITE_BYTES = 65_000;

interface Mark {
  readonly sentBytes: number;
  readonly inFlightBytes: number;
  readonly atMs: number;
}

/**
 * Limits the bytes in flight on a link to what it carries in a short time. A backlog then waits in the link's
 * scheduler, where urgent frames can pass it, and not in socket buffers, where they can't. The link puts a mark into
 * its stream four times a window, and the peer answers each with a receipt.
 */
export class LinkWindow {
  bytes = 2 * SMALLEST_BYTES;
  private smallestBytes = SMALLEST_BYTES;
  private sentBytes = 0;
  private markedBytes = 0;
  private receivedBytes = 0;
  private readonly marks = new Deque<Mark>();

  get inFlightBytes(): number {
    return this.sentBytes - this.receivedBytes;
  }

  /** The peer can read a write only when all of it is there, so a slow link needs small ones. */
  get writeBytes(): number {
    return Math.min(Math.floor(this.bytes / 4), LARGEST_WRITE_BYTES);
  }

  setPaced(isPaced: boolean): void {
    this.smallestBytes = isPaced ? SMALLEST_PACED_BYTES : SMALLEST_BYTES;
    this.bytes = Math.max(this.bytes, this.smallestBytes);
  }

  /** Counts a write, and returns whether a mark must follow it. */
  sent(bytes: number, nowMs: number): boolean {
    this.sentBytes += bytes;
    if (this.sentBytes - this.markedBytes < this.bytes / 4) return false;
    this.markedBytes = this.sentBytes;
    this.marks.push({ sentBytes: this.sentBytes, inFlightBytes: this.inFlightBytes, atMs: nowMs });
    return true;
  }

  /** Moves the window towards the size at which a receipt takes `targetMs`. */
  onReceipt(nowMs: number, targetMs: number): void {
    const mark = this.marks.shift();
    if (mark === undefined) throw new DecodeError('a receipt came without a mark');
    this.receivedBytes = mark.sentBytes;
    const gain = Math.min(targetMs / (nowMs - mark.atMs), 3);
    const fitting = mark.inFlightBytes * gain;
    if (gain >= 1) this.bytes = Math.min(Math.max(this.bytes, fitting), LARGEST_BYTES);
    else if (mark.inFlightBytes >= this.bytes / 2)
      this.bytes = Math.max(Math.min(this.bytes, fitting), this.bytes / 2, this.smallestBytes);
    // Bytes sent under a larger window may not have been marked, and would never be receipted.
    if (this.marks.length === 0 && this.inFlightBytes >= this.bytes) {
      this.receivedBytes = this.markedBytes = this.sentBytes;
    }
  }
}
