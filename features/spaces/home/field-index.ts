import { type Key, keyOf, type Template, type Tuple } from '../model/index.ts';
import { LinkedList, type Link } from './linked-list.ts';

/** Later fields are compared, and not looked up. */
const INDEXED_FIELDS = 16;

export interface Indexed<Item> {
  readonly tuple: Tuple;
  /** The lookup's own. Empty at first. */
  links: readonly Link<Item>[];
}

interface Group<Item> {
  readonly all: LinkedList<Item>;
  /** For each position. Most values occur once, and then there is no chain. */
  readonly columns: Map<Key, Item | LinkedList<Item>>[];
}

/** Tuples by their number of fields and by the value of each field, in the order in which they came. */
export class FieldIndex<Item extends Indexed<Item>> {
  readonly all = new LinkedList<Item>();
  private readonly groups = new Map<number, Group<Item>>();

  add(item: Item): void {
    const { tuple } = item;
    const group = this.groups.get(tuple.length) ?? {
      all: new LinkedList(),
      columns: tuple.slice(0, INDEXED_FIELDS).map(() => new Map<Key, Item | LinkedList<Item>>()),
    };
    this.groups.set(tuple.length, group);
    const lists = [this.all, group.all];
    for (const [position, column] of group.columns.entries()) {
      const key = keyOf(tuple[position] ?? null);
      const found = column.get(key);
      if (found === undefined) column.set(key, item);
      else lists.push(found instanceof LinkedList ? found : this.startList(column, key, found));
    }
    item.links = lists.map((list) => list.add(item));
  }

  /** It must be there. */
  remove(item: Item): void {
    const { tuple } = item;
    const group = this.groups.get(tuple.length) as Group<Item>;
    for (const link of item.links) link.list.remove(link);
    item.links = [];
    if (group.all.size === 0) this.groups.delete(tuple.length);
    for (const [position, column] of group.columns.entries()) {
      const key = keyOf(tuple[position] ?? null);
      const found = column.get(key);
      if (!(found instanceof LinkedList) || found.size === 0) column.delete(key);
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
      if (!(found instanceof LinkedList)) return found === undefined ? [] : [found];
      if (found.size < fewest.size) fewest = found;
    }
    return fewest;
  }

  private startList(column: Group<Item>['columns'][number], key: Key, first: Item): LinkedList<Item> {
    const list = new LinkedList<Item>();
    first.links = [...first.links, list.add(first)];
    column.set(key, list);
    return list;
  }
}
