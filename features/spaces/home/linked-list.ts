export interface Link<Item> {
  readonly item: Item;
  readonly list: LinkedList<Item>;
  previous: Link<Item> | undefined;
  next: Link<Item> | undefined;
}

/**
 * A doubly linked list in insertion order, for the field index. Iterating a `Set` would be too slow: it steps over the
 * items that were deleted from its front every time, and a space is usually drained from the front.
 */
export class LinkedList<Item> implements Iterable<Item> {
  size = 0;
  private first: Link<Item> | undefined;
  private last: Link<Item> | undefined;

  add(item: Item): Link<Item> {
    const link: Link<Item> = { item, list: this, previous: this.last, next: undefined };
    if (this.last === undefined) this.first = link;
    else this.last.next = link;
    this.last = link;
    this.size++;
    return link;
  }

  /** The removed link keeps its `next`, so that an iterator that is paused on it can go on. */
  remove({ previous, next }: Link<Item>): void {
    if (previous === undefined) this.first = next;
    else previous.next = next;
    if (next === undefined) this.last = previous;
    else next.previous = previous;
    this.size--;
  }

  /** Yields every item that stays throughout. Items that are added or removed meanwhile may or may not appear. */
  *[Symbol.iterator](): Generator<Item> {
    for (let link = this.first; link !== undefined; link = link.next) yield link.item;
  }
}
