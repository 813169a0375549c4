import { DecodeError, type schema } from '../../runtime/index.ts';
import { RangeSet, type ReadonlyRangeSet } from './range-set.ts';

/**
 * A set of message ids within one queue. An id is a source and a counter. The source is a random number
 * below 2^53 that an origin draws when it starts to publish to the queue; the counter rises from 0.
 */
export interface ReadonlyIdSet {
  readonly size: number;
  /** The counters of each source that has any. The map may be a snapshot, so don't keep it across a change. */
  readonly sources: ReadonlyMap<number, ReadonlyRangeSet>;
  readonly sourceCount: number;
  /** The source of all its ids, or -1 if it has none or several. */
  readonly soleSource: number;
  /** Undefined if the source has none. */
  countersOf(source: number): ReadonlyRangeSet | undefined;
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

/**
 * Each queue has a dozen id sets and makes more for each batch. Most have one source, so they avoid allocating a map.
 */
export class IdSet implements ReadonlyIdSet {
  size = 0;
  /** While `several` is undefined, this is the only source. Its emptied counters are kept for the ids that follow. */
  private source = -1;
  private counters: RangeSet | undefined = undefined;
  private several: Map<number, RangeSet> | undefined = undefined;

  static of(source: number, start: number, end = start + 1): IdSet {
    const ids = new IdSet();
    ids.add(source, start, end);
    return ids;
  }

  get sources(): ReadonlyMap<number, ReadonlyRangeSet> {
    return this.several ?? this.asMap();
  }

  get sourceCount(): number {
    return this.several?.size ?? Math.min(this.size, 1);
  }

  get soleSource(): number {
    if (this.sourceCount !== 1) return -1;
    return this.several === undefined ? this.source : (this.several.keys().next().value as number);
  }

  countersOf(source: number): RangeSet | undefined {
    if (this.several !== undefined) return this.several.get(source);
    return source === this.source && this.size > 0 ? this.counters : undefined;
  }

  has(source: number, counter: number): boolean {
    return this.countersOf(source)?.has(counter) ?? false;
  }

  add(source: number, start: number, end = start + 1): void {
    if (start >= end) return;
    const counters = this.countersOf(source) ?? this.admit(source);
    const before = counters.size;
    counters.add(start, end);
    this.size += counters.size - before;
  }

  remove(source: number, start: number, end = start + 1): void {
    const counters = this.countersOf(source);
    if (counters === undefined) return;
    const before = counters.size;
    counters.remove(start, end);
    // The ranges that a faulty member claims can add up past 2^53, where the sum is no longer exact.
    this.size = this.size > Number.MAX_SAFE_INTEGER ? this.count() : this.size - before + counters.size;
    if (counters.size === 0) this.several?.delete(source);
    if (this.size === 0) this.several = undefined;
  }

  addAll(ids: ReadonlyIdSet): void {
    if (ids === this || ids.size === 0) return;
    const start = startOfOnlyRange(ids);
    if (start >= 0) this.add(ids.soleSource, start, start + ids.size);
    else ids.forEachRange((source, from, to) => this.add(source, from, to));
  }

  removeAll(ids: ReadonlyIdSet): void {
    if (this.size === 0 || ids.size === 0) return;
    const start = startOfOnlyRange(ids);
    if (start >= 0) this.remove(ids.soleSource, start, start + ids.size);
    else
      (ids === this ? this.clone() : ids).forEachRange((source, from, to) => this.remove(source, from, to));
  }

  forEachRange(visit: (source: number, start: number, end: number) => void): void {
    const start = startOfOnlyRange(this);
    if (start >= 0) visit(this.soleSource, start, start + this.size);
    else if (this.several === undefined) this.counters?.forEach((from, to) => visit(this.source, from, to));
    else
      for (const [source, counters] of this.several) counters.forEach((from, to) => visit(source, from, to));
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
      other.countersOf(source)?.forEachWithin(from, to, (start, end) => common.add(source, start, end));
    });
    return common;
  }

  without(...others: ReadonlyIdSet[]): IdSet {
    const rest = this.clone();
    for (const other of others) rest.removeAll(rest.intersect(other));
    return rest;
  }

  private count(): number {
    return Array.from(this.sources.values()).reduce((sum, { size }) => sum + size, 0);
  }

  private asMap(): Map<number, RangeSet> {
    const map = new Map<number, RangeSet>();
    return this.size === 0 ? map : map.set(this.source, this.counters as RangeSet);
  }

  private admit(source: number): RangeSet {
    if (this.size === 0 && source === this.source) return this.counters as RangeSet;
    const counters = new RangeSet();
    if (this.size === 0) {
      this.source = source;
      this.counters = counters;
    } else (this.several ??= this.asMap()).set(source, counters);
    return counters;
  }
}

/** The first counter, if the set is exactly one range, and otherwise -1. */
function startOfOnlyRange(ids: ReadonlyIdSet): number {
  const counters = ids.countersOf(ids.soleSource);
  return counters === undefined || counters.isRagged ? -1 : counters.first();
}

/** The encoding is, for each source: its number, each range as its length and the gap before it, and a length of 0. */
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
