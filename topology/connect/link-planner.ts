import type { Runtime } from '../../runtime/index.ts';
import type { Dialler, DialRequest } from './dialler.ts';
import type { Gossip } from '../membership/index.ts';
import type { JoinAddresses } from './join-addresses.ts';
import { DEGREE_LIMIT, LinkPlan } from './link-plan.ts';
import type { BrokerId, Member } from '../mesh.ts';
import type { Neighbours } from '../link/index.ts';
import type { Discovery } from '../transport.ts';

const REVIEW_MS = 2000;
/** A link outside the plan stays this long, so that a plan in flux doesn't drop and dial it in turn. */
const GRACE_MS = 4000;
const PIN_MS = 60_000;
const DISCOVERY_LIFE_MS = 30_000;
const MAX_DISCOVERED = 1024;
const MAX_ADDRESSES = 16;
/** How many unreachable brokers outside the plan are tried at a time. */
const SAMPLED = 2;
/** Of two brokers that want a link, the higher id waits, which mostly saves a second handshake. */
const FIRST_DELAY_MS = { lower: 10, higher: 150 };
/** A large federation waits this long to dial, since the plan keeps changing while many brokers come or go. */
const SETTLING_MS = 600;

interface Plans {
  readonly members: readonly Member[];
  /** The plan for the members that are reachable. */
  readonly live: LinkPlan;
  /** Whom this broker would link to if all were. Empty if all are. */
  readonly planned: Iterable<BrokerId>;
}

/** Decides whom to dial and which links to retire, from the link plan, join addresses, mDNS and pinned peers. */
export class LinkPlanner {
  /** The addresses that mDNS has given for each broker, and until when. Each of its networks gives its own. */
  private readonly discovered = new Map<BrokerId, Map<string, number>>();
  private readonly pinnedUntilMs = new Map<BrokerId, number>();
  private sampled: BrokerId[] = [];
  private cachedPlans: Plans | undefined;
  private reviewedMs = -Infinity;

  constructor(
    private readonly runtime: Runtime,
    private readonly gossip: Gossip,
    private readonly neighbours: Neighbours,
    private readonly joins: JoinAddresses,
    private readonly dialler: Dialler,
    private readonly reachable: (id: BrokerId) => boolean,
  ) {}

  onDiscovery({ id, addresses }: Discovery): void {
    if (this.reachable(id)) return;
    const isNew = !this.discovered.has(id);
    if (isNew && this.discovered.size >= MAX_DISCOVERED) return;
    const untilMs = this.runtime.clock.now() + DISCOVERY_LIFE_MS;
    const before = this.discovered.get(id) ?? new Map<string, number>();
    const earlier = [...before].filter(([address]) => !addresses.includes(address));
    const latest = addresses.map((address): [string, number] => [address, untilMs]);
    this.discovered.set(id, new Map([...latest, ...earlier].slice(0, MAX_ADDRESSES)));
    if (isNew && this.sampled.length < 2 * SAMPLED) this.sampled.push(id);
    if (isNew) this.update();
  }

  /** Keeps a link to this member for a while, whatever the plan says. */
  pin(id: BrokerId): void {
    if (id === this.gossip.self.id || this.gossip.directory.member(id) === undefined) return;
    this.pinnedUntilMs.set(id, this.runtime.clock.now() + PIN_MS);
    this.update();
    for (const address of this.addressesOf(id)) this.dialler.hurry(address);
  }

  tick(nowMs: number): void {
    if (nowMs - this.reviewedMs < REVIEW_MS) return;
    this.reviewedMs = nowMs;
    this.joins.warnIfSilent(nowMs, this.neighbours.all().length > 0);
    for (const [id, untilMs] of this.pinnedUntilMs) if (untilMs < nowMs) this.pinnedUntilMs.delete(id);
    for (const [id, addresses] of this.discovered) {
      for (const [address, untilMs] of addresses) if (untilMs < nowMs) addresses.delete(address);
      if (addresses.size === 0 || this.reachable(id)) this.discovered.delete(id);
    }
    this.sampleUnreachable();
    this.update();
    this.retireSurplus(this.plans().live, nowMs);
  }

  onReachabilityChange(): void {
    this.cachedPlans = undefined;
  }

  /** Tells the dialler what is wanted now. */
  update(): void {
    const { self } = this.gossip;
    const { live: plan, planned } = this.plans();
    const missing = [...planned, ...this.sampled].filter((id) => !this.reachable(id));
    const requests = new Map<string, DialRequest>();
    for (const id of [...plan.peersOf(self.id), ...this.pinnedUntilMs.keys(), ...missing]) {
      if (this.neighbours.linksTo(id).length > 0) this.requestSpares(id, requests);
      else
        for (const address of this.addressesOf(id)) requests.set(address, { firstDelayMs: this.delayMs(id) });
    }
    for (const [address, id] of this.joins.answered) {
      const found = id !== undefined && (this.reachable(id) || this.neighbours.linksTo(id).length > 0);
      if (!found) requests.set(address, { firstDelayMs: id === undefined ? 0 : this.delayMs(id) });
    }
    // Addresses such as a container bridge's are the same on many machines.
    for (const address of self.addresses) requests.delete(address);
    this.dialler.want(requests);
  }

  private plans(): Plans {
    const members = this.gossip.directory.members();
    if (this.cachedPlans?.members === members) return this.cachedPlans;
    const reachable = members.filter(({ id }) => this.reachable(id));
    const planned =
      reachable.length === members.length ? [] : new LinkPlan(members).peersOf(this.gossip.self.id);
    this.cachedPlans = { members, live: new LinkPlan(reachable), planned };
    return this.cachedPlans;
  }

  private delayMs(id: BrokerId): number {
    const alone = this.neighbours.ids().length === 0;
    const canWait = !alone && this.gossip.directory.members().length > DEGREE_LIMIT + 1;
    const turnMs = alone || this.gossip.self.id < id ? FIRST_DELAY_MS.lower : FIRST_DELAY_MS.higher;
    return canWait ? SETTLING_MS + turnMs : turnMs;
  }

  private addressesOf(id: BrokerId): string[] {
    const joined = [...this.joins.answered].flatMap(([address, peer]) => (peer === id ? [address] : []));
    return [...this.advertisedBy(id), ...joined, ...(this.discovered.get(id)?.keys() ?? [])];
  }

  private advertisedBy(id: BrokerId): string[] {
    return this.gossip.directory.member(id)?.addresses.slice(0, MAX_ADDRESSES) ?? [];
  }

  /** Wants a spare link to each of a neighbour's addresses, in case a network fails. Only one end dials them. */
  private requestSpares(id: BrokerId, requests: Map<string, DialRequest>): void {
    const { self } = this.gossip;
    const addresses = this.advertisedBy(id);
    const lead = addresses.length - self.addresses.length || (self.id < id ? 1 : -1);
    if (addresses.length < 2 || lead < 0 || this.neighbours.isFull(id)) return;
    for (const address of addresses) {
      if (!this.neighbours.linksTo(id).some((link) => link.dialled === address))
        requests.set(address, { spareFor: id, firstDelayMs: 0 });
    }
  }

  /** Picks random unreachable brokers to dial, since the planned links between two islands may be impossible. */
  private sampleUnreachable(): void {
    const members = this.gossip.directory.members().map(({ id }) => id);
    const missing = [...new Set([...members, ...this.discovered.keys()])].filter((id) => !this.reachable(id));
    this.sampled = [];
    while (this.sampled.length < SAMPLED && missing.length > 0) {
      this.sampled.push(...missing.splice(this.runtime.random.below(missing.length), 1));
    }
  }

  /** Retires unplanned links that this end dialled, but only to neighbours that planned links still lead to. */
  private retireSurplus(plan: LinkPlan, nowMs: number): void {
    const planned = plan.peersOf(this.gossip.self.id);
    const surplus = this.neighbours
      .all()
      .filter(({ peer }) => !planned.has(peer) && !this.pinnedUntilMs.has(peer))
      .filter((link) => link.dialled !== undefined && nowMs - link.startMs > GRACE_MS);
    if (surplus.length === 0) return;
    const reached = new Set([this.gossip.self.id]);
    for (const id of reached) {
      const peers = plan.peersOf(id);
      for (const { to } of this.gossip.directory.edges(this.gossip.directory.vertex(id))) {
        if (peers.has(to.record.member.id)) reached.add(to.record.member.id);
      }
    }
    for (const link of surplus) if (reached.has(link.peer)) this.neighbours.retire(link);
  }
}
