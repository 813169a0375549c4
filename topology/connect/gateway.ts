import type { Link, Neighbours } from '../link/index.ts';
import type { Crossing, Gossip } from '../membership/index.ts';
import type { BrokerId } from '../mesh.ts';
import { isGoverned, membersAt, nameOfCrossing, type SiteMap } from './site-map.ts';

/** A surplus link stays this long and four round trips: enough for a probe to show that the better link is dead. */
const GRACE_MS = 6000;

/** The latest link between this broker's group and another site. */
export interface FormerLink {
  /** Its end in this group. */
  readonly gateway: BrokerId;
  readonly peer: BrokerId;
  readonly rttMs: number;
  /** The address, if this broker dialled it. */
  readonly dialled: string | undefined;
}

/** Links that share one of these hint at each other's death: they join the same sites, or a mobile broker has moved. */
function rivalriesOf(crossing: Crossing, map: SiteMap): string[] {
  const mobiles = membersAt(crossing).flatMap(({ id, mobile }) => (mobile ? [id] : []));
  return [JSON.stringify(map.sitesOf(crossing).sort()), ...mobiles];
}

/** Looks after this broker's links to other sites: retires those that aren't needed, and remembers who had the last. */
export class Gateway {
  readonly formerLinks = new Map<string, FormerLink>();
  private surplusSinceMs = new Map<Link, number>();
  private knownCrossings = new Set<string>();

  constructor(
    private readonly gossip: Gossip,
    private readonly neighbours: Neighbours,
  ) {}

  /** Call when the records have changed. */
  observe(map: SiteMap): void {
    const { own, crossings } = this.gossip.directory.groupsFrom(this.gossip.self.id);
    for (const crossing of crossings) {
      const side = crossing.groups.indexOf(own);
      if (side < 0 || !isGoverned(crossing)) continue;
      const [a, b] = crossing.ends;
      const [gateway, peer] =
        side === 0 ? [a.record.member, b.record.member] : [b.record.member, a.record.member];
      const link = this.linkOf(crossing);
      // The record of a link that has just ended may still be there.
      if (gateway.id === this.gossip.self.id && link === undefined) continue;
      const former = { gateway: gateway.id, peer: peer.id, rttMs: crossing.rttMs, dialled: link?.dialled };
      this.formerLinks.set(map.siteOf(peer), former);
    }
    this.probeRivalled(crossings, map);
  }

  /** The end that dialled a link retires it. Of its links to one broker, that keeps the newest. */
  retireSurplus(map: SiteMap, nowMs: number): void {
    const dialled = this.neighbours.all().filter((link) => link.isFar && link.dialled !== undefined);
    const { crossings } = this.gossip.directory.groupsFrom(this.gossip.self.id);
    const surplus = new Set(
      dialled.length === 0 ? [] : map.surplusOf(crossings).map((each) => this.linkOf(each)),
    );
    const before = this.surplusSinceMs;
    this.surplusSinceMs = new Map();
    for (const link of dialled) {
      // Subscriptions were admitted on this link's capacity, which the better one may not have.
      const isSurplus = surplus.has(link) && !link.hasShares;
      if (!isSurplus && !this.neighbours.isReplaced(link)) continue;
      const sinceMs = before.get(link) ?? nowMs;
      this.surplusSinceMs.set(link, sinceMs);
      if (link.retired || nowMs - sinceMs < GRACE_MS + 4 * link.rttMs) continue;
      // The peer must know the way that is left before it loses this one.
      this.gossip.flushTo(link);
      this.neighbours.retire(link);
    }
  }

  private linkOf({ ends: [a, b] }: Crossing): Link | undefined {
    const { boot } = this.gossip.self;
    if (a.record.boot === boot) return this.neighbours.carrier(b.record.boot);
    return b.record.boot === boot ? this.neighbours.carrier(a.record.boot) : undefined;
  }

  /** An idle link would be slow to find out that it is dead. */
  private probeRivalled(crossings: readonly Crossing[], map: SiteMap): void {
    const before = this.knownCrossings;
    this.knownCrossings = new Set(crossings.map(nameOfCrossing));
    const fresh = crossings.filter((crossing) => !before.has(nameOfCrossing(crossing)));
    if (fresh.length === 0) return;
    const rivalled = new Set(fresh.flatMap((crossing) => rivalriesOf(crossing, map)));
    for (const crossing of crossings)
      if (!fresh.includes(crossing) && rivalriesOf(crossing, map).some((each) => rivalled.has(each)))
        this.linkOf(crossing)?.probe();
  }
}
