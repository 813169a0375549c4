import { type Crossing, type Directory, type Group, METERED, THIN } from '../membership/index.ts';
import { knowsSites, type Member } from '../mesh.ts';
import type { SiteNames } from './site-names.ts';

/** Round trips are compared in bands. The first ends here, and each next one at four times the last. */
const FIRST_BAND_MS = 100;

function addTo<Key, Value>(sets: Map<Key, Set<Value>>, key: Key, value: Value): void {
  sets.set(key, (sets.get(key) ?? new Set<Value>()).add(value));
}

export function membersAt({ ends }: Crossing): Member[] {
  return ends.map(({ record }) => record.member);
}

/** A link to a broker of version 1 is that broker's business, since it would only dial it again. */
export function isGoverned(crossing: Crossing): boolean {
  return membersAt(crossing).every(knowsSites);
}

function hasMobileEnd(crossing: Crossing): boolean {
  return membersAt(crossing).some(({ mobile }) => mobile);
}

export function nameOfCrossing(crossing: Crossing): string {
  return membersAt(crossing)
    .map(({ id }) => id)
    .join(' ');
}

/**
 * Which sites are neighbours, and which links between sites are needed. Two sites are neighbours if a broker of one
 * calls the other. All this follows from the records alone, so brokers agree on it without negotiating.
 */
export class SiteMap {
  private readonly members = new Map<string, Set<Member>>();
  /** The sites that each site's fixed brokers call. */
  private readonly calls = new Map<string, Set<string>>();
  /** Calls in both directions, those of mobile brokers too. */
  private readonly ties = new Map<string, Set<string>>();

  constructor(
    private readonly directory: Directory,
    private readonly names: SiteNames,
  ) {
    for (const member of directory.members()) {
      const home = this.siteOf(member);
      addTo(this.members, home, member);
      for (const site of this.calledBy(directory.vertex(member.id).record.calls)) {
        if (!member.mobile) addTo(this.calls, home, site);
        addTo(this.ties, home, site);
        addTo(this.ties, site, home);
      }
    }
  }

  siteOf(member: Member): string {
    return this.names.of(member);
  }

  sitesOf(crossing: Crossing): [string, string] {
    const [a, b] = crossing.ends;
    return [this.siteOf(a.record.member), this.siteOf(b.record.member)];
  }

  /** The sites that a record's calls name, or that have the brokers which they name. */
  calledBy(calls: readonly string[]): string[] {
    return calls.map((call) => {
      const member = this.directory.member(call);
      return member === undefined ? call : this.siteOf(member);
    });
  }

  sites(): string[] {
    return [...this.members.keys()];
  }

  /** A site's brokers that stay there. */
  fixedAt(site: string): Member[] {
    return [...(this.members.get(site) ?? [])].filter(({ mobile }) => !mobile);
  }

  isCalling(from: string, to: string): boolean {
    return this.calls.get(from)?.has(to) === true;
  }

  areNeighbours(a: string, b: string): boolean {
    return this.isCalling(a, b) || this.isCalling(b, a);
  }

  /** The sites that calls lead to from this one, over any number of others that still have members. */
  tiedTo(site: string): Set<string> {
    const tied = new Set([site]);
    for (const each of tied)
      for (const other of this.ties.get(each) ?? []) if (this.members.has(other)) tied.add(other);
    return tied;
  }

  /**
   * The links to retire. Two groups keep their best link only. If their sites aren't neighbours, they keep even that
   * only while nothing else joins them, as in Kruskal's algorithm.
   */
  surplusOf(crossings: readonly Crossing[]): Crossing[] {
    const linked = new Map<Group, Set<Group>>();
    const joinedTo = new Map<Group, Group>();
    const rootOf = (group: Group): Group => {
      const next = joinedTo.get(group);
      return next === undefined ? group : rootOf(next);
    };
    return this.ranked(crossings).filter((crossing) => {
      const [a, b] = crossing.groups;
      const [rootA, rootB] = [rootOf(a), rootOf(b)];
      if (rootA !== rootB && !hasMobileEnd(crossing)) joinedTo.set(rootA, rootB);
      if (!isGoverned(crossing)) return false;
      if (linked.get(a)?.has(b) || linked.get(b)?.has(a)) return true;
      addTo(linked, a, b);
      return rootA === rootB && !hasMobileEnd(crossing) && !this.areNeighbours(...this.sitesOf(crossing));
    });
  }

  /** The best first. */
  private ranked(crossings: readonly Crossing[]): Crossing[] {
    const ranked = crossings.map((crossing) => {
      const { grade, rttMs } = crossing;
      const isMakeshift = isGoverned(crossing) && !this.areNeighbours(...this.sitesOf(crossing));
      const band = Math.ceil(Math.log2(Math.max(1, rttMs / FIRST_BAND_MS)) / 2);
      const drawbacks = [isMakeshift, hasMobileEnd(crossing), grade & METERED, grade & THIN, band];
      return { crossing, rank: `${drawbacks.map(Number).join('')} ${nameOfCrossing(crossing)}` };
    });
    return ranked.sort((a, b) => (a.rank < b.rank ? -1 : 1)).map(({ crossing }) => crossing);
  }
}
