import type { Receipt } from '../../../federation/index.ts';
import type { Message } from '../../../model/index.ts';
import { nextTurn, retryPublish } from '../../common/index.ts';
import { failedPrecondition } from '../errors.ts';
import { MAX_TRANSACTION_BYTES, OPERATION_BYTES, SLICE_OPERATIONS } from '../limits.ts';
import type { Consumers, ChannelDelivery } from './consumers.ts';
import type { ChannelHost } from './host.ts';
import type { ChannelPublisher } from './publisher.ts';
import type { Outcome } from './unacked.ts';
import { type Publish, Uncommitted } from './uncommitted.ts';

/** The memory that a route takes for each queue after its first. */
const REFERENCE_BYTES = 8;

/** The publishes and acks that a channel holds back until `tx.commit`. */
export class ChannelTransaction implements Receipt {
  private readonly publishes: Uncommitted;
  private settles: { readonly entries: readonly ChannelDelivery[]; readonly outcome: Outcome }[] = [];
  private bytes = 0;
  private unsettled = 0;
  private refused = false;
  private resume: (() => void) | undefined = undefined;

  constructor(
    private readonly host: ChannelHost,
    private readonly publisher: ChannelPublisher,
    private readonly consumers: Consumers,
  ) {
    this.publishes = new Uncommitted(host.account);
  }

  /** Routes a message now, as RabbitMQ does, and keeps it for the commit. After a promise, call it again. */
  publish(message: Message, mandatory: boolean): Promise<void> | undefined {
    const route = this.host.client.route(message);
    if (route instanceof Promise) return route;
    const bytes = message.size + OPERATION_BYTES + Math.max(0, route.length - 1) * REFERENCE_BYTES;
    if (this.host.transactionBytes + bytes > MAX_TRANSACTION_BYTES) {
      throw failedPrecondition(
        `the open transactions of this connection exceed the limit of ${MAX_TRANSACTION_BYTES} bytes`,
      );
    }
    this.bytes += bytes;
    this.host.transactionBytes += bytes;
    this.publishes.add(message, mandatory, route);
    return undefined;
  }

  /** Call it after each publish. If it returns a promise, the channel must wait for that. */
  spoolIfTight(): Promise<void> | undefined {
    return this.publishes.spoolIfTight();
  }

  settle(entries: readonly ChannelDelivery[], outcome: Outcome): void {
    if (entries.length > 0) this.settles.push({ entries, outcome });
  }

  /** The acks take effect only once the publishes are stored, so a failure in between duplicates but never loses. */
  async commit(): Promise<void> {
    await this.publishAll();
    while (this.unsettled > 0 && !this.host.abandoned) await this.change();
    if (this.refused || this.unsettled > 0) {
      throw failedPrecondition('partial tx completion');
    }
    for (const { entries, outcome } of this.settles) this.consumers.settle(entries, outcome);
    this.clear();
  }

  /** Drops the publishes. The deliveries that were acked in the transaction become unacknowledged again. */
  rollback(): void {
    for (const { entries } of this.settles) {
      for (const entry of entries) this.consumers.restore(entry);
    }
    this.clear();
  }

  settled(stored: boolean): void {
    if (!stored) this.refused = true;
    if (--this.unsettled === 0) this.wake();
  }

  /** Makes a waiting commit check again whether it can go on. */
  wake(): void {
    this.resume?.();
    this.resume = undefined;
  }

  private async publishAll(): Promise<void> {
    let count = 0;
    for await (const batch of this.publishes.drain(() => this.whenClear())) {
      for (const publish of batch) {
        if (++count % SLICE_OPERATIONS === 0) await nextTurn(this.host.runtime.clock);
        this.unsettled++;
        const waiting = this.tryPublish(publish);
        if (waiting !== undefined) await retryPublish(waiting, this.tryPublish.bind(this, publish));
      }
    }
  }

  private tryPublish({ message, mandatory, route }: Publish): Promise<void> | undefined {
    if (this.mustWait) return this.change();
    this.host.blocking.checkClear();
    // Although it has been routed, a message that is to be retained may still have to wait.
    return this.publisher.publish(message, mandatory, this, route);
  }

  private get mustWait(): boolean {
    return this.host.blocking.blocks() || this.publisher.congested;
  }

  private async whenClear(): Promise<void> {
    while (this.mustWait) await this.change();
  }

  private change(): Promise<void> {
    return new Promise((resolve) => {
      this.resume = resolve;
    });
  }

  private clear(): void {
    this.host.transactionBytes -= this.bytes;
    this.bytes = 0;
    this.publishes.clear();
    this.settles = [];
  }
}
