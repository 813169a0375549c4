const SMALLEST_RING = 4;
/** A ring up to this size doesn't shrink, since most lists fill and empty with every batch. */
const KEPT_RING = 64;
const NO_RING: undefined[] = [];

/** A first-in, first-out list whose `shift` takes constant time at any length. */
export class Deque<Item> {
  /** Its size is a power of two, or 0 before the first item. */
  private ring: (Item | undefined)[] = NO_RING;
  private head = 0;
  private count = 0;

  get length(): number {
    return this.count;
  }

  push(item: Item): void {
    if (this.count === this.ring.length) this.resize(Math.max(SMALLEST_RING, this.count * 2));
    this.ring[this.place(this.count++)] = item;
  }

  /** The item that many places from the front. */
  at(index: number): Item | undefined {
    return index >= 0 && index < this.count ? this.ring[this.place(index)] : undefined;
  }

  shift(): Item | undefined {
    if (this.count === 0) return undefined;
    const item = this.ring[this.head];
    this.ring[this.head] = undefined;
    this.head = this.place(1);
    if (--this.count * 8 < this.ring.length && this.ring.length > KEPT_RING)
      this.resize(this.ring.length / 2);
    return item;
  }

  /** Removes and returns every item. */
  drain(): Item[] {
    const all = Array.from(this);
    this.ring = NO_RING;
    this.head = this.count = 0;
    return all;
  }

  *[Symbol.iterator](): IterableIterator<Item> {
    for (let index = 0; index < this.count; index++) yield this.ring[this.place(index)] as Item;
  }

  private place(index: number): number {
    return (this.head + index) & (this.ring.length - 1);
  }

  private resize(size: number): void {
    // oxlint-disable-next-line unicorn/no-new-array -- the other ways to make a long array are many times slower
    const ring = new Array<Item | undefined>(size).fill(undefined);
    for (let index = 0; index < this.count; index++) ring[index] = this.ring[this.place(index)];
    this.ring = ring;
    this.head = 0;
  }
}
