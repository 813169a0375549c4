import { DecodeError, type schema } from '../../runtime/index.ts';
import { RangeSet, type ReadonlyRangeSet } from './range-set.ts';

/**
 * A set of message ids within one queue. An id is a source and a counter. The source is a random number
 * below 2^53 that an origin draws when it starts to publish to the queue; the counter rises from 0.
 */
export interface ReadonlyIdSet {
  readonly size: number;
  /** The counters of each source that has any. */
  readonly sources: ReadonlyMap<number, ReadonlyRangeSet>;
  has(source: number, counter: number): boolean;
  /** Each range, with `end` excluded. The set must not change meanwhile. */
  forEachRange(visit: (source: number, start: number, end: number) => void): void;
  forEach(visit: (source: number, counter: number) => void): void;
  clone(): IdSet;
  /** The ids that are also in `other`. Its cost follows this set's ranges, so call it on the smaller one. */
  intersect(other: ReadonlyIdSet): IdSet;
  /** The ids that are in none of the others. */
  without(...others: ReadonlyIdSet[]): IdSet;
}

export class IdSet implements ReadonlyIdSet {
  readonly sources = new Map<number, RangeSet>();
  size = 0;

  static of(source: number, start: number, end = start + 1): IdSet {
    const ids = new IdSet();
    ids.add(source, start, end);
    return ids;
  }

  has(source: number, counter: number): boolean {
    return this.sources.get(source)?.has(counter) ?? false;
  }

  add(source: number, start: number, end = start + 1): void {
    if (start >= end) return;
    let counters = this.sources.get(source);
    if (counters === undefined) {
      counters = new RangeSet();
      this.sources.set(source, counters);
    }
    this.size -= counters.size;
    counters.add(start, end);
    this.size += counters.size;
  }

  remove(source: number, start: number, end = start + 1): void {
    const counters = this.sources.get(source);
    if (counters === undefined) return;
    this.size -= counters.size;
    counters.remove(start, end);
    this.size += counters.size;
    if (counters.size === 0) this.sources.delete(source);
  }

  addAll(ids: ReadonlyIdSet): void {
    if (ids !== this) ids.forEachRange((source, start, end) => this.add(source, start, end));
  }

  removeAll(ids: ReadonlyIdSet): void {
    if (this.size === 0) return;
    (ids === this ? this.clone() : ids).forEachRange((source, start, end) => this.remove(source, start, end));
  }

  forEachRange(visit: (source: number, start: number, end: number) => void): void {
    for (const [source, counters] of this.sources)
      counters.forEach((start, end) => visit(source, start, end));
  }

  forEach(visit: (source: number, counter: number) => void): void {
    this.forEachRange((source, start, end) => {
      for (let counter = start; counter < end; counter++) visit(source, counter);
    });
  }

  clone(): IdSet {
    const copy = new IdSet();
    copy.addAll(this);
    return copy;
  }

  intersect(other: ReadonlyIdSet): IdSet {
    const common = new IdSet();
    this.forEachRange((source, from, to) => {
      other.sources.get(source)?.forEachWithin(from, to, (start, end) => common.add(source, start, end));
    });
    return common;
  }

  without(...others: ReadonlyIdSet[]): IdSet {
    const rest = this.clone();
    for (const other of others) rest.removeAll(rest.intersect(other));
    return rest;
  }
}

/** For each source: its number, then each range as its length and the gap before it, then a length of 0. */
export const idSetCodec: schema.Codec<ReadonlyIdSet> = {
  write(out, ids) {
    out.uint(ids.sources.size);
    for (const [source, counters] of ids.sources) {
      out.uint(source);
      let previousEnd = 0;
      counters.forEach((start, end) => {
        out.uint(end - start);
        out.uint(start - previousEnd);
        previousEnd = end;
      });
      out.uint(0);
    }
  },
  read(input) {
    const ids = new IdSet();
    for (let sources = input.uint(); sources > 0; sources--) {
      const source = input.uint();
      let end = 0;
      for (let length = input.uint(); length > 0; length = input.uint()) {
        const start = end + input.uint();
        end = start + length;
        if (end > Number.MAX_SAFE_INTEGER) throw new DecodeError('a range of ids ends past 2^53');
        ids.add(source, start, end);
      }
    }
    return ids;
  },
};
