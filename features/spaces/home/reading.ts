/** Reads messages from a queue's copy in queue order, for rebuilding a space's index and its intent log. */
import type { ExtendedQueue } from '../../../broker/federation/index.ts';
import type { IdSet, Message } from '../../../broker/model/index.ts';
import type { Job } from './job-queue.ts';

type Copy = ExtendedQueue['copy'];

/** Returns the oldest id, comparing each source's first. Ids that the copy no longer holds are removed from `ids`. */
function oldest(copy: Copy, ids: IdSet): [source: number, counter: number] | undefined {
  let best: { source: number; counter: number; epoch: number; sequence: number } | undefined;
  for (const [source, counters] of ids.sources) {
    while (counters.size > 0 && !copy.held.has(source, counters.first()))
      ids.remove(source, counters.first());
    if (counters.size === 0) continue;
    const counter = counters.first();
    const { epoch, sequence } = copy.stamped(source, counter);
    if (best === undefined || (epoch - best.epoch || sequence - best.sequence) < 0)
      best = { source, counter, epoch, sequence };
  }
  return best && [best.source, best.counter];
}

/** Empties `ids` and calls `visit` for each message that is held, oldest first, loading it from disk if need be. */
export function* readAll(
  copy: Copy,
  ids: IdSet,
  visit: (source: number, counter: number, message: Message) => void,
): Job {
  for (let id = oldest(copy, ids); id !== undefined; id = oldest(copy, ids)) {
    const [source, counter] = id;
    if (copy.peek(source, counter) === undefined) yield (resume) => copy.load(source, counter, resume);
    const message = copy.held.has(source, counter) ? copy.peek(source, counter) : undefined;
    ids.remove(source, counter);
    if (message !== undefined) visit(source, counter, message);
    yield;
  }
}
