/**
 * The reachable brokers as groups, and the links between those. A group is the brokers that near links join, so a site
 * is one group unless it is split inside or has a thin link.
 */
import type { BrokerId } from '../mesh.ts';
import type { Graph, Vertex } from './graph.ts';

export interface Group {
  /** In id order. */
  readonly ids: readonly BrokerId[];
}

/** A far link between two groups. */
export interface Crossing {
  /** The lower id first. */
  readonly ends: readonly [Vertex, Vertex];
  readonly groups: readonly [Group, Group];
  readonly grade: number;
  /** The longer of the round trips that its ends announce. */
  readonly rttMs: number;
}

export function groupOf(graph: Graph, start: Vertex): Set<Vertex> {
  const group = new Set([start]);
  for (const vertex of group) for (const { to, isFar } of graph.edges(vertex)) if (!isFar) group.add(to);
  return group;
}

export class Groups {
  readonly byBroker = new Map<BrokerId, Group>();
  readonly crossings: Crossing[] = [];
  readonly own: Group;

  constructor(graph: Graph, self: Vertex) {
    const reached: Vertex[] = [];
    const enter = (entry: Vertex): Group => {
      const { id } = entry.record.member;
      const known = this.byBroker.get(id);
      if (known !== undefined) return known;
      const vertices = [...groupOf(graph, entry)];
      const group = { ids: vertices.map(({ record }) => record.member.id).sort() };
      for (const each of group.ids) this.byBroker.set(each, group);
      reached.push(...vertices);
      return group;
    };
    this.own = enter(self);
    for (const from of reached) {
      for (const { to, isFar, grade, rttMs } of graph.edges(from)) {
        if (!isFar) continue;
        const groups = [enter(from), enter(to)] as const;
        if (groups[0] === groups[1] || from.record.member.id > to.record.member.id) continue;
        const backMs = graph.edges(to).find((edge) => edge.to === from)?.rttMs ?? 0;
        this.crossings.push({ ends: [from, to], groups, grade, rttMs: Math.max(rttMs, backMs) });
      }
    }
  }
}
