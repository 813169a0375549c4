import { type Key, keyOf, type Template, type Tuple } from '../model/index.ts';
import { Chain, type Link } from './chain.ts';

/** Later fields are compared, and not looked up. */
const INDEXED_FIELDS = 16;

export interface Indexed<Item> {
  readonly tuple: Tuple;
  /** The lookup's own. Empty at first. */
  links: readonly Link<Item>[];
}

interface Group<Item> {
  readonly all: Chain<Item>;
  /** For each position. Most values occur once, and then there is no chain. */
  readonly columns: Map<Key, Item | Chain<Item>>[];
}

/** Tuples by their number of fields and by the value of each field, in the order in which they came. */
export class Lookup<Item extends Indexed<Item>> {
  readonly all = new Chain<Item>();
  private readonly groups = new Map<number, Group<Item>>();

  add(item: Item): void {
    const { tuple } = item;
    const group = this.groups.get(tuple.length) ?? {
      all: new Chain(),
      columns: tuple.slice(0, INDEXED_FIELDS).map(() => new Map<Key, Item | Chain<Item>>()),
    };
    this.groups.set(tuple.length, group);
    const chains = [this.all, group.all];
    for (const [position, column] of group.columns.entries()) {
      const key = keyOf(tuple[position] ?? null);
      const found = column.get(key);
      if (found === undefined) column.set(key, item);
      else chains.push(found instanceof Chain ? found : this.startChain(column, key, found));
    }
    item.links = chains.map((chain) => chain.add(item));
  }

  /** It must be there. */
  remove(item: Item): void {
    const { tuple } = item;
    const group = this.groups.get(tuple.length) as Group<Item>;
    for (const link of item.links) link.chain.remove(link);
    item.links = [];
    if (group.all.size === 0) this.groups.delete(tuple.length);
    for (const [position, column] of group.columns.entries()) {
      const key = keyOf(tuple[position] ?? null);
      const found = column.get(key);
      if (!(found instanceof Chain) || found.size === 0) column.delete(key);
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
      if (!(found instanceof Chain)) return found === undefined ? [] : [found];
      if (found.size < fewest.size) fewest = found;
    }
    return fewest;
  }

  private startChain(column: Group<Item>['columns'][number], key: Key, first: Item): Chain<Item> {
    const chain = new Chain<Item>();
    first.links = [...first.links, chain.add(first)];
    column.set(key, chain);
    return chain;
  }
}
