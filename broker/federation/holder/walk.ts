import type { IdSet, Message } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';

/**
 * Visits the messages with these ids in order, removing each from `ids`, until `visit` returns false. Ids that are no
 * longer held are skipped. If a message must first be read from disk, the walk stops and calls `resume` afterwards.
 */
export function walk(
  copy: Pick<Copy, 'held' | 'peek' | 'load'>,
  ids: IdSet,
  visit: (source: number, counter: number, message: Message) => boolean,
  resume: () => void,
): 'finished' | 'stopped' | 'loading' {
  for (const [source, counters] of ids.sources) {
    while (counters.size > 0) {
      const counter = counters.first();
      const next = copy.held.countersOf(source)?.next(counter) ?? -1;
      if (next !== counter) {
        ids.remove(source, counter, next === -1 ? Number.MAX_SAFE_INTEGER : next);
        continue;
      }
      const message = copy.peek(source, counter);
      if (message === undefined) {
        copy.load(source, counter, resume);
        return 'loading';
      }
      ids.remove(source, counter);
      if (!visit(source, counter, message)) return 'stopped';
    }
  }
  return 'finished';
}
