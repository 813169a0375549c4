import { Deque, messageOf, type Runtime } from '../../../runtime/index.ts';
import { withHeaders } from '../../../broker/codec/convert/index.ts';
import type { Delivery, Sink, Subscription } from '../../../broker/federation/index.ts';
import { withMessage } from '../../../broker/federation/index.ts';
import type { Field } from '../../../broker/codec/amqp091/index.ts';
import type { Contract } from '../contract/index.ts';
import type { DeadlineQueue, DeadlineConsumer } from './deadline-queue.ts';
import { DeliveryStats } from './delivery-stats.ts';

/** A hard subscription is its queue's only consumer, so it can fetch this much beyond its client's prefetch. */
const AHEAD_MESSAGES = 64;
const AHEAD_BYTES = 1024 * 1024;

const LATE: [string, Field] = ['x-qos-late', { type: 't', value: true }];
const DEGRADED: [string, Field] = ['x-qos-state', { type: 'S', value: Buffer.from('degraded') }];

interface TimedHost {
  readonly runtime: Runtime;
  readonly deadlineQueue: DeadlineQueue;
  isDegraded(): boolean;
  missed(): void;
  /** Called when the consumer ends. Resolves once its reservation has been released. */
  ended(): Promise<void>;
}

/** Sits between a queue and the sink of a consumer with a contract, and checks each delivery against the deadline. */
export class TimedConsumer implements Sink, Subscription, DeadlineConsumer {
  readonly stats = new DeliveryStats();
  subscription: Subscription | undefined;
  private readonly held = new Deque<Delivery>();
  private heldBytes = 0;
  private periodEndsMs = 0;
  private periodBytes = 0;
  private isEnded = false;

  constructor(
    private readonly host: TimedHost,
    private readonly contract: Contract,
    private readonly sink: Sink,
  ) {}

  credit(): number {
    // A period's samples arrive together, whatever the prefetch. More are taken only when none waits and gets stale.
    if (this.contract.sample) return this.held.length === 0 && this.sink.credit() > 0 ? Infinity : 0;
    if (this.contract.class !== 'hard') return this.sink.credit() - this.held.length;
    return this.held.length < AHEAD_MESSAGES && this.heldBytes < AHEAD_BYTES ? Infinity : 0;
  }

  deliver(delivery: Delivery): void {
    this.held.push(delivery);
    this.heldBytes += delivery.message.size;
    this.host.deadlineQueue.waiting.add(this);
    this.host.deadlineQueue.serve();
  }

  skipped(late: number, superseded: number): void {
    this.stats.superseded += superseded;
    this.stats.dropped += late;
    if (late > 0) this.miss(late);
  }

  cancelled(): void {
    void this.end();
    this.sink.cancelled();
  }

  wake(): void {
    this.host.deadlineQueue.serve();
    this.subscription?.wake();
  }

  async drain(once?: boolean): Promise<void> {
    this.wake();
    await this.subscription?.drain(once);
  }

  async cancel(): Promise<void> {
    await Promise.all([this.subscription?.cancel(), this.end()]);
  }

  get dueMs(): number {
    return (this.held.at(0)?.publishedAtMs ?? 0) + this.contract.deadlineMs;
  }

  /** A hard consumer within its budget has rank 0, a soft or degraded one 1, and any that is over its budget 2. */
  rank(): number | undefined {
    if (this.sink.credit() <= 0) return undefined;
    const { contract } = this;
    const spentBytes = this.host.runtime.clock.now() < this.periodEndsMs ? this.periodBytes : 0;
    if (spentBytes >= contract.bytes) return 2;
    return contract.class === 'hard' && !this.host.isDegraded() ? 0 : 1;
  }

  deliverNext(): void {
    const { clock, log } = this.host.runtime;
    const wasFull = this.credit() <= 0;
    const delivery = this.held.shift() as Delivery;
    this.heldBytes -= delivery.message.size;
    if (this.held.length === 0) this.host.deadlineQueue.waiting.delete(this);
    if (wasFull) this.subscription?.wake();
    try {
      this.forward(delivery, clock.now());
    } catch (error) {
      const cause = messageOf(error);
      log.error({ cause }, "cancelling a consumer to which a message couldn't be delivered");
      delivery.requeue();
      void this.cancel();
      this.sink.cancelled();
    }
  }

  private forward(delivery: Delivery, nowMs: number): void {
    const { contract, stats } = this;
    const latencyMs = nowMs - (delivery.publishedAtMs ?? nowMs);
    const isLate = latencyMs > contract.deadlineMs;
    if (isLate && contract.late !== 'deliver') {
      if (contract.late === 'drop') delivery.ack();
      else delivery.reject();
      return this.skipped(1, 0);
    }
    if (nowMs >= this.periodEndsMs) {
      this.periodEndsMs = nowMs + contract.periodMs;
      this.periodBytes = 0;
    }
    this.periodBytes += delivery.message.body.length;
    stats.countDelivery(latencyMs);
    if (isLate) this.miss(1);
    const marks = new Map([...(isLate ? [LATE] : []), ...(this.host.isDegraded() ? [DEGRADED] : [])]);
    this.sink.deliver(
      marks.size === 0 ? delivery : withMessage(delivery, withHeaders(delivery.message, marks)),
    );
  }

  private miss(count: number): void {
    this.stats.missed += count;
    this.host.missed();
  }

  private async end(): Promise<void> {
    if (this.isEnded) return;
    this.isEnded = true;
    this.host.deadlineQueue.waiting.delete(this);
    for (const delivery of this.held.drain()) delivery.giveBack();
    await this.host.ended();
  }
}
