/**
 * The reachable brokers as groups, and the links between those. A group is the brokers of one site that the site's own
 * links join, so a site is one group unless it is split inside.
 */
import type { BrokerId } from '../mesh.ts';
import type { Directory, Vertex } from './directory.ts';

export interface Group {
  readonly site: string;
  /** In id order. */
  readonly ids: readonly BrokerId[];
}

/** A link between two sites. */
export interface Crossing {
  /** The lower id first. */
  readonly ends: readonly [Vertex, Vertex];
  readonly groups: readonly [Group, Group];
  readonly grade: number;
  /** The longer of the round trips that its ends announce. */
  readonly rttMs: number;
}

export function groupOf(directory: Directory, start: Vertex): Set<Vertex> {
  const group = new Set([start]);
  for (const vertex of group)
    for (const { to, joinsSites } of directory.edges(vertex)) if (!joinsSites) group.add(to);
  return group;
}

export class Groups {
  readonly byBroker = new Map<BrokerId, Group>();
  readonly crossings: Crossing[] = [];
  readonly own: Group;

  constructor(directory: Directory, self: BrokerId) {
    const reached: Vertex[] = [];
    const enter = (entry: Vertex): Group => {
      const { id, subnet } = entry.record.member;
      const known = this.byBroker.get(id);
      if (known !== undefined) return known;
      const vertices = [...groupOf(directory, entry)];
      const group = { site: subnet, ids: vertices.map(({ record }) => record.member.id).sort() };
      for (const each of group.ids) this.byBroker.set(each, group);
      reached.push(...vertices);
      return group;
    };
    this.own = enter(directory.vertex(self));
    for (const from of reached) {
      for (const { to, joinsSites, grade, rttMs } of directory.edges(from)) {
        if (!joinsSites) continue;
        const groups = [enter(from), enter(to)] as const;
        if (from.record.member.id > to.record.member.id) continue;
        const backMs = directory.edges(to).find((edge) => edge.to === from)?.rttMs ?? 0;
        this.crossings.push({ ends: [from, to], groups, grade, rttMs: Math.max(rttMs, backMs) });
      }
    }
  }
}
