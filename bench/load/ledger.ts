import { Bodies } from './bodies.ts';

/** What a ledger counts. */
export const ZERO_COUNTS = {
  sent: 0,
  confirmed: 0,
  /** Publishes that the broker answered with a nack. */
  refused: 0,
  /** Messages that arrived at least once. */
  delivered: 0,
  /** Confirmed messages that haven't arrived. */
  lost: 0,
  /** Deliveries of a message that had arrived before. */
  duplicates: 0,
  /** Those of the duplicates that weren't marked as redelivered. */
  unflaggedDuplicates: 0,
  /**
   * Those of the unflagged duplicates whose message had also arrived unflagged before. Only these break the guarantee:
   * during a split, the flagged delivery may be the first to arrive.
   */
  unflaggedTwice: 0,
  /** Messages that first arrived after one that was sent later. */
  reordered: 0,
  /** Deliveries that aren't any message that was sent. */
  corrupt: 0,
};

export interface LedgerReport extends Readonly<typeof ZERO_COUNTS> {
  /** The longest time without a new message, between two that arrived. */
  readonly longestPauseMs: number;
}

/** The flags in a message's state. */
const CONFIRMED = 1;
const DELIVERED = 2;
const REFUSED = 4;
const UNFLAGGED = 8;

/**
 * Accounts for one publisher's messages, each of which should be delivered once. It trusts only what clients see, and
 * nothing that a broker reports. It checks the bodies for damage, and needs one byte a message.
 */
export class Ledger {
  readonly bodies: Bodies;
  private states = new Uint8Array(1024);
  private readonly highestDelivered: Float64Array;
  private lastArrivalMs = Number.NaN;
  private readonly tally = { ...ZERO_COUNTS, longestPauseMs: 0 };

  /**
   * A number for `bodies` is their size. Messages go round-robin to `queues` queues, and are ordered only within each.
   */
  constructor(bodies: Bodies | number = 100, queues = 1) {
    this.bodies = typeof bodies === 'number' ? new Bodies(bodies) : bodies;
    this.highestDelivered = new Float64Array(queues);
  }

  /** The live counts, without the copy that `report` makes. */
  get counts(): LedgerReport {
    return this.tally;
  }

  /** Records the next message as sent, and returns it for the caller to publish. */
  send(): { readonly number: number; readonly body: Buffer } {
    const number = this.enter(1);
    return { number, body: this.bodies.of(number) };
  }

  /** Records `count` messages as sent, and returns the number of the first. */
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

  /** Like `deliver`, for a body whose number the caller has read. */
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
