import type { Clock } from '../../runtime/index.ts';
import type { Queue } from '../federation/index.ts';

/** The queues that have told one client to stop, each with those who wait for it. */
export class Congestion {
  private readonly waiting = new Map<Queue, (() => void)[]>();

  constructor(private readonly clock: Clock) {}

  has(queue: Queue): boolean {
    return this.waiting.has(queue);
  }

  add(queue: Queue): void {
    if (this.has(queue)) return;
    const waiters: (() => void)[] = [];
    this.waiting.set(queue, waiters);
    queue.whenRoom(() => {
      this.waiting.delete(queue);
      for (const waiter of waiters) waiter();
    });
  }

  /** Waits only for the queues that are full now, so that a client's other publishers can't keep it waiting. */
  whenRoom(resume: () => void): void {
    let full = this.waiting.size;
    if (full === 0) this.clock.defer(resume);
    for (const waiters of this.waiting.values()) {
      waiters.push(() => {
        if (--full === 0) this.clock.defer(resume);
      });
    }
  }
}
