export interface LedgerReport {
  readonly sent: number;
  readonly confirmed: number;
  /** Publishes that the broker answered with a nack. */
  readonly refused: number;
  /** Messages that arrived at least once. */
  readonly delivered: number;
  /** Confirmed messages that haven't arrived. */
  readonly lost: number;
  /** Deliveries of a message that had arrived before. */
  readonly duplicates: number;
  /** Those of the duplicates that weren't marked as redelivered. */
  readonly unflaggedDuplicates: number;
  /** Messages that first arrived after one that was sent later. */
  readonly reordered: number;
  /** Deliveries that aren't any message that was sent. */
  readonly corrupt: number;
  /** The longest time without a new message, between two that arrived. */
  readonly longestPauseMs: number;
}

const CONFIRMED = 1;
const DELIVERED = 2;
const NUMBER_BYTES = 6;

/**
 * The account of one publisher's messages to one queue, kept from what clients see and nothing that a
 * broker says of itself. It makes the bodies, so it can tell a damaged one. It needs a byte a message.
 */
export class Ledger {
  private states = new Uint8Array(1024);
  private highestDelivered = -1;
  private lastArrivalMs: number | undefined;
  private readonly counts = {
    sent: 0,
    confirmed: 0,
    refused: 0,
    delivered: 0,
    lost: 0,
    duplicates: 0,
    unflaggedDuplicates: 0,
    reordered: 0,
    corrupt: 0,
    longestPauseMs: 0,
  };

  constructor(private readonly bodyBytes = 100) {
    if (bodyBytes < NUMBER_BYTES) throw new RangeError(`a body needs at least ${NUMBER_BYTES} bytes`);
  }

  /** Enters the next message, which the caller then publishes. */
  send(): { readonly number: number; readonly body: Buffer } {
    const number = this.counts.sent++;
    if (number === this.states.length) {
      const grown = new Uint8Array(number * 2);
      grown.set(this.states);
      this.states = grown;
    }
    return { number, body: this.bodyOf(number) };
  }

  confirm(number: number): void {
    const before = this.mark(number, CONFIRMED);
    if (before & CONFIRMED) return;
    this.counts.confirmed++;
    if (!(before & DELIVERED)) this.counts.lost++;
  }

  refuse(): void {
    this.counts.refused++;
  }

  /** Returns whether it is the first arrival of a message. */
  deliver(body: Buffer, redelivered: boolean, nowMs: number): boolean {
    const { counts } = this;
    const number = body.length === this.bodyBytes ? body.readUIntBE(0, NUMBER_BYTES) : Infinity;
    if (number >= counts.sent || !body.equals(this.bodyOf(number))) {
      counts.corrupt++;
      return false;
    }
    const before = this.mark(number, DELIVERED);
    if (before & DELIVERED) {
      counts.duplicates++;
      if (!redelivered) counts.unflaggedDuplicates++;
      return false;
    }
    counts.delivered++;
    if (before & CONFIRMED) counts.lost--;
    if (number < this.highestDelivered) counts.reordered++;
    else this.highestDelivered = number;
    counts.longestPauseMs = Math.max(counts.longestPauseMs, nowMs - (this.lastArrivalMs ?? nowMs));
    this.lastArrivalMs = nowMs;
    return true;
  }

  /** Forgets the pauses so far, so that the next report shows the pause of one fault. */
  resetPause(): void {
    this.counts.longestPauseMs = 0;
  }

  report(): LedgerReport {
    return { ...this.counts };
  }

  private bodyOf(number: number): Buffer {
    const body = Buffer.allocUnsafe(this.bodyBytes).fill(number % 251);
    body.writeUIntBE(number, 0, NUMBER_BYTES);
    return body;
  }

  /** Returns the state before. */
  private mark(number: number, flag: number): number {
    const before = this.states[number] as number;
    this.states[number] = before | flag;
    return before;
  }
}
