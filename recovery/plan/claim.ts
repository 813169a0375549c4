/** Decides which of a failed broker's entities this side of a possible network split should take. */
import type { BrokerId, Member } from '../../topology/index.ts';
import type { Claimed, Entity } from '../entities.ts';
import type { Will } from '../will/index.ts';

/** After this long, a small island that may be all that is left also takes what it neither holds nor needs. */
export const ISLAND_PATIENCE_MS = 30_000;

/** How a failure looks from the brokers that can still reach each other. */
export interface Island {
  /** It has at least half of its site. */
  readonly large: boolean;
  /** How many of the site's brokers are unreachable. */
  readonly missing: number;
}

/** `site` has the members that count. */
export function islandOf(site: readonly Member[], reachable: (id: BrokerId) => boolean): Island {
  const missing = site.filter(({ id }) => !reachable(id)).length;
  return { large: missing * 2 <= site.length, missing };
}

/**
 * Which of a failed broker's entities an island takes: `all`, those that it holds or needs (`held`), or only
 * those that it needs. Taking an entity whose home is alive beyond a cut costs a merge later, so a small
 * island, which is more likely the one cut off, holds back.
 */
type Claim = 'all' | 'held' | 'needed';

interface Circumstances {
  readonly island: Island;
  readonly backstop: boolean;
  /** The failed broker's end closed the link. A network cut doesn't do that, so the broker has really stopped. */
  readonly closed: boolean;
  readonly tolerance: number;
  readonly goneMs: number;
}

export function claimOf({ island, backstop, closed, tolerance, goneMs }: Circumstances): Claim {
  if (backstop) return island.large ? 'held' : 'needed';
  if (island.large || closed) return 'all';
  return island.missing <= tolerance && goneMs >= ISLAND_PATIENCE_MS ? 'all' : 'held';
}

/**
 * The entities to move, with their reachable holders and client brokers. The catalog says what is homed at the
 * failed broker, so the will may lag. The will adds the client brokers, and any holder that the catalog lacks.
 */
export function claimed(
  homed: readonly Entity[],
  will: Will | undefined,
  claim: Claim,
  here: { readonly id: BrokerId; readonly needs: ReadonlySet<string>; reachable(id: BrokerId): boolean },
): Claimed[] {
  const isReachable = (id: BrokerId): boolean => here.reachable(id);
  const reachableOf = (a: readonly BrokerId[], b: readonly BrokerId[] | undefined): readonly BrokerId[] =>
    b === undefined ? a.filter(isReachable) : [...new Set(a.concat(b))].filter(isReachable);
  const entities: Claimed[] = [];
  for (const { key, epoch, home, holders: listed } of homed) {
    const entry = will?.entities.get(key);
    const holders = reachableOf(listed, entry?.holders);
    const clientBrokers = reachableOf(here.needs.has(key) ? [here.id] : [], entry?.clientBrokers);
    if (claim === 'all' || clientBrokers.length > 0 || (claim === 'held' && holders.length > 0))
      entities.push({ key, epoch, home, holders, clientBrokers });
  }
  return entities;
}
