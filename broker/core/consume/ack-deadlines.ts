import type { Clock, Timer } from '../../../runtime/index.ts';

const TICK_MS = 1000;

/** A delivery that a client has not settled yet. */
export interface Awaited {
  readonly queue: string;
  /** What `AckDeadlines.stamp` returned when it was sent. */
  readonly sinceTick: number;
}

export interface AckDeadlinesOwner<Entry> {
  /** The unsettled deliveries, oldest first. */
  awaited(): Iterable<Entry>;
  /** This must remove the entry, and any others that fail with it, from `awaited`. */
  timedOut(entry: Entry, timeoutMs: number): void;
}

/**
 * The consumer timeout of one channel or session. It counts ticks, and only while something is unsettled, so a delivery
 * reads no clock, and a stall of the broker is not held against the client. A timeout is noticed up to two ticks late.
 */
export class AckDeadlines<Entry extends Awaited> {
  private ticks = 0;
  private timer: Timer | undefined = undefined;
  /** The queues that have delivered since the latest tick that found nothing unsettled. */
  private readonly queues = new Set<string>();
  private latestQueue: string | undefined = undefined;

  constructor(
    private readonly clock: Clock,
    private readonly client: { consumerTimeoutMs?(queue: string): number | undefined },
    /** The timeout for queues that have none of their own. 0 or undefined means no timeout. */
    private readonly defaultMs: number | undefined,
    private readonly owner: AckDeadlinesOwner<Entry>,
  ) {}

  /** Gives the `sinceTick` of a delivery that is being sent. */
  stamp(queue: string): number {
    if (queue !== this.latestQueue) {
      this.latestQueue = queue;
      this.queues.add(queue);
      this.timer ??= this.clock.after(TICK_MS, () => this.tick());
    }
    return this.ticks + 1;
  }

  stop(): void {
    this.timer?.cancel();
    this.timer = this.latestQueue = undefined;
    this.queues.clear();
  }

  private tick(): void {
    this.ticks++;
    this.timer = this.clock.after(TICK_MS, () => this.tick());
    if (this.owner.awaited()[Symbol.iterator]().next().done) return this.stop();
    // The timeouts are looked up at each tick, so that a new policy also applies to earlier deliveries.
    const timeouts = new Map(Array.from(this.queues, (queue) => [queue, this.timeoutOf(queue)]));
    for (let late = this.firstLate(timeouts); late !== undefined; late = this.firstLate(timeouts))
      this.owner.timedOut(late, timeouts.get(late.queue) as number);
  }

  private firstLate(timeouts: Map<string, number>): Entry | undefined {
    let shortestMs = Number.POSITIVE_INFINITY;
    for (const timeoutMs of timeouts.values()) shortestMs = Math.min(shortestMs, timeoutMs);
    for (const entry of this.owner.awaited()) {
      const ageMs = (this.ticks - entry.sinceTick) * TICK_MS;
      if (ageMs <= 0 || ageMs < shortestMs) return undefined;
      if (ageMs >= (timeouts.get(entry.queue) ?? Number.POSITIVE_INFINITY)) return entry;
    }
    return undefined;
  }

  private timeoutOf(queue: string): number {
    return this.client.consumerTimeoutMs?.(queue) ?? (this.defaultMs || Number.POSITIVE_INFINITY);
  }
}
