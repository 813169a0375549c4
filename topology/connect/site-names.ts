import type { Crossing, Group, Groups } from '../membership/index.ts';
import type { BrokerId, Member } from '../mesh.ts';

/**
 * Tells which site a broker is at, for the planning of links. That is its subnet, except that each part of this
 * broker's own subnet behind a thin link counts as a site. Such a part is named after one of its brokers, and they keep
 * the name while they are unreachable.
 */
export class SiteNames {
  private readonly parts = new Map<BrokerId, string>();

  get isEmpty(): boolean {
    return this.parts.size === 0;
  }

  of({ id, subnet }: Member): string {
    return this.parts.get(id) ?? subnet;
  }

  /** `isReachedFar` says whether a route with a far link leads to a broker. */
  update(subnet: string, { own, crossings }: Groups, isReachedFar: (id: BrokerId) => boolean): void {
    for (const id of own.ids) this.parts.delete(id);
    const isInside = ({ ends }: Crossing): boolean =>
      ends.every(({ record }) => record.member.subnet === subnet);
    for (const { groups } of crossings.filter(isInside)) {
      const [a, b] = groups.map((group) => (group === own ? undefined : this.nameOf(group)));
      for (const [side, group] of groups.entries()) {
        const name = side === 0 ? a : b;
        if (name === undefined) continue;
        // Two parts were taken for one until the link between them was seen to be thin.
        const distinct = a === b ? (group.ids[0] as BrokerId) : name;
        for (const id of group.ids.filter(isReachedFar)) this.parts.set(id, distinct);
      }
    }
  }

  private nameOf({ ids }: Group): string {
    return ids.flatMap((id) => this.parts.get(id) ?? []).sort()[0] ?? (ids[0] as BrokerId);
  }
}
