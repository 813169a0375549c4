import { Deque, type Log, messageOf, type Timer } from '../../../runtime/index.ts';
import type { ConsumeOptions, Sink, Subscription } from '../api.ts';
import type { ConsumerOptions, Flow, Request } from '../flow/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { HeldDelivery } from './unacked.ts';

/** The most that the home sends ahead of a consumer's socket. */
const WINDOW_MESSAGES = 2048;
const WINDOW_BYTES = 2 * 1024 * 1024;
/** Deliveries that a consumer has no credit for go back after this long, so that others can have them. */
const RECALL_MS = 250;

/** What a consumer needs of its door. */
export interface ConsumerHost {
  readonly scheduler: TaskScheduler;
  readonly log: Log;
  /** The share of `WINDOW_BYTES` that this broker's memory allows. */
  readonly windowShare: number;
  /** Has `ProxyConsumer.serve` called later in this turn. */
  touch(consumer: ProxyConsumer): void;
  /** Resolves when the home has answered, or never will. */
  ask(request: Request): Promise<void>;
  forget(consumer: ProxyConsumer): void;
}

/** A consumer on its own broker: turns its sink's credit into credit at the home, whichever that is. */
export class ProxyConsumer implements Subscription {
  /** Its door is going to serve it. */
  isTouched = false;
  private state: 'new' | 'running' | 'ended' = 'new';
  /** Deliveries that came while the sink had no credit. */
  private readonly early = new Deque<HeldDelivery>();
  /** Totals since the door attached: what has left `early` or never had to wait there, and what the home may send. */
  private passedMessages = 0;
  private passedBytes = 0;
  private grantedMessages = 0;
  private grantedBytes = 0;
  private delivered = 0;
  private recallTimer: Timer | undefined;
  private recalling = false;

  constructor(
    readonly id: number,
    private readonly options: ConsumeOptions,
    readonly sink: Sink,
    private readonly host: ConsumerHost,
  ) {}

  /** As a home needs to know it. */
  describe(): ConsumerOptions {
    const { exclusive, priority, selector, timing } = this.options;
    return { consumer: this.id, exclusive, priority, selector, timing, served: this.delivered > 0 };
  }

  wake(): void {
    if (this.state === 'ended') return;
    this.state = 'running';
    this.host.touch(this);
  }

  async drain(once = false): Promise<void> {
    let before: number;
    do {
      before = this.delivered;
      this.wake();
      await this.host.ask({ type: 'drain', consumer: this.id });
      // One window may be less than the sink's credit.
    } while (!once && this.state === 'running' && this.delivered > before && this.sink.credit() > 0);
  }

  async cancel(): Promise<void> {
    if (this.state === 'ended') return;
    this.end();
    await this.host.ask({ type: 'cancel', consumer: this.id });
  }

  /** The queue is gone. */
  evict(): void {
    this.end();
    this.sink.cancelled();
  }

  private end(): void {
    this.state = 'ended';
    this.recallTimer?.cancel();
    this.giveBack();
    this.host.forget(this);
  }

  receive(delivery: HeldDelivery): void {
    if (this.early.length === 0 && this.sink.credit() > 0) this.deliver(delivery);
    else this.early.push(delivery);
    this.host.touch(this);
  }

  /** The totals start anew with each home. What waits here is from an earlier one, and counts against the first grant. */
  restart(): void {
    this.grantedMessages = 0;
    this.grantedBytes = 0;
    this.passedMessages = 0;
    this.passedBytes = 0;
    for (const { message } of this.early) {
      this.passedMessages--;
      this.passedBytes -= message.size;
    }
    this.host.touch(this);
  }

  /** Hands the sink what was waiting for it. */
  serve(): void {
    while (this.early.length > 0 && this.sink.credit() > 0) this.deliver(this.early.shift() as HeldDelivery);
    if (this.early.length > 0)
      this.recallTimer ??= this.host.scheduler.after(RECALL_MS, () => void this.recall());
  }

  grant(flow: Flow): void {
    if (this.state !== 'running') return;
    const credit = this.recalling ? 0 : Math.min(Math.max(this.sink.credit(), 0), WINDOW_MESSAGES);
    const messages = Math.max(0, this.passedMessages + credit);
    const windowBytes = Math.ceil(WINDOW_BYTES * this.host.windowShare);
    const bytes = Math.max(0, this.passedBytes + windowBytes);
    const gained = messages - this.grantedMessages;
    // A consumer without a limit of its own needn't say so after every message.
    const plenty = credit === WINDOW_MESSAGES && gained < WINDOW_MESSAGES / 4;
    if ((gained === 0 || plenty) && bytes - this.grantedBytes < windowBytes / 4) return;
    this.grantedMessages = messages;
    this.grantedBytes = bytes;
    flow.send({ type: 'credit', consumer: this.id, messages, bytes });
  }

  private deliver(delivery: HeldDelivery): void {
    this.pass(delivery);
    this.delivered++;
    try {
      this.sink.deliver(delivery);
    } catch (error) {
      // A message that ended the process would go on to end its queue's next home, and the next.
      this.host.log.error(
        { cause: messageOf(error) },
        "cancelling a consumer to which a message couldn't be delivered",
      );
      delivery.requeue();
      void this.cancel();
      this.sink.cancelled();
    }
  }

  private pass(delivery: HeldDelivery): void {
    this.passedMessages++;
    this.passedBytes += delivery.message.size;
  }

  private giveBack(): void {
    for (const delivery of this.early.drain()) {
      this.pass(delivery);
      delivery.giveBack();
    }
  }

  /** First makes sure that nothing is on its way here, which would overtake what goes back. */
  private async recall(): Promise<void> {
    if (this.early.length > 0) {
      const before = this.delivered;
      this.recalling = true;
      this.host.touch(this);
      await this.host.ask({ type: 'drain', consumer: this.id });
      this.recalling = false;
      if (this.delivered === before) this.giveBack();
    }
    this.recallTimer = undefined;
    if (this.state === 'running') this.host.touch(this);
  }
}
