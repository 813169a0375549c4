import { encode, Method } from '../../../../broker/protocols/amqp091/index.ts';
import { encodeTable, type Table, type WireWriter } from '../../../../broker/codec/amqp091/index.ts';
import type { RemoteChannel } from './channel.ts';

/** Held acknowledgements are sent once no message has come for this long. */
const HOLD_MS = 100;
const NO_WAIT = 1;

interface ConsumerOptions {
  readonly queue: string;
  readonly arguments: Table;
  readonly firstPrefetch: number;
  readonly window: number;
  /** Whether `basic.qos` changes the prefetch of a consumer that has begun, as oigy's does and RabbitMQ's doesn't. */
  readonly isPrefetchLive: boolean;
}

/**
 * A consumer whose prefetch doubles as messages are settled, up to the window; ../assembler.ts explains why.
 *
 * If the broker can't change a running consumer's prefetch, the consumer is replaced by a new one. A delivery on its
 * way to the old one would be requeued out of order. So acknowledgements are held until the old one has its whole
 * prefetch unacknowledged, and can be sent nothing more.
 */
export class SlowStartConsumer {
  /** The current prefetch, which also serves as the consumer's tag. */
  private prefetch: number;
  private settled = 0;
  /** The current consumer's unacknowledged deliveries, including those whose acknowledgements are held. */
  private unacked = 0;
  private held: { readonly tag: number; readonly prefetch: number }[] = [];
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly channel: RemoteChannel,
    private readonly options: ConsumerOptions,
  ) {
    this.prefetch = options.firstPrefetch;
  }

  async start(): Promise<void> {
    this.sendPrefetch();
    await this.channel.call(this.consumeMethod());
  }

  /** Notes a delivery, and returns the function that settles it. */
  delivered(tag: number): () => void {
    const { prefetch } = this;
    this.unacked++;
    this.timer?.refresh();
    this.review();
    return () => {
      this.settled++;
      this.held.push({ tag, prefetch });
      this.review();
    };
  }

  sendAcks(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    for (const { tag, prefetch } of this.held) {
      if (prefetch === this.prefetch) this.unacked--;
      this.channel.send(encode(Method.basicAck).u64(tag).u8(0));
    }
    this.held = [];
  }

  private review(): void {
    if (this.held.length === 0) return;
    const { window, isPrefetchLive } = this.options;
    const larger = Math.min(2 * this.prefetch, window);
    if (larger > this.prefetch && this.settled + 1 >= larger) {
      if (isPrefetchLive || this.unacked >= this.prefetch) this.widen(larger);
      else return void (this.timer ??= setTimeout(() => this.sendAcks(), HOLD_MS));
    }
    this.sendAcks();
  }

  private widen(prefetch: number): void {
    const oldTag = String(this.prefetch);
    this.prefetch = prefetch;
    this.unacked = 0;
    this.sendPrefetch();
    if (this.options.isPrefetchLive) return;
    // The new consumer starts first, since an auto-delete queue would be deleted with its last consumer.
    this.channel.request(this.consumeMethod());
    this.channel.send(encode(Method.basicCancel).shortText(oldTag).u8(NO_WAIT));
  }

  private sendPrefetch(): void {
    this.channel.request(encode(Method.basicQos).u32(0).u16(this.prefetch).u8(0));
  }

  private consumeMethod(): WireWriter {
    const { queue, arguments: table } = this.options;
    const method = encode(Method.basicConsume).u16(0).shortText(queue).shortText(String(this.prefetch)).u8(0);
    return method.longBytes(encodeTable(table));
  }
}
