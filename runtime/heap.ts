/** A binary min-heap from which any item can be removed. Each item stores its own index in its field `slot`. */
export class Heap<Slot extends string, Item extends Record<Slot, number>> {
  private readonly items: Item[] = [];

  constructor(
    private readonly slot: Slot,
    private readonly compare: (a: Item, b: Item) => number,
  ) {}

  get size(): number {
    return this.items.length;
  }

  get least(): Item | undefined {
    return this.items[0];
  }

  add(item: Item): void {
    this.sift(item, this.items.push(item) - 1);
  }

  /** Does nothing if the item isn't in the heap. */
  remove(item: Item): void {
    if (this.items[item[this.slot]] !== item) return;
    const last = this.items.pop() as Item;
    if (last !== item) this.sift(last, item[this.slot]);
  }

  /** Moves the item up or down from the vacant index `at` to where it belongs. */
  private sift(item: Item, at: number): void {
    const { items, compare } = this;
    while (at > 0 && compare(item, items[(at - 1) >> 1] as Item) < 0) at = this.pull((at - 1) >> 1, at);
    for (let child = 2 * at + 1; child < items.length; child = 2 * at + 1) {
      if (child + 1 < items.length && compare(items[child + 1] as Item, items[child] as Item) < 0) child++;
      if (compare(items[child] as Item, item) >= 0) break;
      at = this.pull(child, at);
    }
    this.put(item, at);
  }

  /** Returns the index that is now vacant. */
  private pull(from: number, to: number): number {
    this.put(this.items[from] as Item, to);
    return from;
  }

  private put(item: Record<Slot, number>, at: number): void {
    this.items[at] = item as Item;
    item[this.slot] = at;
  }
}
