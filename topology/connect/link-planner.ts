import { isWebSocket } from '../address.ts';
import { MAX_ADDRESSES } from './discoveries.ts';
import { farDial } from './far-dials.ts';
import { DEGREE_LIMIT, LinkPlan } from './link-plan.ts';
import { type BrokerId, knowsSites, type Member } from '../mesh.ts';
import { type PlannerParts, request, type Requests, SitePlanner } from './site-planner.ts';
import type { Discovery } from '../transport.ts';

const REVIEW_MS = 2000;
/** A link outside the plan stays this long, so that a plan in flux doesn't drop and dial it in turn. */
const GRACE_MS = 4000;
const PIN_MS = 60_000;
/** How many unreachable brokers outside the plan are tried at a time. */
const SAMPLED = 2;
/** Of two brokers that want a link, the higher id waits, which mostly saves a second handshake. */
const FIRST_DELAY_MS = { lower: 10, higher: 150 };
/** A large federation waits this long to dial, since the plan keeps changing while many brokers come or go. */
const SETTLING_MS = 600;
/** A WebSocket address is for those who can't reach the others, and may lead through a proxy far away. */
const WEB_SOCKET_DELAY_MS = 1000;

interface Plans {
  readonly members: readonly Member[];
  readonly reachable: readonly Member[];
  /** The plan for the members that are reachable. */
  readonly live: LinkPlan;
  /** Whom this broker would link to if all were. Empty if all are. */
  readonly planned: Iterable<BrokerId>;
}

function areSame(a: readonly Member[], b: readonly Member[]): boolean {
  return a.length === b.length && a.every((member, index) => member === b[index]);
}

/**
 * Decides whom to dial and which links to retire, from the link plan, join addresses, mDNS and pinned peers. It leaves
 * the members of other sites to the site planner.
 */
export class LinkPlanner {
  readonly sites: SitePlanner;
  private readonly pinnedUntilMs = new Map<BrokerId, number>();
  private sampled: BrokerId[] = [];
  private cachedPlans: Plans | undefined;
  private reviewedMs = -Infinity;

  constructor(private readonly parts: PlannerParts) {
    this.sites = new SitePlanner(parts);
  }

  onDiscovery(discovery: Discovery): void {
    const { id } = discovery;
    const isNew = this.parts.discoveries.add(discovery, this.parts.runtime.clock.now());
    const isSampled = !this.reachable(id) && !this.sampled.includes(id) && this.sampled.length < 2 * SAMPLED;
    if (isSampled) this.sampled.push(id);
    if (isNew || isSampled) this.update();
  }

  /** Keeps a link to this member of the site for a while, whatever the plan says. */
  pin(id: BrokerId): void {
    const { gossip, runtime, dialler } = this.parts;
    if (id === gossip.self.id || !this.isPlannedHere(id)) return;
    this.pinnedUntilMs.set(id, runtime.clock.now() + PIN_MS);
    this.update();
    for (const address of this.addressesOf(id)) dialler.hurry(address);
  }

  tick(nowMs: number): void {
    if (nowMs - this.reviewedMs < REVIEW_MS) return;
    this.reviewedMs = nowMs;
    this.parts.joins.warnIfSilent(nowMs, this.parts.neighbours.all().length > 0);
    for (const [id, untilMs] of this.pinnedUntilMs) if (untilMs < nowMs) this.pinnedUntilMs.delete(id);
    this.parts.discoveries.expire(nowMs);
    this.sampleUnreachable();
    this.sites.review(nowMs);
    this.update();
    this.retireSurplus(this.plans().live, nowMs);
  }

  onRoutesChange(): void {
    this.sites.onRoutesChange();
    this.update();
  }

  /** Tells the dialler what is wanted now. */
  update(): void {
    const { gossip, neighbours, dialler } = this.parts;
    const { self } = gossip;
    const { live: plan, planned } = this.plans();
    const missing = [...planned].filter((id) => this.isMissed(id));
    const peers = [...plan.peersOf(self.id), ...this.pinnedUntilMs.keys()].filter((id) =>
      this.isPlannedHere(id),
    );
    const requests: Requests = new Map();
    for (const id of [...peers, ...missing, ...this.sampled.filter((each) => !this.reachable(each))]) {
      if (neighbours.linksTo(id).length > 0) this.requestSpares(id, requests);
      else this.requestLink(id, requests);
    }
    this.requestJoins(requests);
    const farRequests: Requests = new Map();
    this.sites.addRequests(farRequests);
    // Private addresses recur from site to site, and those of a container bridge from machine to machine.
    const mates =
      farRequests.size === 0
        ? []
        : gossip.directory.members().filter(({ id }) => this.parts.routeTo(id)?.isFar === false);
    for (const { addresses } of mates) for (const address of addresses) farRequests.delete(address);
    for (const [address, wanted] of farRequests) request(requests, [address], wanted);
    for (const address of self.addresses) requests.delete(address);
    dialler.want(requests);
  }

  private reachable(id: BrokerId): boolean {
    return this.parts.routeTo(id) !== undefined;
  }

  private isPlannedHere(id: BrokerId): boolean {
    const member = this.parts.gossip.directory.member(id);
    return member !== undefined && !this.sites.governs(member);
  }

  /** A mobile broker is expected to be away, and dials when it is back. */
  private isMissed(id: BrokerId): boolean {
    const { directory, self } = this.parts.gossip;
    return (
      !this.reachable(id) && this.isPlannedHere(id) && (self.mobile === true || !directory.member(id)?.mobile)
    );
  }

  private requestLink(id: BrokerId, requests: Requests): void {
    const addresses = this.addressesOf(id);
    const plain = addresses.filter((address) => !isWebSocket(address));
    const firstDelayMs = this.delayMs(id);
    request(requests, plain, { firstDelayMs });
    request(requests, addresses, {
      firstDelayMs: firstDelayMs + (plain.length > 0 ? WEB_SOCKET_DELAY_MS : 0),
    });
  }

  private requestJoins(requests: Requests): void {
    const { joins, neighbours } = this.parts;
    for (const [address, id] of joins.answered) {
      if (this.sites.governs(this.sites.ownerOf(address))) continue;
      if (id === undefined) {
        const pace = this.sites.paceOfUnknown();
        request(requests, [address], { firstDelayMs: 0, far: pace && farDial(address, pace) });
      } else if (!this.reachable(id) && neighbours.linksTo(id).length === 0)
        request(requests, [address], { firstDelayMs: this.delayMs(id) });
    }
  }

  private plans(): Plans {
    const all = this.parts.gossip.directory.members();
    const { self } = this.parts.gossip;
    // Brokers of version 1 count on a plan of all subnets. Without them, a small site is a full mesh in any federation.
    const members = all.every(knowsSites) ? all.filter((member) => !this.sites.governs(member)) : all;
    const reachable = members.filter(({ id }) => this.reachable(id));
    const cached = this.cachedPlans;
    if (cached && areSame(cached.members, members) && areSame(cached.reachable, reachable)) return cached;
    const planned = reachable.length === members.length ? [] : new LinkPlan(members).peersOf(self.id);
    this.cachedPlans = { members, reachable, live: new LinkPlan(reachable), planned };
    return this.cachedPlans;
  }

  private delayMs(id: BrokerId): number {
    const alone = this.parts.neighbours.ids().length === 0;
    const canWait = !alone && (this.cachedPlans?.members.length ?? 0) > DEGREE_LIMIT + 1;
    const turnMs = alone || this.parts.gossip.self.id < id ? FIRST_DELAY_MS.lower : FIRST_DELAY_MS.higher;
    return canWait ? SETTLING_MS + turnMs : turnMs;
  }

  private addressesOf(id: BrokerId): string[] {
    const joined = [...this.parts.joins.answered].flatMap(([address, peer]) =>
      peer === id ? [address] : [],
    );
    return [...this.advertisedBy(id), ...joined, ...this.parts.discoveries.addressesOf(id)];
  }

  private advertisedBy(id: BrokerId): string[] {
    return this.parts.gossip.directory.member(id)?.addresses.slice(0, MAX_ADDRESSES) ?? [];
  }

  /** Wants a spare link to each of a neighbour's addresses, in case a network fails. Only one end dials them. */
  private requestSpares(id: BrokerId, requests: Requests): void {
    const { self } = this.parts.gossip;
    const addresses = this.advertisedBy(id).filter((address) => !isWebSocket(address));
    const own = self.addresses.filter((address) => !isWebSocket(address));
    const lead = addresses.length - own.length || (self.id < id ? 1 : -1);
    if (
      addresses.length < 2 ||
      lead < 0 ||
      this.parts.routeTo(id)?.isFar !== false ||
      this.parts.neighbours.isFull(id)
    )
      return;
    for (const address of addresses) {
      if (!this.parts.neighbours.linksTo(id).some((link) => link.dialled === address))
        request(requests, [address], { spareFor: id, firstDelayMs: 0 });
    }
  }

  /** Picks random unreachable brokers to dial, since the planned links between two islands may be impossible. */
  private sampleUnreachable(): void {
    const { gossip, discoveries, dialler } = this.parts;
    const members = gossip.directory
      .members()
      .map(({ id }) => id)
      .filter((id) => this.isMissed(id));
    const discovered = discoveries.ids().filter((id) => !this.reachable(id));
    const missing = [...new Set([...members, ...discovered])];
    this.sampled = this.sampled.filter((id) =>
      this.addressesOf(id).some((address) => dialler.isPromising(address)),
    );
    while (this.sampled.length < SAMPLED && missing.length > 0) {
      this.sampled.push(...missing.splice(this.parts.runtime.random.below(missing.length), 1));
    }
  }

  /** Retires unplanned links that this end dialled, but only to neighbours that planned links still lead to. */
  private retireSurplus(plan: LinkPlan, nowMs: number): void {
    const planned = plan.peersOf(this.parts.gossip.self.id);
    const surplus = this.parts.neighbours
      .all()
      .filter(({ peer, isFar }) => !isFar && !planned.has(peer) && !this.pinnedUntilMs.has(peer))
      .filter((link) => link.dialled !== undefined && nowMs - link.startMs > GRACE_MS);
    if (surplus.length === 0) return;
    const reached = new Set([this.parts.gossip.self.id]);
    for (const id of reached) {
      const peers = plan.peersOf(id);
      for (const { to } of this.parts.gossip.directory.edges(this.parts.gossip.directory.vertex(id))) {
        if (peers.has(to.record.member.id)) reached.add(to.record.member.id);
      }
    }
    for (const link of surplus) if (reached.has(link.peer)) this.parts.neighbours.retire(link);
  }
}
