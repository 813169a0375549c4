import type { BrokerId, Mesh } from '../topology/index.ts';
import type { Will } from './will/index.ts';

export interface NewLink {
  readonly from: BrokerId;
  readonly to: BrokerId;
}

/**
 * Plans the links that close the gap which a failed broker leaves. Its former neighbour nearest to this broker, the
 * anchor, links to each other one that is orphaned: now more hops away than it was through the failed broker, as in a
 * broken ring. That shows in this broker's own routes, or in the links that the two brokers' wills name.
 */
export function planLinks(
  will: Will,
  mesh: Pick<Mesh, 'self' | 'distance'>,
  linksOf: (id: BrokerId) => readonly BrokerId[] | undefined,
): NewLink[] {
  const { links } = will.head;
  const [anchor, ...others] = links
    .flatMap((id) => {
      const distance = mesh.distance(id);
      return distance === undefined ? [] : [{ id, ...distance }];
    })
    .sort((a, b) => a.hops - b.hops || a.ms - b.ms);
  if (anchor === undefined) return [];
  const anchorLinks = linksOf(anchor.id)?.filter((id) => mesh.distance(id) !== undefined);
  const isOrphaned = (id: BrokerId, hops: number): boolean => {
    const ownLinks = linksOf(id);
    if (anchorLinks === undefined || ownLinks === undefined) return hops > anchor.hops + 2;
    return !anchorLinks.some((between) => between === id || ownLinks.includes(between));
  };
  return others.filter(({ id, hops }) => isOrphaned(id, hops)).map(({ id }) => ({ from: anchor.id, to: id }));
}
