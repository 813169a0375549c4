/**
 * Back-pressure from queues to publishers, at two levels. A queue whose window of unconfirmed publishes is full still
 * takes a message, and asks the publisher to pause afterwards. Many new connections can overshoot that window, since
 * each learns of it only by publishing. So a queue that is far past it, or *overloaded*, holds publishes back beforehand.
 */
import type { Clock } from '../../../runtime/index.ts';
import type { Federation, Queue, QueueRecord } from '../../federation/index.ts';
import { BrokerError } from '../errors.ts';

const waitersByQueue = new WeakMap<Queue, Set<() => void>>();

/**
 * `Queue.whenRoom`, but it returns a function that cancels the wait. A queue may be stuck for months, and mustn't keep
 * a callback for every client that came and went meanwhile.
 */
function whenRelieved(queue: Queue, resume: () => void): () => void {
  const known = waitersByQueue.get(queue);
  const waiters = (known ?? new Set<() => void>()).add(resume);
  if (known === undefined) {
    waitersByQueue.set(queue, waiters);
    queue.whenRoom(() => {
      waitersByQueue.delete(queue);
      for (const waiter of waiters) waiter();
    });
  }
  return () => void waiters.delete(resume);
}

/** The back-pressure on one client. */
export class BackPressure {
  /** The queues that have asked this client to pause, each with the callbacks that wait for it. */
  private readonly paused = new Map<Queue, { waiters: (() => void)[]; cancel: () => void }>();
  private latest: readonly Queue[] = [];
  /** Each of these ends the wait of one publish for an overloaded queue. */
  private readonly heldBack = new Set<() => void>();
  private isAbandoned = false;

  constructor(
    private readonly clock: Clock,
    private readonly federation: Federation,
  ) {}

  isPausedBy(queue: Queue): boolean {
    return this.paused.has(queue);
  }

  /** Notes the queues that one publish found full. */
  pause(queues: readonly Queue[]): void {
    this.latest = queues;
    for (const queue of queues) {
      if (this.isPausedBy(queue)) continue;
      const waiters: (() => void)[] = [];
      const cancel = whenRelieved(queue, () => {
        this.paused.delete(queue);
        for (const waiter of waiters) waiter();
      });
      this.paused.set(queue, { waiters, cancel });
    }
  }

  /** Waits only for the latest publish's queues, so that one stuck queue doesn't stop a client's other channels. */
  whenRelieved(resume: () => void): void {
    const pauses = this.latest.flatMap((queue) => this.paused.get(queue) ?? []);
    let left = pauses.length;
    if (left === 0) this.clock.defer(resume);
    for (const { waiters } of pauses) waiters.push(() => --left === 0 && this.clock.defer(resume));
  }

  /** Returns a promise if one of the first `count` queues is overloaded. Publish again when it resolves. */
  holdBack(records: readonly QueueRecord[], count: number): Promise<void> | undefined {
    const record = this.federation.overHardLimit(records, count);
    if (record === undefined) return undefined;
    if (this.isAbandoned)
      throw new BrokerError(
        'RESOURCE_ERROR',
        `dropped publishes to the stuck queue '${record.definition.name}'`,
      );
    return new Promise((resolve) => {
      const end = (): void => {
        cancel();
        this.heldBack.delete(end);
        resolve();
      };
      const cancel = whenRelieved(this.federation.queue(record), end);
      this.heldBack.add(end);
    });
  }

  /** The client has hung up. Its publishes to an overloaded queue are refused from now on, so that it can be closed. */
  abandon(): void {
    this.isAbandoned = true;
    for (const end of this.heldBack) end();
  }

  /** Drops the callbacks of `whenRelieved` without calling them. */
  close(): void {
    for (const { cancel } of this.paused.values()) cancel();
    this.paused.clear();
  }
}
