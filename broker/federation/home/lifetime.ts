import type { Timer } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import type { Context } from '../context.ts';
import type { QueueRecord } from '../definitions.ts';

/** How long an auto-delete queue that isn't durable waits for consumers that vanished with their broker. */
const ABANDONED_MS = 30_000;

/** When a queue deletes itself: after its last consumer, or after a time unused. Suspicion deletes nothing durable. */
export class Lifetime {
  /** Brokers that had consumers when they were lost, and may have them still. */
  private readonly absent = new Set<BrokerId>();
  private abandonedTimer: Timer | undefined;
  private expiryTimer: Timer | undefined;
  private expiresMs: number | undefined;
  private lastUsedMs: number;

  constructor(
    private readonly context: Context,
    private readonly record: QueueRecord,
    private readonly hasConsumers: () => boolean,
    private readonly end: () => void,
  ) {
    this.lastUsedMs = context.turns.now();
  }

  /** The settings may have changed. */
  update(): void {
    const { expiresMs } = this.context.settingsOf(this.record.definition);
    if (expiresMs === this.expiresMs) return;
    this.expiresMs = expiresMs;
    this.used();
    this.checkExpiry();
  }

  /** A get, a declare, or a consumer's end. */
  used(): void {
    this.lastUsedMs = this.context.turns.now();
  }

  arrived(broker: BrokerId): void {
    this.absent.delete(broker);
  }

  /** These brokers' consumers are gone without a word, or were with an earlier home. */
  missing(brokers: readonly BrokerId[]): void {
    for (const broker of brokers) this.absent.add(broker);
    this.used();
    const { autoDelete, durable, owner } = this.record.definition;
    if (!autoDelete || durable || owner !== undefined) return;
    this.abandonedTimer?.cancel();
    this.abandonedTimer = this.context.turns.after(ABANDONED_MS, () => this.cancelled());
  }

  /** A client cancelled a consumer. */
  cancelled(): void {
    this.used();
    if (this.record.definition.autoDelete && this.isCertainlyUnused()) this.end();
  }

  /** The members that had consumers when they were lost, and are still out of reach. */
  outOfReach(): BrokerId[] {
    const { mesh } = this.context;
    return Array.from(this.absent).filter((broker) => mesh.member(broker) && !mesh.reachable(broker));
  }

  stop(): void {
    this.abandonedTimer?.cancel();
    this.expiryTimer?.cancel();
  }

  private isCertainlyUnused(): boolean {
    return !this.hasConsumers() && !(this.record.definition.durable && this.outOfReach().length > 0);
  }

  private checkExpiry(): void {
    const { turns, placer } = this.context;
    this.expiryTimer?.cancel();
    if (this.expiresMs === undefined) return;
    if (turns.now() >= this.lastUsedMs + this.expiresMs) {
      // A minority can't know what the other side does with the queue.
      const { durable, owner } = this.record.definition;
      if (this.isCertainlyUnused() && (!durable || owner !== undefined || placer.hasMajority()))
        return this.end();
      this.used();
    }
    const leftMs = Math.ceil(this.lastUsedMs + this.expiresMs - turns.now());
    this.expiryTimer = turns.after(Math.max(leftMs, 1), () => this.checkExpiry());
  }
}
