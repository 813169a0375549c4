import { Ranges } from './ranges.ts';

export interface ReadonlyRangeSet {
  /** How many numbers it holds. */
  readonly size: number;
  /** Whether the set has gaps, and so is more than one range. */
  readonly isRagged: boolean;
  has(value: number): boolean;
  /** The lowest number, or -1 if there is none. */
  first(): number;
  /** The lowest number that is at least `from`, or -1. */
  next(from: number): number;
  /** Each range, in rising order, with `end` excluded. The set must not change meanwhile. */
  forEach(visit: (start: number, end: number) => void): void;
  /** The same, for the parts that lie in [from, to). */
  forEachWithin(from: number, to: number, visit: (start: number, end: number) => void): void;
}

/** A set of whole numbers, stored as ranges. Most sets are a single range, which takes two numbers and no array. */
export class RangeSet implements ReadonlyRangeSet {
  size = 0;
  /** Without `ranges`, the set is the `size` numbers from here. */
  private start = 0;
  private ranges: Ranges | undefined = undefined;

  get isRagged(): boolean {
    return this.ranges !== undefined;
  }

  has(value: number): boolean {
    return value >= 0 && this.next(value) === value;
  }

  first(): number {
    return this.next(0);
  }

  next(from: number): number {
    if (this.ranges !== undefined) return this.ranges.next(from);
    const next = Math.max(from, this.start);
    return next < this.start + this.size ? next : -1;
  }

  forEach(visit: (start: number, end: number) => void): void {
    this.forEachWithin(0, Infinity, visit);
  }

  forEachWithin(from: number, to: number, visit: (start: number, end: number) => void): void {
    if (this.ranges !== undefined) return this.ranges.forEachWithin(from, to, visit);
    const start = from > this.start ? from : this.start;
    const end = to < this.start + this.size ? to : this.start + this.size;
    if (start < end) visit(start, end);
  }

  add(start: number, end: number): void {
    if (start >= end) return;
    if (this.size === 0) this.start = start;
    const ownEnd = this.start + this.size;
    if (this.ranges === undefined && start <= ownEnd && end >= this.start) {
      if (start < this.start) this.start = start;
      this.size = (end > ownEnd ? end : ownEnd) - this.start;
    } else {
      const ranges = this.spread();
      ranges.add(start, end);
      this.adopt(ranges);
    }
  }

  remove(start: number, end: number): void {
    const ownEnd = this.start + this.size;
    if (start >= end || this.size === 0) return;
    if (this.ranges !== undefined || (start > this.start && end < ownEnd)) {
      const ranges = this.spread();
      ranges.remove(start, end);
      this.adopt(ranges);
    } else if (start > this.start) {
      if (start < ownEnd) this.size = start - this.start;
    } else if (end > this.start) {
      this.start = end < ownEnd ? end : ownEnd;
      this.size = ownEnd - this.start;
    }
  }

  private spread(): Ranges {
    if (this.ranges !== undefined) return this.ranges;
    const ranges = new Ranges();
    ranges.add(this.start, this.start + this.size);
    return ranges;
  }

  private adopt(ranges: Ranges): void {
    this.size = ranges.size;
    this.ranges = ranges.size === 0 || ranges.isSingle ? undefined : ranges;
    if (ranges.isSingle) this.start = ranges.next(0);
  }
}
