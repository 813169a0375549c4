import { Deque } from '../../../runtime/index.ts';
import type { IdSet } from '../../model/index.ts';
import type { Flow } from '../flow/flow.ts';
import type { Taken } from './backlog.ts';

/** Where deliveries to one broker go. */
export interface Outlet {
  readonly flow: Flow;
  /** The ids that its consumers have, or that are on their way to them. */
  readonly inHand: IdSet;
}

/** A consumer as the home sees it. */
export class Tap {
  closed = false;
  /** It is waiting for its turn, or for its link to clear. */
  inLine = false;
  private sentMessages = 0;
  private sentBytes = 0;
  private grantedMessages = 0;
  private grantedBytes = 0;

  constructor(
    readonly outlet: Outlet,
    readonly consumer: number,
    readonly exclusive: boolean,
    readonly priority: number,
  ) {}

  get hasCredit(): boolean {
    return !this.closed && this.sentMessages < this.grantedMessages && this.sentBytes < this.grantedBytes;
  }

  grant(messages: number, bytes: number): void {
    this.grantedMessages = messages;
    this.grantedBytes = bytes;
  }

  deliver({ source, counter, redelivered, returns, message }: Taken): void {
    this.sentMessages++;
    this.sentBytes += message.size;
    this.outlet.inHand.add(source, counter);
    this.outlet.flow.send({
      type: 'deliver',
      consumer: this.consumer,
      source,
      counter,
      redelivered,
      returns,
      message,
    });
  }
}

interface Line {
  readonly priority: number;
  readonly taps: Deque<Tap>;
}

/** A queue's consumers, and whose turn it is: the highest priority that has credit, and within that in rotation. */
export class Taps {
  private readonly all = new Set<Tap>();
  /** Those with credit, the highest priority first. */
  private lines: Line[] = [];

  constructor(private readonly wake: () => void) {}

  get size(): number {
    return this.all.size;
  }

  admits(exclusive: boolean): boolean {
    const first: Tap | undefined = this.all.values().next().value;
    return first === undefined || !(exclusive || first.exclusive);
  }

  add(tap: Tap): void {
    this.all.add(tap);
  }

  remove(tap: Tap): void {
    tap.closed = true;
    this.all.delete(tap);
    if (!tap.inLine) return;
    // Now and not at its turn, which never comes on an empty queue.
    const line = this.lineOf(tap);
    for (const other of line.drain()) if (other !== tap) line.push(other);
    this.lines = this.lines.filter(({ taps }) => taps.length > 0);
  }

  /** Its credit changed. */
  lineUp(tap: Tap): void {
    if (tap.inLine || !tap.hasCredit) return;
    tap.inLine = true;
    this.lineOf(tap).push(tap);
  }

  /** The one whose turn it is. It keeps its turn until it is `served`. */
  next(): Tap | undefined {
    for (const { taps } of this.lines) {
      for (let tap = taps.at(0); tap !== undefined; tap = taps.at(0)) {
        if (tap.hasCredit && !tap.outlet.flow.congested) return tap;
        taps.shift();
        if (tap.hasCredit) this.awaitLink(tap);
        else tap.inLine = false;
      }
    }
    return undefined;
  }

  served(tap: Tap): void {
    if (this.all.size === 1) return;
    const line = this.lineOf(tap);
    line.push(line.shift() as Tap);
  }

  private awaitLink(tap: Tap): void {
    tap.outlet.flow.whenClear(() => {
      tap.inLine = false;
      this.lineUp(tap);
      this.wake();
    });
  }

  private lineOf({ priority }: Tap): Deque<Tap> {
    for (const line of this.lines) if (line.priority === priority) return line.taps;
    const taps = new Deque<Tap>();
    this.lines = [...this.lines, { priority, taps }].sort((a, b) => b.priority - a.priority);
    return taps;
  }
}
