export interface Link<Item> {
  readonly item: Item;
  readonly list: LinkedList<Item>;
  previous: Link<Item> | undefined;
  next: Link<Item> | undefined;
}

/**
 * Items in the order in which they came. A `Set` would do, but it steps over every item that was deleted from its
 * front, again and again, and that is how a space is drained.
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

  /** The link keeps its `next`, for whoever stands on it. */
  remove({ previous, next }: Link<Item>): void {
    if (previous === undefined) this.first = next;
    else previous.next = next;
    if (next === undefined) this.last = previous;
    else next.previous = previous;
    this.size--;
  }

  /** Gives every item that is there throughout. It may or may not give those that come or go meanwhile. */
  *[Symbol.iterator](): Generator<Item> {
    for (let link = this.first; link !== undefined; link = link.next) yield link.item;
  }
}
