import { Deque } from '../../../runtime/index.ts';
import type { IdSet, Message } from '../../model/index.ts';
import type { Flow } from '../flow/flow.ts';
import type { ConsumerOptions } from '../flow/ops.ts';
import type { Taken } from './backlog.ts';
import type { Sieve } from './indexes.ts';

/** Where deliveries to one broker go. */
export interface DeliveryTarget {
  /** Called after the queue has settled messages. */
  confirmSettled(): void;
  readonly flow: Flow;
  /** The ids that its consumers have, or that are on their way to them. */
  readonly inHand: IdSet;
}

/** A consumer as the home sees it. */
export class Subscriber {
  /** False once it is cancelled, and while another is the queue's single active consumer. */
  isOpen = true;
  /** It is waiting for its turn, or for its link to clear. */
  inLine = false;
  sieve: Sieve | undefined;
  private sentMessages = 0;
  private sentBytes = 0;
  private grantedMessages = 0;
  private grantedBytes = 0;

  constructor(
    readonly outlet: DeliveryTarget,
    readonly options: ConsumerOptions,
  ) {}

  protected get hasCredit(): boolean {
    return this.sentMessages < this.grantedMessages && this.sentBytes < this.grantedBytes;
  }

  protected get hasRoom(): boolean {
    return this.hasCredit;
  }

  /** It has room, and hasn't turned down all that is ready. */
  get isHungry(): boolean {
    return this.hasRoom && this.isOpen && this.sieve?.untested.size !== 0;
  }

  grant(messages: number, bytes: number): void {
    this.grantedMessages = messages;
    this.grantedBytes = bytes;
  }

  deliver({ source, counter, redelivered, returns, message }: Taken): void {
    const { consumer } = this.options;
    this.count(message);
    this.outlet.inHand.add(source, counter);
    this.outlet.flow.send({ type: 'deliver', consumer, source, counter, redelivered, returns, message });
  }

  /** It is cancelled, and gives back what it holds. */
  close(): void {}

  protected count(message: Message): void {
    this.sentMessages++;
    this.sentBytes += message.size;
  }
}

interface Line {
  readonly priority: number;
  readonly taps: Deque<Subscriber>;
}

/** A queue's consumers, and whose turn it is: the highest priority that has credit, and within that in rotation. */
export class Subscribers {
  /** The oldest first. */
  private all = new Set<Subscriber>();
  /** The hungry ones, the highest priority first. */
  private lines: Line[] = [];

  constructor(
    private readonly singleActive: boolean,
    private readonly wake: () => void,
  ) {}

  get size(): number {
    return this.all.size;
  }

  admits(exclusive: boolean): boolean {
    if (exclusive && this.singleActive) return false;
    const first = this.first();
    return first === undefined || !(exclusive || first.options.exclusive);
  }

  /** The single active consumer of the last home stays that, whichever broker attaches first. */
  add(tap: Subscriber): void {
    if (this.singleActive && tap.options.served) this.all = new Set([tap, ...this.all]);
    else this.all.add(tap);
    if (this.singleActive) this.activateFirst();
  }

  remove(tap: Subscriber): void {
    tap.isOpen = false;
    this.all.delete(tap);
    if (this.singleActive) this.activateFirst();
    if (!tap.inLine) return;
    // Now and not at its turn, which never comes on an empty queue.
    const line = this.lineOf(tap);
    for (const other of line.drain()) if (other !== tap) line.push(other);
    this.lines = this.lines.filter(({ taps }) => taps.length > 0);
  }

  /** It may have become hungry. */
  lineUp(tap: Subscriber): void {
    if (tap.inLine || !tap.isHungry) return;
    tap.inLine = true;
    this.lineOf(tap).push(tap);
    this.wake();
  }

  /** The one whose turn it is. It keeps its turn until it is `served`. */
  next(): Subscriber | undefined {
    for (const { taps } of this.lines) {
      for (let tap = taps.at(0); tap !== undefined; tap = taps.at(0)) {
        if (tap.isHungry && !tap.outlet.flow.congested) return tap;
        taps.shift();
        if (tap.isHungry) this.awaitLink(tap);
        else tap.inLine = false;
      }
    }
    return undefined;
  }

  served(tap: Subscriber): void {
    if (this.all.size === 1) return;
    const line = this.lineOf(tap);
    line.push(line.shift() as Subscriber);
  }

  private first(): Subscriber | undefined {
    return this.all.values().next().value;
  }

  private activateFirst(): void {
    const first = this.first();
    for (const tap of this.all) tap.isOpen = tap === first;
    if (first !== undefined) this.lineUp(first);
  }

  private awaitLink(tap: Subscriber): void {
    tap.outlet.flow.whenClear(() => {
      tap.inLine = false;
      this.lineUp(tap);
    });
  }

  private lineOf({ options: { priority } }: Subscriber): Deque<Subscriber> {
    for (const line of this.lines) if (line.priority === priority) return line.taps;
    const taps = new Deque<Subscriber>();
    this.lines = [...this.lines, { priority, taps }].sort((a, b) => b.priority - a.priority);
    return taps;
  }
}
