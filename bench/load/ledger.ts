import { Bodies } from './bodies.ts';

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
  /** Those of them whose message had come unmarked before. During a split, the first to arrive may be a marked one. */
  readonly unflaggedTwice: number;
  /** Messages that first arrived after one that was sent later. */
  readonly reordered: number;
  /** Deliveries that aren't any message that was sent. */
  readonly corrupt: number;
  /** The longest time without a new message, between two that arrived. */
  readonly longestPauseMs: number;
}

const CONFIRMED = 1;
const DELIVERED = 2;
const REFUSED = 4;
const UNFLAGGED = 8;

/**
 * The account of one publisher's messages, each owed once, kept from what clients see and nothing that a
 * broker says of itself. It knows the bodies, so it can tell a damaged one. It needs a byte a message.
 */
export class Ledger {
  readonly bodies: Bodies;
  private states = new Uint8Array(1024);
  private readonly highestDelivered: Float64Array;
  private lastArrivalMs = Number.NaN;
  private readonly tally = {
    sent: 0,
    confirmed: 0,
    refused: 0,
    delivered: 0,
    lost: 0,
    duplicates: 0,
    unflaggedDuplicates: 0,
    unflaggedTwice: 0,
    reordered: 0,
    corrupt: 0,
    longestPauseMs: 0,
  };

  /** Messages take turns at `queues` queues, and order holds only within each. */
  constructor(bodies: Bodies | number = 100, queues = 1) {
    this.bodies = typeof bodies === 'number' ? new Bodies(bodies) : bodies;
    this.highestDelivered = new Float64Array(queues);
  }

  /** The counts as they change. */
  get counts(): LedgerReport {
    return this.tally;
  }

  /** Enters the next message, which the caller then publishes. */
  send(): { readonly number: number; readonly body: Buffer } {
    const number = this.enter(1);
    return { number, body: this.bodies.of(number) };
  }

  /** Enters the next messages, and returns the number of the first. */
  enter(count: number): number {
    const first = this.tally.sent;
    this.tally.sent += count;
    if (this.tally.sent > this.states.length) {
      const grown = new Uint8Array(this.tally.sent * 2);
      grown.set(this.states);
      this.states = grown;
    }
    return first;
  }

  /** This and `refuse` return whether it is the first answer to that message. Only the first counts. */
  confirm(number: number): boolean {
    if (!this.answer(number, CONFIRMED)) return false;
    this.tally.confirmed++;
    if (!((this.states[number] as number) & DELIVERED)) this.tally.lost++;
    return true;
  }

  refuse(number: number): boolean {
    if (!this.answer(number, REFUSED)) return false;
    this.tally.refused++;
    return true;
  }

  /** Returns whether it is the first arrival of a message. */
  deliver(body: Buffer, redelivered: boolean, nowMs: number): boolean {
    return this.arrive(this.bodies.numberOf(body, 0, body.length), redelivered, nowMs);
  }

  /** The same for a body whose number has been read. */
  arrive(number: number, redelivered: boolean, nowMs: number): boolean {
    const { tally, highestDelivered } = this;
    if (number >= tally.sent) {
      tally.corrupt++;
      return false;
    }
    const before = this.states[number] as number;
    this.states[number] = before | DELIVERED | (redelivered ? 0 : UNFLAGGED);
    if (before & DELIVERED) {
      tally.duplicates++;
      if (!redelivered) tally.unflaggedDuplicates++;
      if (!redelivered && before & UNFLAGGED) tally.unflaggedTwice++;
      return false;
    }
    tally.delivered++;
    if (before & CONFIRMED) tally.lost--;
    const queue = number % highestDelivered.length;
    if (number < (highestDelivered[queue] as number)) tally.reordered++;
    else highestDelivered[queue] = number;
    if (nowMs - this.lastArrivalMs > tally.longestPauseMs) tally.longestPauseMs = nowMs - this.lastArrivalMs;
    this.lastArrivalMs = nowMs;
    return true;
  }

  /** Forgets the pauses so far, so that the next report shows the pause of one fault. */
  resetPause(): void {
    this.tally.longestPauseMs = 0;
  }

  report(): LedgerReport {
    return { ...this.tally };
  }

  private answer(number: number, flag: number): boolean {
    const before = this.states[number] as number;
    if (number >= this.tally.sent || before & (CONFIRMED | REFUSED)) return false;
    this.states[number] = before | flag;
    return true;
  }
}
