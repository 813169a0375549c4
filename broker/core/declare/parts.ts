/** What the declares of all clients share, and the limit on how much they may declare. */
import type { Runtime } from '../../../runtime/index.ts';
import type { Catalog, Federation } from '../../federation/index.ts';
import type { Commits } from '../commits.ts';
import { invalid } from '../errors.ts';
import type { Claims, Hooks } from '../feature.ts';
import type { Policies } from '../policies/index.ts';
import type { ExchangeType, RoutingTables, Walk } from '../routing/index.ts';
import type { AutoDelete } from './auto-delete.ts';

/** How many of each the federation may have, over all vhosts. */
export type Limits = Readonly<Record<'queue' | 'exchange' | 'binding', number>>;

export const DEFAULT_LIMITS: Limits = { queue: 100_000, exchange: 100_000, binding: 1_000_000 };

export interface DeclareParts {
  readonly runtime: Runtime;
  readonly federation: Federation;
  readonly catalog: Catalog;
  readonly commits: Commits;
  readonly policies: Policies;
  readonly exchangeTypes: ReadonlyMap<string, ExchangeType>;
  readonly tables: RoutingTables;
  readonly walk: Walk;
  readonly autoDelete: AutoDelete;
  readonly limits: Limits;
  readonly claims: readonly Claims[];
  readonly hooks: readonly Hooks[];
  /** The name under which clients know a broker. */
  readonly nameOf: (broker: string) => string;
}

/** Throws if the federation may have no more of a kind. */
export function checkLimit({ tables, limits }: DeclareParts, kind: keyof Limits): void {
  if (tables.counts[kind] >= limits[kind]) throw invalid(`the ${kind} limit (${limits[kind]}) is reached`);
}
