import type { Queue } from '../../federation/index.ts';

const waiting = new WeakMap<Queue, Set<() => void>>();

/**
 * `Queue.whenRoom`, with a way out: it returns the function that ends the wait. A queue may be stuck for months, and
 * mustn't keep every client that came and went meanwhile.
 */
export function awaitRoom(queue: Queue, resume: () => void): () => void {
  const known = waiting.get(queue);
  const waiters = (known ?? new Set<() => void>()).add(resume);
  if (known === undefined) {
    waiting.set(queue, waiters);
    queue.whenRoom(() => {
      waiting.delete(queue);
      for (const waiter of waiters) waiter();
    });
  }
  return () => void waiters.delete(resume);
}
