/** What the declares of all clients share, and the limit on how much they may declare. */
import type { Catalog } from '../../federation/index.ts';
import { invalid } from '../errors.ts';
import type { Claims, CoreParts, Hooks } from '../feature.ts';
import type { Lookups } from '../lookups.ts';
import type { Policies } from '../policies/index.ts';
import type { RoutingTables, Walk } from '../routing/index.ts';
import type { AutoDelete } from './auto-delete.ts';

/** How many of each the federation may have, over all vhosts. */
export type Limits = Readonly<Record<'queue' | 'exchange' | 'binding', number>>;

export const DEFAULT_LIMITS: Limits = { queue: 100_000, exchange: 100_000, binding: 1_000_000 };

export interface DeclareParts extends Omit<CoreParts, 'store' | 'announce'> {
  readonly catalog: Catalog;
  readonly lookups: Lookups;
  readonly policies: Policies;
  readonly tables: RoutingTables;
  readonly walk: Walk;
  readonly autoDelete: AutoDelete;
  readonly limits: Limits;
  readonly claims: readonly Claims[];
  readonly hooks: readonly Hooks[];
}

/** Throws if the federation may have no more of a kind. */
export function checkLimit({ tables, limits }: DeclareParts, kind: keyof Limits): void {
  if (tables.counts[kind] >= limits[kind]) throw invalid(`the ${kind} limit (${limits[kind]}) is reached`);
}
