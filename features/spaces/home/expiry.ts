import type { Timer } from '../../../runtime/index.ts';
import type { ExtendedQueue } from '../../../broker/federation/index.ts';

/** Tuples that expire within the same step share a timer. */
const STEP_MS = 100;
/** A real timer overflows and fires early if its delay is very long, so long waits are made in parts. */
const MAX_DELAY_MS = 24 * 3600 * 1000;

interface Slot<Item> {
  readonly items: Set<Item>;
  timer?: Timer;
}

/** Rounds up by an extra step, so that the queue, which counts ages in whole milliseconds, agrees on the expiry. */
const stepOf = (dueMs: number): number => Math.ceil(dueMs / STEP_MS) + 1;

/** Reports tuples whose TTL has run out, wherever they stand. A plain queue only expires the message at its head. */
export class ExpiryTimers<Item extends { readonly dueMs: number }> {
  private readonly slots = new Map<number, Slot<Item>>();

  constructor(
    private readonly queue: Pick<ExtendedQueue, 'now' | 'after'>,
    private readonly expired: (items: Iterable<Item>) => void,
  ) {}

  add(item: Item): void {
    if (item.dueMs === Infinity) return;
    const step = stepOf(item.dueMs);
    const slot = this.slots.get(step) ?? { items: new Set() };
    slot.items.add(item);
    this.slots.set(step, slot);
    if (slot.timer === undefined) this.arm(step, slot);
  }

  remove(item: Item): void {
    const step = stepOf(item.dueMs);
    const slot = this.slots.get(step);
    if (slot === undefined || !slot.items.delete(item) || slot.items.size > 0) return;
    slot.timer?.cancel();
    this.slots.delete(step);
  }

  stop(): void {
    for (const { timer } of this.slots.values()) timer?.cancel();
  }

  private arm(step: number, slot: Slot<Item>): void {
    const leftMs = Math.max(0, Math.ceil(step * STEP_MS - this.queue.now()));
    slot.timer = this.queue.after(Math.min(leftMs, MAX_DELAY_MS), () => {
      if (leftMs > MAX_DELAY_MS) return this.arm(step, slot);
      this.slots.delete(step);
      this.expired(slot.items);
    });
  }
}
