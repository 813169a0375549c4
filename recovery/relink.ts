import type { BrokerId, Mesh } from '../topology/index.ts';
import type { Will } from './will.ts';

export interface NewLink {
  readonly from: BrokerId;
  readonly to: BrokerId;
}

/**
 * Closes the gap that a failed broker leaves. A former neighbour is orphaned if the way to it now has more
 * hops than it had through the failed broker, as in a broken ring. It gets a link from the former
 * neighbour that is nearest to this broker.
 */
export function planLinks(will: Will, mesh: Pick<Mesh, 'self' | 'distance'>): NewLink[] {
  const { links } = will.head;
  const hopsToFailed = links.includes(mesh.self.id) ? 1 : will.distances.get(mesh.self.id)?.hops;
  const [anchor, ...others] = links
    .flatMap((id) => {
      const distance = mesh.distance(id);
      return distance === undefined ? [] : [{ id, ...distance }];
    })
    .sort((a, b) => a.hops - b.hops || a.ms - b.ms);
  if (anchor === undefined || hopsToFailed === undefined) return [];
  return others.filter(({ hops }) => hops > hopsToFailed + 1).map(({ id }) => ({ from: anchor.id, to: id }));
}
