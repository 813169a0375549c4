import { Slices } from '../../../../runtime/index.ts';
import { toAmqp091 } from '../../../codec/convert/index.ts';
import {
  AckDeadlines,
  type ConsumerTerms,
  type ConsumerLabel,
  DIRECT_REPLY_TO,
} from '../../../core/index.ts';
import type { Delivery, Sink, Subscription } from '../../../federation/index.ts';
import { failedPrecondition, ProtocolError } from '../errors.ts';
import { encode, Method } from '../methods.ts';
import type { ChannelHost } from './host.ts';
import { rotate } from './rotate.ts';
import { type UnackedEntry, type Outcome, UnackedList } from './unacked.ts';

const UNLIMITED = Number.POSITIVE_INFINITY;

export type ChannelDelivery = UnackedEntry<ChannelConsumer>;

/** One `basic.consume`, as its queue sees it. It leaves credit and deliveries to its channel's `Consumers`. */
class ChannelConsumer implements Sink {
  /** Set from `basic.consume-ok` until the consumer ends. */
  subscription: Subscription | undefined = undefined;
  queueDeleted = false;
  unackedCount = 0;

  constructor(
    private readonly consumers: Consumers,
    readonly queue: string,
    readonly tag: string,
    readonly noAck: boolean,
  ) {}

  label(): ConsumerLabel {
    return { tag: this.tag, ackRequired: !this.noAck, ...this.consumers.label() };
  }

  credit(): number {
    return this.consumers.creditOf(this);
  }

  deliver(delivery: Delivery): void {
    this.consumers.deliver(this, delivery);
  }

  cancelled(): void {
    this.queueDeleted = true;
    if (this.subscription !== undefined) this.consumers.lose(this);
  }
}

interface ConsumeRequest extends ConsumerTerms {
  readonly queue: string;
  /** If the tag is empty, the broker makes one up. */
  readonly tag: string;
  readonly noAck: boolean;
  readonly noWait: boolean;
}

/** A channel's consumers, their prefetch limits, and the deliveries that the client hasn't acknowledged yet. */
export class Consumers {
  readonly unacked = new UnackedList<ChannelConsumer>();
  /** The consumer of direct replies, of which a channel has at most one. */
  replies: { readonly consumer: Sink; readonly address: string } | undefined = undefined;

  /** Set once the channel is to close. Clients drop any delivery from then on, so no more are sent. */
  ending = false;

  private readonly byTag = new Map<string, ChannelConsumer>();
  private readonly deadlines: AckDeadlines<ChannelDelivery>;
  private lastTag = 0;
  private prefetchEach = UNLIMITED;
  private prefetchAll = UNLIMITED;
  /** The unacknowledged deliveries that count against `prefetchAll`. Those of `basic.get` don't. */
  private consumerUnacked = 0;
  private readonly wakeForBudget = (): void => this.wakeAll();

  constructor(
    private readonly host: ChannelHost,
    private readonly channel: number,
    onTimeout: (error: ProtocolError) => void,
  ) {
    const { runtime, client, options } = host;
    this.deadlines = new AckDeadlines(runtime.clock, client, options.consumerTimeoutMs, {
      awaited: () => this.unacked.oldestFirst(),
      timedOut({ queue, consumer }, timeoutMs) {
        const { vhost, user } = client;
        const fields = { vhost, queue, user: user.name, consumer: consumer?.tag, timeoutMs };
        runtime.log.warn(fields, 'closing a channel whose consumer has not acknowledged a delivery in time');
        const detail = `delivery acknowledgement on channel ${channel} timed out. Timeout value used: ${timeoutMs} ms`;
        const hint = 'This timeout value can be configured, see consumers doc guide to learn more';
        onTimeout(failedPrecondition(`${detail}. ${hint}`));
      },
    });
  }

  async consume({ queue, noAck, noWait, tag: asked, ...options }: ConsumeRequest): Promise<void> {
    const { client, runtime, writer } = this.host;
    const tag = asked || `amq.ctag-${runtime.random.bytes(16).toString('base64url')}`;
    if (this.byTag.has(tag)) {
      throw new ProtocolError('NOT_ALLOWED', `attempt to reuse consumer tag '${tag}'`);
    }
    const consumer = new ChannelConsumer(this, queue, tag, noAck);
    consumer.subscription = await (queue === DIRECT_REPLY_TO
      ? this.consumeReplies(consumer)
      : client.consume(queue, consumer, options));
    this.byTag.set(tag, consumer);
    if (!noWait) writer.method(this.channel, encode(Method.basicConsumeOk).shortText(tag));
    if (consumer.queueDeleted) this.lose(consumer);
    else consumer.subscription.wake();
  }

  /** Delivers what the channel's earlier publishes and acks have made ready for the consumer. */
  async catchUp(tag: string): Promise<void> {
    const once = true;
    await this.byTag.get(tag)?.subscription?.drain(once);
  }

  /** Cancels a consumer. Its deliveries stay unacknowledged, and an unknown tag is no error. */
  async cancel(tag: string): Promise<void> {
    const consumer = this.byTag.get(tag);
    if (consumer !== undefined) await this.remove(consumer)?.cancel();
  }

  /** Removes a consumer whose queue was deleted, and tells the client if it understands that. */
  lose(consumer: ChannelConsumer): void {
    this.remove(consumer);
    if (!this.host.negotiated.cancelNotify) return;
    const noWait = 1;
    const cancel = encode(Method.basicCancel).shortText(consumer.tag).u8(noWait);
    this.host.writer.method(this.channel, cancel);
  }

  async get(queue: string, noAck: boolean): Promise<void> {
    const { client, writer } = this.host;
    const found = await client.get(queue);
    if (found === undefined) {
      return writer.method(this.channel, encode(Method.basicGetEmpty).shortText(''));
    }
    const { delivery, ready } = found;
    if (writer.channelsMuted) return delivery.requeue();
    const tag = ++this.lastTag;
    // The delivery is recorded as unacknowledged first, so that it is requeued if it can't be converted.
    this.hold(tag, delivery, queue, undefined);
    const message = toAmqp091(delivery.message);
    const reply = encode(Method.basicGetOk).u64(tag).u8(Number(delivery.redelivered));
    reply.shortText(message.exchange).shortText(message.routingKey).u32(ready);
    writer.method(this.channel, reply, message);
    delivery.forgetMessage?.();
    if (noAck) this.settle([this.unacked.takeOne(tag)], 'ack');
  }

  /** A count of 0 lifts the limit. Consumers that exist already follow it too, as Celery expects. */
  setPrefetch(count: number, global: boolean): void {
    // As in RabbitMQ, a limit for each consumer lifts the channel's, but not the other way round.
    this.prefetchAll = (global && count) || UNLIMITED;
    if (!global) this.prefetchEach = count || UNLIMITED;
    this.wakeAll();
  }

  label(): Pick<ConsumerLabel, 'channel' | 'prefetch'> {
    return { channel: this.channel, prefetch: this.prefetchEach === UNLIMITED ? 0 : this.prefetchEach };
  }

  creditOf(consumer: ChannelConsumer): number {
    const { host } = this;
    if (this.ending || host.ending || host.abandoned || host.writer.output.full) return 0;
    // As in RabbitMQ, a no-ack consumer uses none of the channel's limit, but waits while others have used it all.
    if (consumer.noAck) return this.consumerUnacked < this.prefetchAll ? UNLIMITED : 0;
    if (this.prefetchEach === UNLIMITED && this.prefetchAll === UNLIMITED)
      return host.unackedBudget.room(this.consumerUnacked, this.wakeForBudget);
    const own = this.prefetchEach - consumer.unackedCount;
    return Math.max(0, Math.min(own, this.prefetchAll - this.consumerUnacked));
  }

  deliver(consumer: ChannelConsumer, delivery: Delivery): void {
    const tag = ++this.lastTag;
    const message = toAmqp091(delivery.message);
    const { writer, runtime } = this.host;
    writer.deliver(this.channel, consumer.tag, tag, delivery.redelivered, message);
    if (writer.output.full && !Slices.of(runtime.clock).areShort) writer.output.makeRoom();
    if (consumer.noAck) return delivery.ack();
    delivery.forgetMessage?.();
    this.hold(tag, delivery, consumer.queue, consumer);
  }

  /** Acks, rejects or requeues deliveries that the caller has taken out of `unacked`, and frees their credit. */
  settle(entries: readonly ChannelDelivery[], outcome: Outcome): void {
    // The queues hear before any credit is freed, so that a requeued message isn't overtaken by the one behind it.
    for (const { delivery } of entries) {
      if (outcome === 'ack') delivery.ack();
      else if (outcome === 'reject') delivery.reject();
      else delivery.requeue();
    }
    const wasHeldBack = this.host.unackedBudget.forget(this.wakeForBudget);
    this.host.unackedCount -= entries.length;
    for (const { consumer } of entries) {
      if (consumer === undefined) continue;
      consumer.unackedCount--;
      this.consumerUnacked--;
    }
    this.host.unackedBudget.giveBack(entries.length);
    // A limit that the channel's consumers share may have held any of them back.
    if (this.prefetchAll !== UNLIMITED || wasHeldBack) return this.wakeAll();
    let woken: ChannelConsumer | undefined;
    for (const { consumer } of entries) {
      if (consumer !== woken) consumer?.subscription?.wake();
      woken = consumer;
    }
  }

  /** Makes a delivery unacknowledged again after its ack was rolled back. Its consumer timeout isn't restarted. */
  restore(entry: ChannelDelivery): void {
    this.unacked.add(entry);
    this.deadlines.stamp(entry.queue);
  }

  requeueAll(): void {
    this.settle(this.unacked.takeUpTo(0), 'requeue');
  }

  wakeAll(): void {
    // The first consumer moves to the back only if it had its chance: another channel may have filled the output.
    const hadRoom = !this.host.writer.output.full;
    for (const consumer of this.byTag.values()) consumer.subscription?.wake();
    if (hadRoom) rotate(this.byTag);
  }

  /** Cancels the consumers before requeuing, so that nothing comes straight back. Resolves once the homes know. */
  async close(): Promise<void> {
    const cancels = Array.from(this.byTag.keys(), (tag) => this.cancel(tag));
    this.requeueAll();
    this.deadlines.stop();
    await Promise.all(cancels);
  }

  private async consumeReplies(consumer: ChannelConsumer): Promise<Subscription> {
    if (!consumer.noAck) throw failedPrecondition('reply consumer cannot acknowledge');
    if (this.replies) throw failedPrecondition('reply consumer already set');
    const subscription = await this.host.client.consumeReplies(consumer);
    this.replies = { consumer, address: subscription.address };
    return subscription;
  }

  private hold(tag: number, delivery: Delivery, queue: string, consumer: ChannelConsumer | undefined): void {
    this.unacked.add({ tag, delivery, consumer, queue, sinceTick: this.deadlines.stamp(queue) });
    this.host.unackedCount++;
    this.host.unackedBudget.take();
    if (consumer === undefined) return;
    consumer.unackedCount++;
    this.consumerUnacked++;
  }

  private remove(consumer: ChannelConsumer): Subscription | undefined {
    const { subscription } = consumer;
    consumer.subscription = undefined;
    this.byTag.delete(consumer.tag);
    if (this.replies?.consumer === consumer) this.replies = undefined;
    return subscription;
  }
}
