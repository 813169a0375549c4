import type { BrokerId, Member } from '../mesh.ts';
import { THIN, worseOf } from './grade.ts';
import type { Edge, Graph, Vertex } from './graph.ts';
import { Groups } from './groups.ts';
import type { MemberRecord } from './record.ts';

/** The link-state database: the latest record of each known broker, this one included, and the graph that they make. */
export class Directory implements Graph {
  /** Rises with each record that is put. */
  revision = 0;
  /** Rises when more than a broker's links has changed. */
  memberRevision = 0;
  private readonly byId = new Map<BrokerId, Vertex>();
  private readonly byBoot = new Map<number, Vertex>();
  private groups: Groups | undefined;
  private sorted: readonly Member[] | undefined;

  get size(): number {
    return this.byId.size;
  }

  records(): MemberRecord[] {
    return Array.from(this.byId.values(), (vertex) => vertex.record);
  }

  get(id: BrokerId): MemberRecord | undefined {
    return this.byId.get(id)?.record;
  }

  ofBoot(boot: number): MemberRecord | undefined {
    return this.byBoot.get(boot)?.record;
  }

  member(id: BrokerId): Member | undefined {
    const record = this.get(id);
    return record?.forgotten === false ? record.member : undefined;
  }

  /** In id order. The same array until a member changes. */
  members(): readonly Member[] {
    this.sorted ??= this.records()
      .filter((record) => !record.forgotten)
      .map((record) => record.member)
      .sort((a, b) => (a.id < b.id ? -1 : 1));
    return this.sorted;
  }

  /** The broker must be known. */
  vertex(id: BrokerId): Vertex {
    return this.byId.get(id) as Vertex;
  }

  /** A link counts only if the records of both ends name the other's present boot. */
  edges(vertex: Vertex): readonly Edge[] {
    if (vertex.edges !== undefined) return vertex.edges;
    const edges: Edge[] = [];
    for (const { boot, rttUs, grade } of vertex.record.links) {
      const to = this.byBoot.get(boot);
      const back = to?.record.links.find((link) => link.boot === vertex.record.boot);
      if (to === undefined || back === undefined) continue;
      const joinsSites = to.record.member.subnet !== vertex.record.member.subnet;
      const worse = worseOf(grade, back.grade);
      edges.push({
        to,
        rttMs: rttUs / 1000,
        grade: worse,
        joinsSites,
        isFar: joinsSites || (worse & THIN) !== 0,
      });
    }
    vertex.edges = edges;
    return edges;
  }

  groupsFrom(self: BrokerId): Groups {
    if (this.groups?.own.ids.includes(self) !== true) this.groups = new Groups(this, this.vertex(self));
    return this.groups;
  }

  /** The links in one broker's record, whether or not the other end confirms them. */
  announcedLinks(id: BrokerId): { readonly to: BrokerId; readonly rttMs: number }[] {
    return (this.get(id)?.links ?? []).flatMap(({ boot, rttUs }) => {
      const other = this.ofBoot(boot);
      return other?.forgotten === false ? [{ to: other.member.id, rttMs: rttUs / 1000 }] : [];
    });
  }

  /** Returns whether more than the broker's links changed. */
  put(record: MemberRecord): boolean {
    const known = this.byId.get(record.member.id);
    const old = known?.record;
    const vertex = known ?? { index: this.byId.size, record, edges: undefined };
    this.revision++;
    this.groups = undefined;
    vertex.record = record;
    vertex.edges = undefined;
    this.dropEdges(record, old);
    if (old !== undefined) this.dropEdges(old, record);
    if (old?.member === record.member && old.calls.join() === record.calls.join()) return false;
    this.memberRevision++;
    if (old !== undefined) this.byBoot.delete(old.boot);
    this.byId.set(record.member.id, vertex);
    this.byBoot.set(record.boot, vertex);
    this.sorted = undefined;
    return true;
  }

  /** Clears the cached edges of the neighbours that one version of a record names and the other doesn't, or grades otherwise. */
  private dropEdges(record: MemberRecord, other: MemberRecord | undefined): void {
    const isSameRun = other?.boot === record.boot;
    for (const { boot, grade } of record.links) {
      if (isSameRun && other.links.some((link) => link.boot === boot && link.grade === grade)) continue;
      const neighbour = this.byBoot.get(boot);
      if (neighbour !== undefined) neighbour.edges = undefined;
    }
  }
}
