/** Fits entities that have reservations on to the surviving brokers, by Toyoda's multidimensional knapsack heuristic. */
import type { BrokerId } from '../../topology/index.ts';

/** Shares of capacities, from 0 to 1, by a name for the resource: a link's bandwidth, a broker's memory or disk. */
export type Usage = ReadonlyMap<string, number>;

/** All that recovery knows of reservations. */
export interface Demands {
  /** The keys of the entities that have any. */
  classes(): ReadonlyMap<string, 'hard' | 'soft'>;
  /** What an entity would take with these holders, the home first. Undefined if its deadlines can't be kept there. */
  needs(key: string, holders: readonly BrokerId[]): Usage | undefined;
  /** What the other entities have been granted. */
  taken(except: ReadonlySet<string>): Usage;
}

export interface Option {
  readonly to: BrokerId;
  readonly hasData: boolean;
  readonly needs: Usage;
}

export interface Item {
  readonly key: string;
  readonly isHard: boolean;
  /** Of options that cost the same, the first is taken. */
  readonly options: readonly Option[];
}

function fits(needs: Usage, used: Usage): boolean {
  for (const [resource, share] of needs) if (share + (used.get(resource) ?? 0) > 1) return false;
  return true;
}

/**
 * Toyoda's penalty: each need is weighted by how full its resource is already. The small constant weighs all resources
 * alike while none is used, and keeps an unused one from being free.
 */
function penalty(needs: Usage, used: Usage): number {
  let sum = 0;
  for (const [resource, share] of needs) sum += share * (0.05 + (used.get(resource) ?? 0));
  return sum;
}

/** The cheapest option that fits. One that has the data beats any that hasn't. */
function bestOption({ options }: Item, used: Usage): { option: Option; penalty: number } | undefined {
  let best: { option: Option; penalty: number } | undefined;
  for (const option of options) {
    if (!fits(option.needs, used) || (best?.option.hasData && !option.hasData)) continue;
    const cost = penalty(option.needs, used);
    if (best === undefined || cost < best.penalty || option.hasData !== best.option.hasData)
      best = { option, penalty: cost };
  }
  return best;
}

/** Repeatedly places the item that costs least, all hard ones first. Items that fit nowhere are left out. */
export function pack(items: readonly Item[], taken: Usage): Map<string, BrokerId> {
  const used = new Map(taken);
  const homes = new Map<string, BrokerId>();
  for (const isHard of [true, false]) {
    const left = new Set(items.filter((item) => item.isHard === isHard));
    while (left.size > 0) {
      let next: { item: Item; option: Option; penalty: number } | undefined;
      for (const item of left) {
        const best = bestOption(item, used);
        if (best === undefined) left.delete(item);
        else if (next === undefined || best.penalty < next.penalty) next = { item, ...best };
      }
      if (next === undefined) break;
      left.delete(next.item);
      homes.set(next.item.key, next.option.to);
      for (const [resource, share] of next.option.needs)
        used.set(resource, (used.get(resource) ?? 0) + share);
    }
  }
  return homes;
}
