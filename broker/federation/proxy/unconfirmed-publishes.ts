import { Deque } from '../../../runtime/index.ts';
import type { Message } from '../../model/index.ts';
import type { Receipt } from '../api.ts';
import type { Flow } from '../flow/index.ts';
import type { TaskScheduler } from '../scheduler.ts';

/** A queue's publishers stop at this many unconfirmed messages or bytes, and go on at half of it. */
const WINDOW_MESSAGES = 16_384;
const WINDOW_BYTES = 8 * 1024 * 1024;
/** Past this many unconfirmed bytes on the whole broker, each queue's window shrinks to `TIGHT_BYTES`. */
const BROKER_BYTES = 64 * 1024 * 1024;
const TIGHT_BYTES = 16 * 1024;
/**
 * Hard limits, for a queue and for the broker. The window pauses a publisher only after its first message, so many
 * new connections can overshoot it. However little memory there is, neither limit is below `LEAST_HARD_LIMIT_BYTES`, which
 * covers what a client that hangs up may have left in its socket.
 */
export const LEAST_HARD_LIMIT_BYTES = 16 * 1024 * 1024;
const QUEUE_HARD_LIMIT_BYTES = 4 * WINDOW_BYTES;
const BROKER_HARD_LIMIT_BYTES = 4 * BROKER_BYTES;
/** With more of the window in use than this, the publisher may soon wait for confirms. */
const LAZY_SHARE = 1 / 8;
/** The memory that an unconfirmed message takes beyond its bytes. */
const OVERHEAD_BYTES = 256;

export interface Unconfirmed {
  readonly message: Message;
  readonly receipt: Receipt | undefined;
  readonly sinceMs: number;
  /** The message comes from a deleted queue's copy. It may have been delivered before, and must not be dropped. */
  readonly salvaged: boolean;
  /** The message may have been delivered already, for example by an earlier queue of the same name. */
  readonly sentBefore?: boolean;
}

/** The unconfirmed bytes of all of a broker's queues together. */
export interface UnconfirmedTotal {
  bytes: number;
}

/**
 * One queue's unconfirmed publishes at their origin. It gives each its id, keeps it until the home confirms it, and
 * sends it again to a new home. Its size is the window that applies back-pressure to publishers.
 */
export class UnconfirmedPublishes {
  /** Set for a queue with a hard reservation: a fixed window that doesn't shrink when other queues fill up. */
  policedBytes: number | undefined = undefined;
  private readonly unconfirmed = new Deque<Unconfirmed>();
  /** The counter of the first unconfirmed message. */
  private lowest = 0;
  /** Counters below this have been sent to some home. */
  private sentUpTo = 0;
  /** Counters that the home has refused. Their receipts are settled in order, after those of earlier counters. */
  private readonly refused = new Set<number>();
  private bytes = 0;
  private waiting: (() => void)[] = [];
  /** The flow whose home can be told when nobody waits for confirms, and what it has been told. */
  private lazyFlow: Flow | undefined = undefined;
  private isAwaited = true;

  constructor(
    /** The first half of each id. It is random, so that neither a restart nor a restored disk reuses an id. */
    readonly source: number,
    private readonly all: UnconfirmedTotal,
    private readonly scheduler: TaskScheduler,
    /** The share of the sizes above that this broker's memory allows. */
    private readonly windowShare: number,
  ) {}

  get isEmpty(): boolean {
    return this.unconfirmed.length === 0;
  }

  get isOverHardLimit(): boolean {
    const isOver = (bytes: number, limit: number): boolean =>
      bytes > Math.max(LEAST_HARD_LIMIT_BYTES, limit * this.windowShare);
    return (
      isOver(this.bytes, QUEUE_HARD_LIMIT_BYTES) ||
      (isOver(this.all.bytes, BROKER_HARD_LIMIT_BYTES) && !this.isBelow(1))
    );
  }

  /** Returns whether there is room for more. */
  add(item: Unconfirmed, flow: Flow | undefined): boolean {
    this.unconfirmed.push(item);
    this.count(item, 1);
    const ageMs = item.salvaged ? Math.floor(this.scheduler.now() - item.sinceMs) : 0;
    if (flow !== undefined) this.send(flow, this.lowest + this.unconfirmed.length - 1, item, ageMs);
    return this.isBelow(1);
  }

  whenRoom(resume: () => void): void {
    if (this.isBelow(0.5)) this.scheduler.soon(resume);
    else this.waiting.push(resume);
  }

  /** Lets the home at the end of this new flow send its confirms lazily, while only the window needs them. */
  allowLazyConfirms(flow: Flow): void {
    this.lazyFlow = flow;
    this.isAwaited = true;
  }

  /** Sends all unconfirmed messages, in order, to a home that has just accepted the proxy. */
  resend(flow: Flow): void {
    const nowMs = this.scheduler.now();
    let counter = this.lowest;
    for (const item of this.unconfirmed) this.send(flow, counter++, item, Math.floor(nowMs - item.sinceMs));
  }

  refuse(counter: number): void {
    this.refused.add(counter);
    this.confirm(0);
  }

  confirm(upTo: number): void {
    while (!this.isEmpty) {
      const refused = this.refused.size > 0 && this.refused.delete(this.lowest);
      if (!refused && this.lowest >= upTo) break;
      this.shift().receipt?.settled(!refused);
    }
    if (this.waiting.length > 0 && this.isBelow(0.5)) this.resume();
  }

  /** Removes and returns the unconfirmed messages. The caller must settle their receipts. */
  abandon(): Unconfirmed[] {
    const items: Unconfirmed[] = [];
    while (!this.isEmpty) {
      if (this.refused.delete(this.lowest)) this.shift().receipt?.settled(false);
      else if (this.lowest < this.sentUpTo) items.push({ ...this.shift(), sentBefore: true });
      else items.push(this.shift());
    }
    this.resume();
    return items;
  }

  private send(
    flow: Flow,
    counter: number,
    { message, receipt, salvaged, sentBefore }: Unconfirmed,
    ageMs: number,
  ): void {
    if (this.refused.size > 0 && this.refused.has(counter)) return;
    const again = salvaged || sentBefore === true || counter < this.sentUpTo;
    if (flow === this.lazyFlow && this.isAwaited !== (receipt !== undefined || !this.isBelow(LAZY_SHARE))) {
      this.isAwaited = !this.isAwaited;
      flow.send({ type: 'awaits', isAwaited: this.isAwaited });
    }
    flow.send({ type: 'publish', counter, ageMs, again, message });
    this.sentUpTo = Math.max(this.sentUpTo, counter + 1);
  }

  private shift(): Unconfirmed {
    const item = this.unconfirmed.shift() as Unconfirmed;
    this.lowest++;
    this.count(item, -1);
    return item;
  }

  private count(item: Unconfirmed, sign: 1 | -1): void {
    const bytes = sign * (item.message.size + OVERHEAD_BYTES);
    this.bytes += bytes;
    this.all.bytes += bytes;
  }

  private isBelow(share: number): boolean {
    const isTight = this.all.bytes >= BROKER_BYTES * this.windowShare;
    const windowBytes = this.policedBytes ?? (isTight ? TIGHT_BYTES : WINDOW_BYTES * this.windowShare);
    return this.unconfirmed.length < WINDOW_MESSAGES * share && this.bytes < windowBytes * share;
  }

  private resume(): void {
    for (const resume of this.waiting.splice(0)) this.scheduler.soon(resume);
  }
}
