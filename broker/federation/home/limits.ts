import type { Timer } from '../../../runtime/index.ts';
import { IdSet, type Message, NO_TTL, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { DeathReason } from '../api.ts';
import type { QueueSettings } from '../definitions.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { Backlog } from './backlog.ts';
import type { PendingDeadLetters } from './dead-letters.ts';
import { ByteCount } from './indexes.ts';
import type { Id } from './priorities.ts';

/** The most messages that one run expires or drops before other queues get their turn. */
const SLICE = 4096;

/**
 * Enforces a queue's TTL, length and delivery limits. As in RabbitMQ, a message expires only at the head of the queue.
 */
export class Limits {
  private byteCount: ByteCount | undefined;
  private timer: Timer | undefined;
  private dueMs = Infinity;
  /** Messages from this sequence on have just arrived, and haven't had to wait for a consumer yet. */
  private freshFromSequence = 0;

  constructor(
    private readonly copy: Copy,
    private readonly backlog: Backlog,
    private readonly deadLetters: PendingDeadLetters,
    private readonly settings: () => QueueSettings,
    private readonly scheduler: TaskScheduler,
    private readonly wake: () => void,
  ) {}

  /** Whether the queue's overflow setting refuses publishes, and this one doesn't fit. */
  refuses(message: Message): boolean {
    const { overflow = 'drop-head' } = this.settings();
    return overflow !== 'drop-head' && this.isOver(1, message.body.length);
  }

  /**
   * Whether the limits can't wait for the end of the batch, because the next publish could change which message dies.
   */
  mustEnforceNow({ ttlMs }: Message): boolean {
    const { maxLength, maxBytes, messageTtlMs } = this.settings();
    if ((maxLength ?? maxBytes) === undefined) return false;
    return ttlMs === 0 || messageTtlMs === 0 || this.isOver(0, 0);
  }

  /** Dead-letters the message if its TTL is over. A TTL of 0 allows delivery only at the moment of arrival. */
  expire(id: Id): boolean {
    const ttlMs = this.ttlMs(id);
    if (ttlMs === Infinity || (ttlMs === 0 && this.isFresh(id))) return false;
    if (this.ageMs(id) < ttlMs) return false;
    this.kill(id, 'expired');
    return true;
  }

  /** Returns those of the held ids that have been requeued more often than the delivery limit allows. */
  overDeliveryLimit(ids: ReadonlyIdSet): IdSet {
    const { deliveryLimit } = this.settings();
    const overDeliveryLimit = new IdSet();
    if (deliveryLimit === undefined) return overDeliveryLimit;
    ids.forEach((source, counter) => {
      if (this.copy.stamped(source, counter).returns > deliveryLimit) overDeliveryLimit.add(source, counter);
    });
    return overDeliveryLimit;
  }

  /** Drops messages over the length limit, then expired ones, as RabbitMQ does. Returns false if it must run again. */
  enforce(): boolean {
    let left = SLICE;
    this.freshFromSequence = this.copy.nextSequence;
    const { overflow = 'drop-head' } = this.settings();
    while (overflow === 'drop-head' && this.isOver(0, 0)) {
      const id = this.backlog.head();
      if (id === undefined) break;
      if (left-- === 0) return false;
      this.kill(id, 'maxlen');
    }
    for (let id = this.backlog.head(); id !== undefined; id = this.backlog.head()) {
      const ttlMs = this.ttlMs(id);
      if (ttlMs === Infinity || this.awaitExpiry(ttlMs - this.ageMs(id))) break;
      if (left-- === 0) return false;
      this.kill(id, 'expired');
    }
    return true;
  }

  stop(): void {
    this.timer?.cancel();
  }

  private isOver(moreMessages: number, moreBytes: number): boolean {
    const { maxLength = Infinity, maxBytes } = this.settings();
    if (this.backlog.ids.size + moreMessages > maxLength) return true;
    if (maxBytes === undefined) return false;
    this.byteCount ??= this.backlog.index(new ByteCount(this.copy));
    return this.byteCount.bytes + moreBytes > maxBytes;
  }

  private isFresh(id: Id): boolean {
    if (this.backlog.isFlagged(id)) return false;
    return this.copy.stamped(id.source, id.counter).sequence >= this.freshFromSequence;
  }

  private ttlMs({ source, counter }: Id): number {
    const own = this.copy.ttlMs(source, counter);
    return Math.min(own === NO_TTL ? Infinity : own, this.settings().messageTtlMs ?? Infinity);
  }

  private ageMs({ source, counter }: Id): number {
    return this.copy.stamped(source, counter).ageMs;
  }

  /** Sets the timer for the head's expiry, and returns false if that has already passed. */
  private awaitExpiry(leftMs: number): boolean {
    if (leftMs <= 0) return false;
    const dueMs = this.scheduler.now() + leftMs;
    if (dueMs + 1 >= this.dueMs) return true;
    this.dueMs = dueMs;
    this.timer?.cancel();
    this.timer = this.scheduler.after(leftMs, () => {
      this.dueMs = Infinity;
      this.wake();
    });
    return true;
  }

  private kill(id: Id, reason: DeathReason): void {
    this.backlog.pass(id);
    this.deadLetters.add(IdSet.of(id.source, id.counter), reason);
  }
}
