import { Deque, type Log, messageOf, type Timer } from '../../../runtime/index.ts';
import type { ConsumeOptions, Sink, Subscription } from '../api.ts';
import type { ConsumerOptions, Flow, Request } from '../flow/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { HeldDelivery } from './unacked.ts';

/** The most that the home sends ahead of a consumer's socket. */
const WINDOW_MESSAGES = 2048;
const WINDOW_BYTES = 2 * 1024 * 1024;
/** Deliveries for which the sink has had no credit for this long go back to the queue, so other consumers get them. */
const RECALL_MS = 250;

/** What a consumer needs of its queue proxy. */
export interface ConsumerHost {
  readonly scheduler: TaskScheduler;
  readonly log: Log;
  /** The share of `WINDOW_BYTES` that this broker's memory allows. */
  readonly windowShare: number;
  /** Schedules a call of `ProxyConsumer.serve` for later in this turn. */
  touch(consumer: ProxyConsumer): void;
  /** Sends the home a request. Resolves when it has been answered or refused. */
  ask(request: Request): Promise<void>;
  forget(consumer: ProxyConsumer): void;
}

/**
 * A consumer at its client's broker. It turns its sink's credit into a window of credit at the queue's home, and
 * buffers the deliveries that arrive when the sink is full.
 */
export class ProxyConsumer implements Subscription {
  /** The proxy has scheduled a call of `serve`. */
  isTouched = false;
  private state: 'new' | 'running' | 'ended' = 'new';
  /** Deliveries that came while the sink had no credit. */
  private readonly early = new Deque<HeldDelivery>();
  /** Credit is counted in totals since the proxy attached: what has been passed on, and what the home may send. */
  private passedMessages = 0;
  private passedBytes = 0;
  private grantedMessages = 0;
  private grantedBytes = 0;
  private urgedMessages = 0;
  private urgedBytes = 0;
  private delivered = 0;
  private recallTimer: Timer | undefined;
  private recalling = false;

  constructor(
    readonly id: number,
    private readonly options: ConsumeOptions,
    readonly sink: Sink,
    private readonly host: ConsumerHost,
  ) {}

  /** The consumer's options, as they are sent to a home. */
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
      // One window may be smaller than the sink's credit, so repeat while messages keep coming.
    } while (!once && this.state === 'running' && this.delivered > before && this.sink.credit() > 0);
  }

  async cancel(): Promise<void> {
    if (this.state === 'ended') return;
    this.end();
    await this.host.ask({ type: 'cancel', consumer: this.id });
  }

  /** Ends the consumer because its queue has been deleted. */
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

  /** Resets the totals for a new home. Deliveries buffered from the old one count against the first grant. */
  restart(): void {
    this.grantedMessages = this.urgedMessages = 0;
    this.grantedBytes = this.urgedBytes = 0;
    this.passedMessages = 0;
    this.passedBytes = 0;
    for (const { message } of this.early) {
      this.passedMessages--;
      this.passedBytes -= message.size;
    }
    this.host.touch(this);
  }

  /** Gives the sink the buffered deliveries for which it has credit now. */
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
    // A consumer without a prefetch limit renews its credit in large steps, and not after every message.
    const plenty = credit === WINDOW_MESSAGES && gained < WINDOW_MESSAGES / 4;
    if ((gained === 0 || plenty) && bytes - this.grantedBytes < windowBytes / 4) return;
    this.grantedMessages = messages;
    this.grantedBytes = bytes;
    // More credit can wait while the home has used little of the last that was sent at once.
    const isLazy =
      gained > 0 && messages - this.urgedMessages < credit / 4 && bytes - this.urgedBytes < windowBytes / 4;
    if (!isLazy) [this.urgedMessages, this.urgedBytes] = [messages, bytes];
    flow.send({ type: 'credit', consumer: this.id, messages, bytes }, isLazy);
  }

  private deliver(delivery: HeldDelivery): void {
    this.pass(delivery);
    this.delivered++;
    try {
      this.sink.deliver(delivery);
    } catch (error) {
      // An exception must not end the process: the same message would then crash each next home of its queue.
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

  /**
   * Returns the buffered deliveries to the queue. It first stops and drains the home's flow, because a delivery still
   * in transit would overtake those that go back.
   */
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
