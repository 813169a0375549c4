import type { Clock } from '../../runtime/index.ts';
import type { Queue } from '../federation/index.ts';

/** The queues that have told one client to stop, each with those who wait for it. */
export class Congestion {
  private readonly waiting = new Map<Queue, (() => void)[]>();
  private latest: readonly Queue[] = [];

  constructor(private readonly clock: Clock) {}

  has(queue: Queue): boolean {
    return this.waiting.has(queue);
  }

  /** Takes the queues that one publish found full. */
  add(queues: readonly Queue[]): void {
    this.latest = queues;
    for (const queue of queues) {
      if (this.has(queue)) continue;
      const waiters: (() => void)[] = [];
      this.waiting.set(queue, waiters);
      queue.whenRoom(() => {
        this.waiting.delete(queue);
        for (const waiter of waiters) waiter();
      });
    }
  }

  /** Waits only for the latest publish's queues, so that one stuck queue doesn't stop a client's other channels. */
  whenRoom(resume: () => void): void {
    const lists = this.latest.map((queue) => this.waiting.get(queue)).filter((list) => list !== undefined);
    let full = lists.length;
    if (full === 0) this.clock.defer(resume);
    for (const waiters of lists) {
      waiters.push(() => {
        if (--full === 0) this.clock.defer(resume);
      });
    }
  }
}
