/** A binary heap from which any item can be removed. Each item notes its place in the field `slot`. */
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

  remove(item: Item): void {
    const last = this.items.pop() as Item;
    if (last !== item) this.sift(last, item[this.slot]);
  }

  private sift(item: Item, from: number): void {
    const { items } = this;
    const isLess = (a: number, b: Item): boolean => a < items.length && this.compare(items[a] as Item, b) < 0;
    let at = from;
    while (at > 0 && this.compare(item, items[(at - 1) >> 1] as Item) < 0) at = this.pull((at - 1) >> 1, at);
    for (let left = 2 * at + 1; left < items.length; left = 2 * at + 1) {
      const child = isLess(left + 1, items[left] as Item) ? left + 1 : left;
      if (!isLess(child, item)) break;
      at = this.pull(child, at);
    }
    this.put(item, at);
  }

  /** Returns the place that is now free. */
  private pull(from: number, to: number): number {
    this.put(this.items[from] as Item, to);
    return from;
  }

  private put(item: Item, at: number): void {
    this.items[at] = item;
    (item as Record<Slot, number>)[this.slot] = at;
  }
}
