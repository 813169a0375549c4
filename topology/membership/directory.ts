import { isDeepStrictEqual } from 'node:util';
import { Reader, Writer } from '../../runtime/index.ts';
import type { BrokerId, Member } from '../mesh.ts';
import { appendix, type LinkList, linkList, siteAppendix, standing } from '../wire.ts';

/** A record as it is flooded and stored. */
export interface EncodedRecord {
  readonly boot: number;
  readonly sequence: number;
  readonly body: Buffer;
}

/** The latest that a broker said of itself, or the note that it was forgotten. */
export interface MemberRecord extends EncodedRecord {
  readonly member: Member;
  readonly forgotten: boolean;
  readonly links: LinkList;
  /** Where the links start in the body. */
  readonly linksOffset: number;
}

/** A broker in the graph of links. */
export interface Vertex {
  /** Counts from 0, and never changes. */
  readonly index: number;
  record: MemberRecord;
  edges: readonly Edge[] | undefined;
}

interface Edge {
  readonly to: Vertex;
  readonly rttMs: number;
}

function readAppendix(input: Reader): Pick<Member, 'room' | 'secureAddress' | 'version' | 'mobile'> {
  const first = input.remaining > 0 ? appendix.read(input) : {};
  return input.remaining > 0 ? { ...first, ...siteAppendix.read(input) } : first;
}

/** Decodes a record. Usually only its links differ from the `earlier` one of that boot, whose `Member` is then reused. */
export function decodeRecord(encoded: EncodedRecord, earlier?: MemberRecord): MemberRecord {
  const { boot, sequence } = encoded;
  // The body is copied, since a view would keep alive the whole buffer that it came in.
  const body = Buffer.from(encoded.body);
  if (earlier && body.subarray(0, earlier.linksOffset).compare(earlier.body, 0, earlier.linksOffset) === 0) {
    const { member, forgotten, linksOffset } = earlier;
    const rest = new Reader(body, linksOffset);
    const links = linkList.read(rest);
    const { room, secureAddress } = readAppendix(rest);
    if (secureAddress === member.secureAddress && isDeepStrictEqual(room, member.room))
      return { boot, sequence, body, member, forgotten, linksOffset, links };
  }
  const input = new Reader(body);
  const { forgotten, ...profile } = standing.read(input);
  const linksOffset = input.offset;
  const links = linkList.read(input);
  const member = { ...profile, boot, ...readAppendix(input) };
  return { boot, sequence, body, member, forgotten, linksOffset, links };
}

export function encodeBody(member: Member, forgotten: boolean, links: LinkList): Buffer {
  const out = new Writer();
  standing.write(out, { ...member, capacity: member.capacity, forgotten });
  linkList.write(out, links);
  appendix.write(out, { room: member.room, secureAddress: member.secureAddress });
  siteAppendix.write(out, { version: member.version ?? 1, mobile: member.mobile ?? false });
  return out.take();
}

/** The link-state database: the latest record of each known broker, this one included, and the graph that they make. */
export class Directory {
  private readonly byId = new Map<BrokerId, Vertex>();
  private readonly byBoot = new Map<number, Vertex>();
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
    for (const { boot, rttUs } of vertex.record.links) {
      const to = this.byBoot.get(boot);
      if (to?.record.links.some((back) => back.boot === vertex.record.boot))
        edges.push({ to, rttMs: rttUs / 1000 });
    }
    vertex.edges = edges;
    return edges;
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
    vertex.record = record;
    vertex.edges = undefined;
    this.dropEdges(record, old);
    if (old !== undefined) this.dropEdges(old, record);
    if (old?.member === record.member) return false;
    if (old !== undefined) this.byBoot.delete(old.boot);
    this.byId.set(record.member.id, vertex);
    this.byBoot.set(record.boot, vertex);
    this.sorted = undefined;
    return true;
  }

  /** Clears the cached edges of the neighbours that one version of a record names and the other doesn't. */
  private dropEdges(record: MemberRecord, other: MemberRecord | undefined): void {
    for (const { boot } of record.links) {
      if (other?.boot === record.boot && other.links.some((link) => link.boot === boot)) continue;
      const neighbour = this.byBoot.get(boot);
      if (neighbour !== undefined) neighbour.edges = undefined;
    }
  }
}
