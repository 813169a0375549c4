/** Operations on a stored copy of a queue that homes, standbys and donors have in common. */
import { IdSet, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy, Store } from '../../store/index.ts';
import type { QueueRecord } from '../definitions.ts';

/**
 * The most sources whose settled ids a copy remembers. It matters only where `SettledGc` can't collect them: while a
 * member is down, and in a queue with an extension.
 */
const MOST_SOURCES = 1024;

export function openCopy(store: Store, { key, definition }: QueueRecord): Copy {
  return store.copies.get(key) ?? store.createCopy(key, definition.durable && definition.owner === undefined);
}

/** Settles the ids, and forgets the oldest finished sources when there are too many. */
export function settleIn(copy: Copy, ids: ReadonlyIdSet): void {
  copy.settle(ids);
  const excess = copy.settled.sourceCount - MOST_SOURCES;
  if (excess <= 0) return;
  const finished = Array.from(copy.settled.sources.keys()).filter(
    (source) => copy.held.countersOf(source) === undefined,
  );
  for (const source of finished.slice(0, excess + MOST_SOURCES / 4)) copy.forgetSettled(source);
}

/** Forgets that these ids were settled. The store forgets only whole sources, so their other ids are settled again. */
export function forgetIn(copy: Copy, ids: ReadonlyIdSet): void {
  const forgotten = new IdSet();
  for (const source of ids.sources.keys()) {
    copy.settled.countersOf(source)?.forEach((start, end) => forgotten.add(source, start, end));
    copy.forgetSettled(source);
  }
  copy.settle(forgotten.without(ids));
}

/** Counts one more return for each of the ids that is held. */
export function countReturns(copy: Copy, ids: ReadonlyIdSet): void {
  ids.intersect(copy.held).forEach((source, counter) => {
    copy.raiseReturns(source, counter, copy.stamped(source, counter).returns + 1);
  });
}

export function summarise(copy: Copy): Pick<Copy, 'held' | 'settled' | 'record'> {
  return { held: copy.held.clone(), settled: copy.settled.clone(), record: copy.record };
}
