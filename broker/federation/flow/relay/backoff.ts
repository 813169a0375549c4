import type { TaskScheduler } from '../../scheduler.ts';

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 16_000;
/** A flow that hasn't been closed for this long starts again without a delay. */
const FORGET_MS = 2 * LONGEST_DELAY_MS;

/**
 * Exponential back-off for relayed flows that the other side keeps closing. Their openers try again within
 * milliseconds, which suits a local network. So they hear of each further close later.
 */
export class Backoff {
  /** By the name of the flow, in the order of the latest close. */
  private readonly closes = new Map<string, { readonly nextDelayMs: number; readonly atMs: number }>();

  constructor(private readonly scheduler: Pick<TaskScheduler, 'now'>) {}

  /** Notes a close, and returns how long to keep it from the opener. */
  delayMs(name: string): number {
    const nowMs = this.scheduler.now();
    for (const [each, { atMs }] of this.closes) {
      if (nowMs - atMs < FORGET_MS) break;
      this.closes.delete(each);
    }
    const delayMs = this.closes.get(name)?.nextDelayMs ?? 0;
    const nextDelayMs = Math.min(Math.max(2 * delayMs, FIRST_DELAY_MS), LONGEST_DELAY_MS);
    this.closes.delete(name);
    this.closes.set(name, { nextDelayMs, atMs: nowMs });
    return delayMs;
  }
}
