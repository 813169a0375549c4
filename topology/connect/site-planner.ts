import type { Runtime } from '../../runtime/index.ts';
import type { Link, Neighbours } from '../link/index.ts';
import { type Gossip, METERED } from '../membership/index.ts';
import { type BrokerId, knowsSites, type Member } from '../mesh.ts';
import type { Route } from '../routing/index.ts';
import type { Dialler, DialPace, DialRequest } from './dialler.ts';
import { type Discoveries, MAX_ADDRESSES } from './discoveries.ts';
import { farDial, nearbyDial, PACES, turnMs, UNKNOWN_RTT_MS } from './far-dials.ts';
import { Gateway } from './gateway.ts';
import type { JoinAddresses } from './join-addresses.ts';
import { isGoverned, SiteMap } from './site-map.ts';
import { SiteNames } from './site-names.ts';
import { SiteSampler } from './site-sampler.ts';
import type { Tariff } from './tariff.ts';

/** A broker that starts waits this long to hear whether another of its site is the gateway. */
const STARTING_MS = 500;
/** The most of a site's advertised addresses that are dialled. */
const MAX_ALTERNATIVES = 16;
const ALTERNATIVE_STEP_MS = 250;
const MAX_CALLS = 256;

export interface PlannerParts {
  readonly runtime: Runtime;
  readonly gossip: Gossip;
  readonly neighbours: Neighbours;
  readonly joins: JoinAddresses;
  readonly discoveries: Discoveries;
  readonly dialler: Dialler;
  readonly tariff: Tariff;
  routeTo(this: void, id: BrokerId): Route | undefined;
}

/** The requests so far, by address. The first for an address stands. */
export type Requests = Map<string, DialRequest>;

export function request(requests: Requests, addresses: Iterable<string>, wanted: DialRequest): void {
  for (const address of addresses) if (!requests.has(address)) requests.set(address, wanted);
}

/**
 * Decides what this broker dials at other sites. A group wants one link to each neighbouring site, and a free one
 * rather than a metered one. docs/internals/gateways.md has the rules as a table.
 */
export class SitePlanner {
  private readonly gateway: Gateway;
  private readonly sampler: SiteSampler;
  private readonly startMs: number;
  private readonly rememberedCalls: readonly string[];
  /** The sites that this run has found by mDNS, or that a mobile broker has met in any way. */
  private readonly met = new Set<string>();
  /** The addresses whose latest link was metered, perhaps by the other end's word. */
  private readonly provedMetered = new Set<string>();
  private readonly provedThin = new Set<string>();
  private readonly names = new SiteNames();
  private cached: { readonly revision: number; readonly map: SiteMap } | undefined;

  constructor(private readonly parts: PlannerParts) {
    this.gateway = new Gateway(parts.gossip, parts.neighbours);
    this.sampler = new SiteSampler(parts.runtime);
    this.startMs = parts.runtime.clock.now();
    this.rememberedCalls = parts.gossip.calls;
  }

  /** Whether links with this member are planned here. The rest are planned as if there were one site. */
  governs(member: Member | undefined): member is Member {
    const { self } = this.parts.gossip;
    return (
      knowsSites(self) &&
      member !== undefined &&
      knowsSites(member) &&
      this.map.siteOf(member) !== self.subnet
    );
  }

  /**
   * Who is at a join address. Until one has answered, it is taken for the member that advertises it. Private addresses
   * recur from site to site, so that member must be the only one, and of a neighbouring site.
   */
  ownerOf(address: string): Member | undefined {
    const { directory, self } = this.parts.gossip;
    const id = this.parts.joins.answered.get(address);
    if (id !== undefined) return directory.member(id);
    const [only, other] = directory.members().filter(({ addresses }) => addresses.includes(address));
    if (other !== undefined || !this.governs(only)) return undefined;
    const site = this.map.siteOf(only);
    const isKnown = this.isCalled(site) || this.map.areNeighbours(self.subnet, site);
    return isKnown ? only : undefined;
  }

  /** How to dial a join address at which nobody is known. Once the site has a far link, its SYNs may be crossing that. */
  paceOfUnknown(): DialPace | undefined {
    const { gossip } = this.parts;
    if (gossip.self.mobile) return undefined;
    const { own, crossings } = gossip.directory.groupsFrom(gossip.self.id);
    const grades = crossings.filter(({ groups }) => groups.includes(own)).map(({ grade }) => grade);
    if (grades.length === 0) return undefined;
    return grades.some((grade) => grade & METERED) ? PACES.cheaper : PACES.idle;
  }

  /** Call when a link starts to work, and when its traits change. */
  noteLink({ peer, dialled, isMetered, isThin }: Link): void {
    if (dialled !== undefined && isThin) this.provedThin.add(dialled);
    const { gossip, discoveries } = this.parts;
    const member = gossip.directory.member(peer);
    if (!this.governs(member)) return;
    const wasDiscovered = dialled !== undefined && discoveries.addressesOf(peer).includes(dialled);
    if (!member.mobile && (wasDiscovered || gossip.self.mobile)) this.met.add(this.callFor(member));
    if (dialled !== undefined && isMetered) this.provedMetered.add(dialled);
    else if (dialled !== undefined) this.provedMetered.delete(dialled);
    this.updateCalls();
  }

  review(nowMs: number): void {
    if (this.map.sites().length === 1) return;
    this.updateCalls();
    this.gateway.retireSurplus(this.map, nowMs);
    const isPromising = this.sampler.current?.addresses.some((address) =>
      this.parts.dialler.isPromising(address),
    );
    this.sampler.review(this.candidatesToSample(), isPromising === true);
  }

  addRequests(requests: Requests): void {
    const { self } = this.parts.gossip;
    const { map } = this;
    if (map.sites().length === 1 || !knowsSites(self)) return;
    this.gateway.observe(map);
    const joined = this.joinedMembers();
    for (const site of map.sites()) {
      if (site === self.subnet) continue;
      const isWanted = self.mobile ? this.isCalled(site) || this.isAdrift : this.isNeighbour(site);
      if (isWanted) this.requestSite(site, joined, requests);
      this.requestNearby(site, requests);
    }
    for (const [address, { id, subnet, mobile }] of joined)
      if (mobile && !this.isInTouch(id))
        request(requests, [address], { firstDelayMs: 0, far: farDial(subnet, PACES.cheaper) });
    this.requestDiscovered(requests);
    this.requestSample(requests);
  }

  onRoutesChange(): void {
    const { gossip, routeTo } = this.parts;
    const { directory, self } = gossip;
    const isReachedFar = (id: BrokerId): boolean => routeTo(id)?.isFar === true;
    const hasFarMates = directory
      .members()
      .some(({ id, subnet }) => subnet === self.subnet && isReachedFar(id));
    if (!hasFarMates && this.names.isEmpty) return;
    this.names.update(self.subnet, directory.groupsFrom(self.id), isReachedFar);
    this.cached = undefined;
  }

  private get map(): SiteMap {
    const { directory } = this.parts.gossip;
    if (this.cached?.revision !== directory.memberRevision)
      this.cached = { revision: directory.memberRevision, map: new SiteMap(directory, this.names) };
    return this.cached.map;
  }

  /** Whether this is a mobile broker that has no link to another site. */
  private get isAdrift(): boolean {
    const { gossip, neighbours } = this.parts;
    return gossip.self.mobile === true && !neighbours.all().some((link) => link.isFar);
  }

  private isCalled(site: string): boolean {
    return this.map.calledBy(this.parts.gossip.calls).includes(site);
  }

  private isNeighbour(site: string): boolean {
    return this.isCalled(site) || this.map.areNeighbours(this.parts.gossip.self.subnet, site);
  }

  private callFor({ id, subnet }: Member): string {
    return subnet === this.parts.gossip.self.subnet ? id : subnet;
  }

  private isInTouch(id: BrokerId): boolean {
    return this.parts.routeTo(id) !== undefined || this.parts.neighbours.linksTo(id).length > 0;
  }

  private isReached(site: string): boolean {
    return this.map.fixedAt(site).some(({ id }) => this.isInTouch(id));
  }

  /** The brokers of other sites at this broker's join addresses. */
  private joinedMembers(): Map<string, Member> {
    const joined = new Map<string, Member>();
    for (const address of this.parts.joins.answered.keys()) {
      const owner = this.ownerOf(address);
      if (this.governs(owner)) joined.set(address, owner);
    }
    return joined;
  }

  /** The calls of earlier runs lapse once the join addresses are all accounted for, since the user may have changed them. */
  private updateCalls(): void {
    const { gossip, joins } = this.parts;
    const { self } = gossip;
    const owners = [...joins.answered.keys()].map((address) => this.ownerOf(address));
    const remembers = self.mobile || owners.length === 0 || owners.includes(undefined);
    const joined = owners.flatMap((owner) =>
      this.governs(owner) && !owner.mobile ? [this.callFor(owner)] : [],
    );
    const calls = new Set([...joined, ...this.met, ...(remembers ? this.rememberedCalls : [])]);
    gossip.setCalls([...calls].slice(0, MAX_CALLS).sort());
  }

  /** Whether this broker's group has a link to the site's fixed brokers, and of which kind the best one is. */
  private directLinkTo(site: string): 'free' | 'metered' | undefined {
    const { gossip, neighbours } = this.parts;
    const { directory, self } = gossip;
    const { own, crossings } = directory.groupsFrom(self.id);
    // This broker's own links count from their handshake on, which is before any record shows them.
    const isThere = (member: Member | undefined): boolean =>
      member !== undefined && this.map.siteOf(member) === site && !member.mobile;
    const areMetered = neighbours
      .all()
      .filter((link) => !link.retired && isThere(directory.member(link.peer)))
      .map((link) => link.isMetered);
    for (const crossing of crossings) {
      const side = crossing.groups.indexOf(own);
      if (side < 0 || !isGoverned(crossing)) continue;
      const [here, there] = [side, 1 - side].map((end) => crossing.ends[end]?.record.member);
      if (isThere(there) && here?.id !== self.id && !here?.mobile)
        areMetered.push((crossing.grade & METERED) !== 0);
    }
    if (areMetered.length === 0) return undefined;
    return areMetered.every(Boolean) ? 'metered' : 'free';
  }

  private requestSite(site: string, joined: ReadonlyMap<string, Member>, requests: Requests): void {
    const { gossip, routeTo } = this.parts;
    const direct = this.directLinkTo(site);
    if (direct === 'free') return;
    const members = this.map.fixedAt(site).filter(knowsSites);
    const given = new Map([...joined].filter(([, member]) => members.includes(member)));
    const reached = members.filter(({ id }) => routeTo(id) !== undefined);
    if (direct === 'metered') return this.requestFree(site, reached, given, requests);
    if (reached.length === 0) return this.requestLost(site, members, [...given.keys()], requests);
    // Other sites lead there. The link is still made, as the user asked for it, but nothing waits for it.
    const isCostly = reached.some(({ id }) => (routeTo(id)?.flags ?? 0) & METERED);
    const { self } = gossip;
    if (!this.isCalled(site) && !this.map.isCalling(self.subnet, site)) return;
    const former = this.gateway.formerLinks.get(site);
    const pace = self.mobile || isCostly ? PACES.cheaper : PACES.idle;
    const yieldsMs = this.leads(site) ? undefined : turnMs(former?.rttMs ?? 0);
    const live = [...given].filter(([, member]) => reached.includes(member)).map(([address]) => address);
    const addresses = live.length > 0 ? live : advertisedBy(reached);
    request(requests, addresses, {
      firstDelayMs: this.waitMs(site),
      far: self.mobile ? nearbyDial(site, pace) : { ...farDial(site, pace, former?.rttMs), yieldsMs },
    });
  }

  /** Dials a site that is out of reach: first and often where the link was or the user said, and later elsewhere. */
  private requestLost(
    site: string,
    members: readonly Member[],
    given: readonly string[],
    requests: Requests,
  ): void {
    const former = this.gateway.formerLinks.get(site);
    const { self } = this.parts.gossip;
    const formerFirst = members.toSorted(
      (a, b) => Number(b.id === former?.peer) - Number(a.id === former?.peer),
    );
    const addresses = new Set([...(former?.dialled === undefined ? [] : [former.dialled]), ...given]);
    const briskCount = Math.max(1, addresses.size);
    for (const address of advertisedBy(formerFirst)) addresses.add(address);
    const leads = this.leads(site);
    const yieldsMs = leads ? undefined : turnMs(former?.rttMs ?? 0);
    const waitMs = this.waitMs(site) + (leads ? 0 : PACES.brisk.shortestMs);
    for (const [index, address] of [...addresses].entries()) {
      const isBrisk = index < briskCount || self.mobile;
      const leadersPace = this.isAdrift ? PACES.roaming : isBrisk ? PACES.brisk : PACES.alternative;
      const pace = leads ? leadersPace : PACES.standby;
      // The same two brokers can resume their records and transfers, so the address that they used goes first.
      const deferMs = former?.dialled !== undefined && index > 0 ? 500 + 2 * former.rttMs : undefined;
      const far = {
        ...farDial(site, pace, former?.rttMs),
        yieldsMs: yieldsMs ?? (self.mobile ? undefined : deferMs),
      };
      request(requests, [address], { firstDelayMs: waitMs + index * ALTERNATIVE_STEP_MS, far });
    }
  }

  /**
   * Tries for a free link beside a metered one. An advertised address may be the metered one by another name, so those
   * count only if the metered one is among them.
   */
  private requestFree(
    site: string,
    reached: readonly Member[],
    given: ReadonlyMap<string, Member>,
    requests: Requests,
  ): void {
    const { gossip, tariff, neighbours } = this.parts;
    const isListed = (address: string): boolean => tariff.isMetered(site, address);
    const candidates = new Map([...given].filter(([, member]) => reached.includes(member)));
    for (const member of reached)
      if (member.addresses.some(isListed))
        for (const address of advertisedBy([member])) candidates.set(address, member);
    const far = farDial(site, gossip.self.mobile ? PACES.brisk : PACES.cheaper);
    for (const [address, { id }] of candidates) {
      if (isListed(address) || this.provedMetered.has(address)) continue;
      const spareFor = neighbours.linksTo(id).length > 0 ? id : undefined;
      request(requests, [address], { firstDelayMs: ALTERNATIVE_STEP_MS, spareFor, far });
    }
  }

  /** A broker on the local network that is reached already is dialled if its route is poor, or one of the two is mobile. */
  private requestDiscovered(requests: Requests): void {
    const { gossip, discoveries, neighbours, routeTo, tariff } = this.parts;
    for (const id of discoveries.ids()) {
      const [member, route] = [gossip.directory.member(id), routeTo(id)];
      if (!this.governs(member) || route === undefined) continue;
      const links = neighbours.linksTo(id);
      const direct = member.mobile ? undefined : this.directLinkTo(this.map.siteOf(member));
      if (direct === 'free' || links.some((link) => !link.isMetered)) continue;
      if (route.flags === 0 && (member.mobile || !gossip.self.mobile)) continue;
      const isFree = (address: string): boolean =>
        !tariff.isMetered(member.subnet, address) && !this.provedMetered.has(address);
      const wanted = {
        firstDelayMs: 0,
        spareFor: links[0]?.peer,
        far: farDial(this.map.siteOf(member), PACES.cheaper),
      };
      request(requests, discoveries.addressesOf(id).filter(isFree), wanted);
    }
  }

  /** Without subnets, a broker that is reached by way of a third site may be on the local network. */
  private requestNearby(site: string, requests: Requests): void {
    const { gossip, routeTo } = this.parts;
    const mates = this.map
      .fixedAt(site)
      .filter(({ id, subnet }) => subnet === gossip.self.subnet && routeTo(id));
    if (mates.length === 0 || this.directLinkTo(site) !== undefined) return;
    const untried = advertisedBy(mates).filter((address) => !this.provedThin.has(address));
    request(requests, untried, { firstDelayMs: 0, far: nearbyDial(site, PACES.nearby) });
  }

  private requestSample(requests: Requests): void {
    const member = this.sampler.current;
    if (member === undefined || this.isReached(this.map.siteOf(member))) return;
    const far = { ...farDial(this.map.siteOf(member), PACES.sample), yieldsMs: turnMs(UNKNOWN_RTT_MS / 4) };
    request(requests, advertisedBy([member]), { firstDelayMs: 0, far });
  }

  /** Unreachable sites that aren't neighbours are sampled if this site misses one or has no far link, or if no calls lead there. */
  private candidatesToSample(): Member[] {
    const { self } = this.parts.gossip;
    const { map } = this;
    const lost = map
      .sites()
      .filter((site) => site !== self.subnet && map.fixedAt(site).length > 0 && !this.isReached(site));
    if (self.mobile || lost.length === 0) return [];
    const strangers = lost.filter((site) => !map.areNeighbours(self.subnet, site));
    const isSearching = strangers.length < lost.length || this.paceOfUnknown() === undefined;
    const tied = isSearching ? new Set() : map.tiedTo(self.subnet);
    return strangers
      .filter((site) => !tied.has(site))
      .flatMap((site) => map.fixedAt(site).filter((member) => this.governs(member)));
  }

  /** The brokers of this group that could be its gateway to a site, those that call it first. */
  private successionFor(site: string): BrokerId[] {
    const { directory, self } = this.parts.gossip;
    const records = directory.groupsFrom(self.id).own.ids.map((id) => directory.vertex(id).record);
    const isCaller = ({ calls }: { calls: readonly string[] }): boolean =>
      this.map.calledBy(calls).includes(site);
    return records
      .filter(({ member }) => knowsSites(member) && !member.mobile)
      .sort((a, b) => Number(isCaller(b)) - Number(isCaller(a)))
      .map(({ member }) => member.id);
  }

  /** Whether this broker has the first claim to make the link: it dialled the last one, or its gateway is gone. */
  private leads(site: string): boolean {
    const { self } = this.parts.gossip;
    if (self.mobile) return true;
    const former = this.gateway.formerLinks.get(site);
    const succession = this.successionFor(site);
    if (former !== undefined && succession.includes(former.gateway)) return former.dialled !== undefined;
    const isOwed = former !== undefined || this.map.isCalling(self.subnet, site);
    return this.isCalled(site) || (isOwed && succession[0] === self.id);
  }

  /** Successors dial in turn, since each may or may not have an uplink. */
  private waitMs(site: string): number {
    const { self } = this.parts.gossip;
    const former = this.gateway.formerLinks.get(site);
    const hasMates = !self.mobile && this.map.fixedAt(self.subnet).length > 1;
    const startingMs = hasMates ? this.startMs + STARTING_MS - this.parts.runtime.clock.now() : 0;
    const place = former?.gateway === self.id ? 0 : this.successionFor(site).indexOf(self.id);
    return Math.max(0, startingMs) + Math.max(0, place) * (1000 + 12 * (former?.rttMs ?? 0));
  }
}

function advertisedBy(members: readonly Member[]): string[] {
  return members.flatMap(({ addresses }) => addresses.slice(0, MAX_ADDRESSES)).slice(0, MAX_ALTERNATIVES);
}
