import { type Key, keyOf, type Template, type Tuple } from '../model/index.ts';
import { LinkedList, type Link } from './linked-list.ts';

/** Only this many leading fields are indexed. Later fields are compared tuple by tuple. */
const INDEXED_FIELDS = 16;

export interface Indexed<Item> {
  readonly tuple: Tuple;
  /** The item's places in the index's lists. It must be empty at first, and only `FieldIndex` changes it. */
  links: readonly Link<Item>[];
}

interface Group<Item> {
  readonly all: LinkedList<Item>;
  /** One map for each field's position. Most values occur once, and are then stored without a list. */
  readonly columns: Map<Key, Item | LinkedList<Item>>[];
}

/** An index of tuples by their number of fields and by each field's value. It keeps the order of insertion. */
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

  /** The item must be in the index. */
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

  /** Returns a superset of the matches. Tuples may be added and removed during the iteration. */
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
