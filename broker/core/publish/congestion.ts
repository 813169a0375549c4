import type { Clock } from '../../../runtime/index.ts';
import type { Queue } from '../../federation/index.ts';
import { awaitRoom } from './room.ts';

interface Wait {
  readonly waiters: (() => void)[];
  readonly leave: () => void;
}

/** The queues that have told one client to stop, each with those who wait for it. */
export class Congestion {
  private readonly waiting = new Map<Queue, Wait>();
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
      const leave = awaitRoom(queue, () => {
        this.waiting.delete(queue);
        for (const waiter of waiters) waiter();
      });
      this.waiting.set(queue, { waiters, leave });
    }
  }

  /** Waits only for the latest publish's queues, so that one stuck queue doesn't stop a client's other channels. */
  whenRoom(resume: () => void): void {
    const waits = this.latest.map((queue) => this.waiting.get(queue)).filter((wait) => wait !== undefined);
    let full = waits.length;
    if (full === 0) this.clock.defer(resume);
    for (const { waiters } of waits) {
      waiters.push(() => {
        if (--full === 0) this.clock.defer(resume);
      });
    }
  }

  /** Those who wait are never called. */
  close(): void {
    for (const { leave } of this.waiting.values()) leave();
    this.waiting.clear();
  }
}
