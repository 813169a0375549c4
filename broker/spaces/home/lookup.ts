import { type Key, keyOf, type Template } from '../template.ts';
import type { Tuple } from '../tuple.ts';

/** Later fields are compared, and not looked up. */
const INDEXED_FIELDS = 16;

interface Group<Item> {
  readonly all: Set<Item>;
  /** For each position. Most values occur once, and then there is no set. */
  readonly columns: Map<Key, Item | Set<Item>>[];
}

/** Tuples by their number of fields and by the value of each field, in the order in which they came. */
export class Lookup<Item extends { readonly tuple: Tuple }> {
  readonly all = new Set<Item>();
  private readonly groups = new Map<number, Group<Item>>();

  add(item: Item): void {
    const { tuple } = item;
    const group = this.groups.get(tuple.length) ?? {
      all: new Set(),
      columns: tuple.slice(0, INDEXED_FIELDS).map(() => new Map<Key, Item | Set<Item>>()),
    };
    this.groups.set(tuple.length, group);
    this.all.add(item);
    group.all.add(item);
    for (const [position, column] of group.columns.entries()) {
      const key = keyOf(tuple[position] ?? null);
      const found = column.get(key);
      if (found instanceof Set) found.add(item);
      else column.set(key, found === undefined ? item : new Set([found, item]));
    }
  }

  remove(item: Item): void {
    if (!this.all.delete(item)) return;
    const { tuple } = item;
    const group = this.groups.get(tuple.length) as Group<Item>;
    group.all.delete(item);
    if (group.all.size === 0) this.groups.delete(tuple.length);
    for (const [position, column] of group.columns.entries()) {
      const key = keyOf(tuple[position] ?? null);
      const found = column.get(key);
      if (!(found instanceof Set) || (found.delete(item) && found.size === 0)) column.delete(key);
    }
  }

  /** Every tuple that matches is among them. Tuples may be added and removed while they are gone through. */
  candidates({ arity, keys }: Template): Iterable<Item> {
    if (arity === undefined) return this.all;
    const group = this.groups.get(arity);
    if (group === undefined) return [];
    let fewest = group.all;
    for (const [position, key] of keys) {
      const column = group.columns[position];
      if (column === undefined) break;
      const found = column.get(key);
      if (!(found instanceof Set)) return found === undefined ? [] : [found];
      if (found.size < fewest.size) fewest = found;
    }
    return fewest;
  }
}
