import type { BrokerId, Distance, Member } from '../../topology/index.ts';
import type { Entity } from '../entities.ts';
import type { WillHead } from '../messages.ts';

/** What a will says of one entity. */
export type WillEntry = Pick<Entity, 'holders' | 'clientBrokers'>;

/** What a broker leaves with its watchers, so that they can recover it. */
export interface Will {
  readonly head: WillHead;
  readonly distances: ReadonlyMap<BrokerId, Distance>;
  readonly entities: ReadonlyMap<string, WillEntry>;
}

/** A failed broker's whole chain: as far as its will gives it, then the rest of its site. */
export function chainOf(failed: BrokerId, site: readonly Member[], will: Will | undefined): BrokerId[] {
  const chain = new Set([...(will?.head.chain ?? []), ...site.map((member) => member.id)]);
  chain.delete(failed);
  return [...chain];
}

export function sameIds(a: readonly BrokerId[], b: readonly BrokerId[]): boolean {
  return a.length === b.length && a.every((id, index) => id === b[index]);
}
