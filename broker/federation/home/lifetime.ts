import type { Timer } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import type { Needs } from '../parts.ts';
import { MAY_BE_ALIVE_MS } from '../timing.ts';
import type { QueueRecord } from '../definitions.ts';

type Parts = Needs<
  'catalog' | 'mesh' | 'placer' | 'resources' | 'settingsOf' | 'store' | 'scheduler' | 'windowShare'
>;

/** How often a transient auto-delete queue checks whether the consumers of an unreachable broker may still return. */
const ABANDONED_MS = 30_000;
/** How long a broker that is back in reach gets to say which consumers it has. */
const REATTACH_MS = 10_000;
/** A transient queue waits for such consumers only while it holds less than this. */
const MOST_ABANDONED_BYTES = 256 * 1024 * 1024;
const MOST_ABANDONED_MESSAGES = 500_000;

/**
 * Decides when a queue deletes itself: after its last consumer (auto-delete), or after a time unused (`x-expires`).
 * Consumers on an unreachable broker may only be cut off, so the queue waits for them.
 */
export class Lifetime {
  /** The brokers that had consumers when they were lost, and may still have them. */
  private readonly absent = new Set<BrokerId>();
  /** When an absent broker last became reachable again. */
  private returnedMs = -Infinity;
  private outOfReachCount = 0;
  private abandonedTimer: Timer | undefined;
  private expiryTimer: Timer | undefined;
  private expiresMs: number | undefined;
  private lastUsedMs: number;
  private lastMissingMs = 0;

  constructor(
    private readonly parts: Parts,
    private readonly record: QueueRecord,
    private readonly hasConsumers: () => boolean,
    private readonly end: () => void,
  ) {
    this.lastUsedMs = parts.scheduler.now();
  }

  /** Restarts the expiry timer if `x-expires` has changed. */
  update(): void {
    const { expiresMs } = this.parts.settingsOf(this.record.definition);
    if (expiresMs === this.expiresMs) return;
    this.expiresMs = expiresMs;
    this.used();
    this.checkExpiry();
  }

  get unusedMs(): number {
    return this.parts.scheduler.now() - this.lastUsedMs;
  }

  /** Notes a use of the queue: a get, a declare, or the end of a consumer. */
  used(): void {
    this.lastUsedMs = this.parts.scheduler.now();
  }

  /** Called when the reachable brokers may have changed. */
  noteReturns(): void {
    if (this.absent.size === 0) return;
    const count = this.outOfReach().length;
    if (count < this.outOfReachCount) this.returnedMs = this.parts.scheduler.now();
    this.outOfReachCount = count;
  }

  arrived(broker: BrokerId): void {
    this.absent.delete(broker);
  }

  /** Notes brokers whose consumers vanished without a cancel, or were attached to an earlier home. */
  missing(brokers: readonly BrokerId[]): void {
    for (const broker of brokers) this.absent.add(broker);
    this.used();
    if (brokers.length > 0) this.lastMissingMs = this.parts.scheduler.now();
    const { autoDelete, durable, owner } = this.record.definition;
    if (autoDelete && !durable && owner === undefined) this.awaitAbandonment();
  }

  /** Called when a client has cancelled a consumer. */
  cancelled(): void {
    this.used();
    if (this.record.definition.autoDelete && this.isCertainlyUnused()) this.end();
  }

  /** The members that had consumers when they were lost, and are still out of reach. */
  outOfReach(): BrokerId[] {
    const { mesh } = this.parts;
    return Array.from(this.absent).filter((broker) => mesh.member(broker) && !mesh.reachable(broker));
  }

  stop(): void {
    this.abandonedTimer?.cancel();
    this.expiryTimer?.cancel();
  }

  private isCertainlyUnused(): boolean {
    // A broker whose store was damaged may have lost its list of members, and take itself for all of them.
    if (this.record.definition.durable && this.parts.catalog.lossGuard.isUninformed) return false;
    return !this.hasConsumers() && !(this.mayConsumersReturn() && this.mayWait());
  }

  private mayConsumersReturn(): boolean {
    this.noteReturns();
    const isReattaching = this.absent.size > 0 && this.parts.scheduler.now() < this.returnedMs + REATTACH_MS;
    return isReattaching || this.outOfReach().length > 0;
  }

  private mayWait(): boolean {
    const { store, resources, scheduler, windowShare } = this.parts;
    const copy = store.copies.get(this.record.key);
    if (this.record.definition.durable || copy === undefined) return true;
    const isLarge = (share: number): boolean =>
      copy.bytes > MOST_ABANDONED_BYTES * share || copy.held.size > MOST_ABANDONED_MESSAGES * share;
    // During an alarm, only a queue that is too small to be its cause may stay.
    return (
      scheduler.now() < this.lastMissingMs + MAY_BE_ALIVE_MS &&
      !isLarge(resources.hasAlarm ? windowShare / 32 : windowShare)
    );
  }

  private awaitAbandonment(): void {
    this.abandonedTimer?.cancel();
    this.abandonedTimer = this.parts.scheduler.after(ABANDONED_MS, () => {
      if (this.mayConsumersReturn()) this.awaitAbandonment();
      if (this.isCertainlyUnused()) this.end();
    });
  }

  private checkExpiry(): void {
    const { scheduler, placer } = this.parts;
    this.expiryTimer?.cancel();
    if (this.expiresMs === undefined) return;
    if (scheduler.now() >= this.lastUsedMs + this.expiresMs) {
      // A minority deletes no durable queue, since it can't know whether the other side uses it.
      const { durable, owner } = this.record.definition;
      if (this.isCertainlyUnused() && (!durable || owner !== undefined || placer.hasMajority()))
        return this.end();
      this.used();
    }
    const leftMs = Math.ceil(this.lastUsedMs + this.expiresMs - scheduler.now());
    this.expiryTimer = scheduler.after(Math.max(leftMs, 1), () => this.checkExpiry());
  }
}
