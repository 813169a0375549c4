import type { ConsumeOptions, Delivery, Queue, Sink, Subscription } from '../../federation/index.ts';
import type { LabelledSink } from '../api.ts';
import type { ConsumerHook } from '../feature.ts';
import type { Resource } from '../names.ts';
import { forClient } from './for-client.ts';

/** Stands between a protocol's sink and its queue, so that the broker can end it when its user loses the queue. */
export class ClientConsumer implements Sink, Subscription {
  exclusive = false;
  /** Set if a feature has taken the consumer over. */
  hook: ConsumerHook | undefined = undefined;
  private subscription: Subscription | undefined = undefined;
  private showsCount = false;
  private isQueueDeleted = false;

  /** The consumer keeps itself in the set `live` from its start to its end. */
  constructor(
    readonly queue: Resource,
    readonly sink: LabelledSink,
    private readonly live: Set<ClientConsumer>,
  ) {}

  async start(queue: Pick<Queue, 'consume'>, options: ConsumeOptions, showsCount: boolean): Promise<this> {
    this.showsCount = showsCount;
    this.exclusive = options.exclusive;
    this.subscription = await queue.consume(this, options);
    if (!this.isQueueDeleted) this.live.add(this);
    return this;
  }

  /** Ends the consumer for lack of permission. To the client, it looks as if the queue was deleted. */
  revoke(): void {
    void this.cancel();
    this.sink.cancelled();
  }

  credit(): number {
    return this.sink.credit();
  }

  deliver(delivery: Delivery): void {
    this.sink.deliver(forClient(delivery, this.showsCount));
  }

  cancelled(): void {
    this.isQueueDeleted = true;
    this.live.delete(this);
    this.sink.cancelled();
  }

  wake(): void {
    this.subscription?.wake();
  }

  async drain(once?: boolean): Promise<void> {
    await this.subscription?.drain(once);
  }

  async cancel(): Promise<void> {
    const { subscription } = this;
    this.subscription = undefined;
    this.live.delete(this);
    await subscription?.cancel();
  }
}
