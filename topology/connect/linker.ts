import type { Runtime } from '../../runtime/index.ts';
import type { Dialler, Wish } from './dialler.ts';
import type { Directory } from '../membership/directory.ts';
import { DEGREE_LIMIT, LinkPlan } from './link-plan.ts';
import type { BrokerId, Member } from '../mesh.ts';
import type { Neighbours } from '../link/neighbours.ts';
import type { Discovery } from '../transport.ts';

const REVIEW_MS = 2000;
/** A link outside the plan stays this long, so that a plan in flux doesn't drop and dial it in turn. */
const GRACE_MS = 4000;
/** Brokers that start together miss each other at first, which is worth no warning. */
const JOIN_PATIENCE_MS = 5000;
const PIN_MS = 60_000;
const SIGHTING_MS = 30_000;
const MAX_SIGHTINGS = 1024;
const MAX_ADDRESSES = 16;
/** How many unreachable brokers outside the plan are tried at a time. */
const SCOUTED = 2;
/** Of two brokers that want a link, the higher id waits, which mostly saves a second handshake. */
const FIRST_DELAY_MS = { lower: 10, higher: 150 };
/** While many brokers come or go, most links that the plan names are out of it again within this time. */
const SETTLING_MS = 600;

export interface LinkerView {
  readonly self: Member;
  reachable(id: BrokerId): boolean;
}

interface Plans {
  readonly members: readonly Member[];
  /** The plan for the members that are reachable. */
  readonly live: LinkPlan;
  /** Whom this broker would link to if all were. Empty if all are. */
  readonly planned: Iterable<BrokerId>;
}

/** Decides whom to dial and which links to retire. */
export class Linker {
  /** Who answered at each join address. */
  private readonly joined: Map<string, BrokerId | undefined>;
  private readonly failedJoins: Set<string>;
  /** The join addresses at which no broker has answered, and of which the log has said nothing. */
  private readonly silentJoins: Set<string>;
  private readonly startMs: number;
  /** The addresses that mDNS has given for each broker, and until when. Each of its networks gives its own. */
  private readonly sightings = new Map<BrokerId, Map<string, number>>();
  private readonly pinnedUntilMs = new Map<BrokerId, number>();
  private scouted: BrokerId[] = [];
  private cachedPlans: Plans | undefined;
  private reviewedMs = -Infinity;

  constructor(
    private readonly runtime: Runtime,
    private readonly view: LinkerView,
    private readonly directory: Directory,
    private readonly neighbours: Neighbours,
    private readonly dialler: Dialler,
    join: readonly string[],
  ) {
    const others = join.filter((address) => !view.self.addresses.includes(address));
    // This broker's own address may be another's later, after new leases.
    this.joined = new Map(join.map((address) => [address, undefined]));
    this.failedJoins = new Set(join.filter((address) => !others.includes(address)));
    this.silentJoins = new Set(others);
    this.startMs = runtime.clock.now();
  }

  onAnswer(address: string, id: BrokerId): void {
    if (this.joined.has(address)) this.joined.set(address, id);
  }

  onFailure(address: string, wasRefused: boolean): void {
    if (wasRefused) this.silentJoins.delete(address);
    if (this.joined.has(address)) this.failedJoins.add(address);
  }

  /** Whether a join address has led to a broker, or all of them have failed at least once. */
  hasTriedJoining(): boolean {
    const answered = [...this.joined.values()].some((id) => id !== undefined && this.view.reachable(id));
    return answered || this.failedJoins.size === this.joined.size;
  }

  onDiscovery({ id, addresses }: Discovery): void {
    if (this.view.reachable(id)) return;
    const isNew = !this.sightings.has(id);
    if (isNew && this.sightings.size >= MAX_SIGHTINGS) return;
    const untilMs = this.runtime.clock.now() + SIGHTING_MS;
    const before = this.sightings.get(id) ?? new Map<string, number>();
    const earlier = [...before].filter(([address]) => !addresses.includes(address));
    const latest = addresses.map((address): [string, number] => [address, untilMs]);
    this.sightings.set(id, new Map([...latest, ...earlier].slice(0, MAX_ADDRESSES)));
    if (isNew && this.scouted.length < 2 * SCOUTED) this.scouted.push(id);
    if (isNew) this.update();
  }

  pin(id: BrokerId): void {
    if (id === this.view.self.id || this.directory.member(id) === undefined) return;
    this.pinnedUntilMs.set(id, this.runtime.clock.now() + PIN_MS);
    this.update();
    for (const address of this.addressesOf(id)) this.dialler.hurry(address);
  }

  tick(nowMs: number): void {
    if (nowMs - this.reviewedMs < REVIEW_MS) return;
    this.reviewedMs = nowMs;
    this.reportSilentJoins(nowMs);
    for (const [id, untilMs] of this.pinnedUntilMs) if (untilMs < nowMs) this.pinnedUntilMs.delete(id);
    for (const [id, addresses] of this.sightings) {
      for (const [address, untilMs] of addresses) if (untilMs < nowMs) addresses.delete(address);
      if (addresses.size === 0 || this.view.reachable(id)) this.sightings.delete(id);
    }
    this.scout();
    this.update();
    this.retireSurplus(this.plans().live, nowMs);
  }

  onReachabilityChange(): void {
    this.cachedPlans = undefined;
  }

  /** Tells the dialler what is wanted now. */
  update(): void {
    const { self } = this.view;
    const { live: plan, planned } = this.plans();
    const missing = [...planned, ...this.scouted].filter((id) => !this.view.reachable(id));
    const wishes = new Map<string, Wish>();
    for (const id of [...plan.peersOf(self.id), ...this.pinnedUntilMs.keys(), ...missing]) {
      if (this.neighbours.linksTo(id).length > 0) this.wishSpares(id, wishes);
      else
        for (const address of this.addressesOf(id)) wishes.set(address, { firstDelayMs: this.delayMs(id) });
    }
    for (const [address, id] of this.joined) {
      const found = id !== undefined && (this.view.reachable(id) || this.neighbours.linksTo(id).length > 0);
      if (!found) wishes.set(address, { firstDelayMs: id === undefined ? 0 : this.delayMs(id) });
    }
    // Addresses such as a container bridge's are the same on many machines.
    for (const address of self.addresses) wishes.delete(address);
    this.dialler.want(wishes);
  }

  private reportSilentJoins(nowMs: number): void {
    if (this.neighbours.all().length > 0) this.silentJoins.clear();
    if (this.silentJoins.size === 0 || nowMs - this.startMs < JOIN_PATIENCE_MS) return;
    this.runtime.log.warn(
      { join: [...this.silentJoins] },
      "no broker has answered yet, and this one keeps trying: --join must be a running broker's --listen address",
    );
    this.silentJoins.clear();
  }

  private plans(): Plans {
    const members = this.directory.members();
    if (this.cachedPlans?.members === members) return this.cachedPlans;
    const reachable = members.filter(({ id }) => this.view.reachable(id));
    const planned =
      reachable.length === members.length ? [] : new LinkPlan(members).peersOf(this.view.self.id);
    this.cachedPlans = { members, live: new LinkPlan(reachable), planned };
    return this.cachedPlans;
  }

  private delayMs(id: BrokerId): number {
    const alone = this.neighbours.ids().length === 0;
    const canWait = !alone && this.directory.members().length > DEGREE_LIMIT + 1;
    const turnMs = alone || this.view.self.id < id ? FIRST_DELAY_MS.lower : FIRST_DELAY_MS.higher;
    return canWait ? SETTLING_MS + turnMs : turnMs;
  }

  private addressesOf(id: BrokerId): string[] {
    const configured = [...this.joined].filter(([, answered]) => answered === id).map(([address]) => address);
    const advertised = this.directory.member(id)?.addresses.slice(0, MAX_ADDRESSES) ?? [];
    return [...advertised, ...configured, ...(this.sightings.get(id)?.keys() ?? [])];
  }

  /** A link to each of a neighbour's addresses, so that one is ready when a network fails. One end dials them. */
  private wishSpares(id: BrokerId, wishes: Map<string, Wish>): void {
    const { self } = this.view;
    const addresses = this.directory.member(id)?.addresses.slice(0, MAX_ADDRESSES) ?? [];
    const lead = addresses.length - self.addresses.length || (self.id < id ? 1 : -1);
    if (addresses.length < 2 || lead < 0 || this.neighbours.isFull(id)) return;
    for (const address of addresses) {
      if (!this.neighbours.linksTo(id).some((link) => link.dialled === address))
        wishes.set(address, { spareFor: id, firstDelayMs: 0 });
    }
  }

  /** The planned links between two islands may be impossible, so every pair gets its turn. */
  private scout(): void {
    const known = new Set([...this.directory.members().map(({ id }) => id), ...this.sightings.keys()]);
    const missing = [...known].filter((id) => !this.view.reachable(id));
    this.scouted = [];
    while (this.scouted.length < SCOUTED && missing.length > 0) {
      this.scouted.push(...missing.splice(this.runtime.random.below(missing.length), 1));
    }
  }

  /** Only if planned links, which nobody retires, lead to that neighbour. The end that dialled decides. */
  private retireSurplus(plan: LinkPlan, nowMs: number): void {
    const planned = plan.peersOf(this.view.self.id);
    const surplus = this.neighbours
      .all()
      .filter(({ peer }) => !planned.has(peer) && !this.pinnedUntilMs.has(peer))
      .filter((link) => link.dialled !== undefined && nowMs - link.startMs > GRACE_MS);
    if (surplus.length === 0) return;
    const reached = new Set([this.view.self.id]);
    for (const id of reached) {
      const peers = plan.peersOf(id);
      for (const { to } of this.directory.edges(this.directory.vertex(id))) {
        if (peers.has(to.record.member.id)) reached.add(to.record.member.id);
      }
    }
    for (const link of surplus) if (reached.has(link.peer)) this.neighbours.retire(link);
  }
}
