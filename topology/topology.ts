import { createHash } from 'node:crypto';
import { SetupError, Signal, Throttle } from '../runtime/index.ts';
import { chainOf, type Directory, NameArbiter, SPENT } from './membership/index.ts';
import { KEY_BYTES, type Keys } from './keys/index.ts';
import { LinkManager, type LinkManagerOptions } from './connect/index.ts';
import {
  type BrokerId,
  type Capacity,
  type Distance,
  type FarLink,
  type Hop,
  type Lane,
  type LaneHandler,
  type Member,
  NO_TAG,
  type Room,
  type Service,
  type Share,
  type Suspicion,
  type Topology,
  type Trunk,
  type TrunkHandler,
  type Urgency,
  type WireBytes,
} from './mesh.ts';
import { findOwnRoutes, findRoutes, hopsOf, Probes, type Route, Router } from './routing/index.ts';
import { Ticker } from './ticker.ts';
import { PeerSessions } from './lanes/index.ts';
import { LocalHealth } from './local-health.ts';
import { Neighbours, VERSIONS } from './link/index.ts';
import { updatePace } from './timing.ts';
import type { FrameOf, Packet } from './wire.ts';

export type Whereabouts = Pick<Member, 'addresses' | 'clientAddress' | 'secureAddress'>;

export interface TopologyOptions extends LinkManagerOptions {
  readonly profile: Omit<Member, 'id' | 'boot' | 'draining'>;
}

export interface KeyedTopology extends Topology {
  readonly keys: Keys;
  /** The link protocol version agreed with a neighbour. */
  versionWith(neighbour: BrokerId): number | undefined;
  /** Tells every broker where this one is now. */
  setWhereabouts(whereabouts: Whereabouts): void;
}

/** Boot ids address brokers on routes, so the broker's id is hashed in: two with equal randomness still differ. */
function drawBoot({ runtime, transport }: TopologyOptions): number {
  return createHash('sha256').update(transport.id).update(runtime.random.bytes(16)).digest().readUIntBE(0, 6);
}

/** The routes in `a` to boots that `b` doesn't reach. */
function onlyIn(a: ReadonlyMap<BrokerId, Route>, b: typeof a): Route[] {
  return [...a.values()].filter(({ id, boot }) => b.get(id)?.boot !== boot);
}

/** Implements `Topology`: turns flooded records into routes and signals, and passes packets to lanes and probes. */
class RunningTopology implements KeyedTopology {
  readonly found = new Signal<BrokerId>();
  readonly lost = new Signal<BrokerId>();
  readonly changed = new Signal();
  readonly suspected = new Signal<Suspicion>();
  readonly keys: Keys;

  private readonly ticker: Ticker;
  private readonly links: LinkManager;
  private readonly directory: Directory;
  /** This broker's links, by neighbour. */
  private readonly linked = new Neighbours();
  private readonly sessions: PeerSessions;
  private readonly probes: Probes;
  private readonly names: NameArbiter;
  private readonly rerouting: Throttle;
  private readonly notifying: Throttle;
  private readonly health = new LocalHealth();
  private routes: ReadonlyMap<BrokerId, Route>;
  /** The brokers whose latest route had a far link. */
  private readonly behindFarLinks = new Set<BrokerId>();
  private cache: { chain?: readonly BrokerId[]; vector?: ReadonlyMap<BrokerId, Distance> } = {};
  private readonly othersRoutes = new Map<BrokerId, ReadonlyMap<BrokerId, Route>>();
  /** The neighbours at the latest tick, before any stall that has cost this broker its links. */
  private recentNeighbours: readonly { readonly peer: BrokerId }[] = [];
  private stopped = false;

  constructor(private readonly options: TopologyOptions) {
    const { runtime, transport, profile } = options;
    const { clock } = runtime;
    const routeTo = (id: BrokerId): Route | undefined => this.routes.get(id);
    const reachable = (id: BrokerId): boolean => this.routes.has(id);
    const version = (options.versions ?? VERSIONS).newestVersion;
    const self = { ...profile, id: transport.id, boot: drawBoot(options), draining: false, version };
    this.rerouting = new Throttle(
      clock,
      () => this.reroute(),
      () => updatePace(this.directory.size),
    );
    this.notifying = new Throttle(clock, () => this.changed.emit());
    this.ticker = new Ticker(
      clock,
      (nowMs, stalled) => this.tick(nowMs, stalled),
      () => {
        for (const link of this.linked.all()) link.heartbeat();
      },
    );
    const router = new Router(self.boot, this.linked, this.onPacket.bind(this));
    this.sessions = new PeerSessions(runtime, router, routeTo);
    this.probes = new Probes(clock, router, routeTo);
    this.links = new LinkManager(options, self, this.ticker, this.linked, router, {
      routeTo,
      checkClone: (peer, boot, done) => this.checkClone(peer, boot, done),
      onRecord: (restarted) => this.onRecord(restarted),
      onSuspicion: (suspicion) => this.onSuspicion(suspicion),
    });
    this.keys = this.links.keys;
    this.directory = this.links.gossip.directory;
    this.routes = findRoutes(this.directory, self.id);
    this.names = new NameArbiter(runtime, this, (name) => this.announce({ name }));
    for (const id of this.chain()) this.doubt(id, clock.now());
    const { planner, joins } = this.links;
    if (this.chain().length === 0 && !joins.haveBeenTried(reachable))
      this.health.doubt('joining', clock.now(), () => joins.haveBeenTried(reachable));
    planner.update();
  }

  get self(): Member {
    return this.links.gossip.self;
  }

  versionWith(neighbour: BrokerId): number | undefined {
    return this.linked.linksTo(neighbour)[0]?.version;
  }

  get steady(): boolean {
    return this.health.steady && !this.ticker.overdue;
  }

  members(): readonly Member[] {
    return this.directory.members();
  }

  member(id: BrokerId): Member | undefined {
    return this.directory.member(id);
  }

  isForgotten(id: BrokerId): boolean {
    return this.directory.get(id)?.forgotten === true;
  }

  reachable(id: BrokerId): boolean {
    return this.routes.has(id);
  }

  distance(id: BrokerId): Distance | undefined {
    return this.routes.get(id)?.distance;
  }

  isFar(id: BrokerId): boolean {
    const member = this.directory.get(id)?.member;
    return member !== undefined && (member.subnet !== this.self.subnet || this.behindFarLinks.has(id));
  }

  carriesMessages(id: BrokerId): boolean {
    const route = this.routes.get(id);
    return route !== undefined && (route.flags & SPENT) === 0;
  }

  listenToTrunks(accept: (trunk: Trunk) => TrunkHandler): void {
    this.links.acceptTrunk = accept;
  }

  trunkTo(neighbour: BrokerId): TrunkHandler | undefined {
    const [link] = this.linked.linksTo(neighbour);
    return link && this.linked.carrier(link.boot)?.trunkHandler();
  }

  farLinks(): FarLink[] {
    return this.linked.farLinks();
  }

  wireBytes(): ReadonlyMap<BrokerId, WireBytes> {
    return this.linked.wireBytes();
  }

  distanceVector(): ReadonlyMap<BrokerId, Distance> {
    this.cache.vector ??= new Map(Array.from(this.routes, ([id, route]) => [id, route.distance]));
    return this.cache.vector;
  }

  neighbours(): readonly BrokerId[] {
    return this.linked.ids().filter((id) => this.reachable(id));
  }

  linksOf(id: BrokerId): ReturnType<Topology['linksOf']> {
    return this.directory.announcedLinks(id);
  }

  chain(): readonly BrokerId[] {
    this.cache.chain ??= chainOf(this.directory, this.self.id);
    return this.cache.chain;
  }

  open(peer: BrokerId, service: Service, urgency: Urgency, handler: LaneHandler, tag = NO_TAG): Lane {
    return this.sessions.open(peer, service, urgency, handler, tag);
  }

  route(from: BrokerId, to: BrokerId): readonly Hop[] | undefined {
    if (!this.reachable(from)) return undefined;
    const routes = this.othersRoutes.get(from) ?? findRoutes(this.directory, from);
    this.othersRoutes.set(from, routes);
    const route = routes.get(to);
    return route && hopsOf(route);
  }

  setShares(shares: ReadonlyMap<BrokerId, readonly Share[]>): void {
    this.links.setShares(shares);
  }

  listen(service: Service, accept: (lane: Lane) => LaneHandler): void {
    this.sessions.acceptors.set(service, accept);
  }

  probe(target: BrokerId, via?: BrokerId): Promise<Distance | undefined> {
    return new Promise((resolve) => this.probes.probe(target, via, resolve));
  }

  link(id: BrokerId): void {
    this.links.planner.pin(id);
  }

  setDraining(draining: boolean): void {
    if (draining !== this.self.draining) this.announce({ draining });
  }

  setCapacity(capacity: Capacity): void {
    this.announce({ capacity });
  }

  setWhereabouts(whereabouts: Whereabouts): void {
    this.announce(whereabouts);
  }

  setSpent(sites: Iterable<string>): void {
    this.links.setSpent(sites);
  }

  setRoom(room: Room): void {
    this.announce({ room });
  }

  forget(id: BrokerId): void {
    this.links.gossip.forget(id);
  }

  /** Handlers and signals hear nothing more. */
  stop(): Promise<void> {
    if (!this.stopped) {
      this.stopped = true;
      for (const part of [this.ticker, this.rerouting, this.notifying, this.names, this.links]) part.stop();
      this.routes = new Map(Array.from(this.routes).filter(([id]) => id === this.self.id));
      this.cache = {};
      this.sessions.onRoutesChange();
      this.probes.onRoutesChange();
    }
    return this.options.transport.stop();
  }

  private announce(change: Partial<Member>): void {
    this.links.gossip.self = { ...this.self, ...change };
    this.links.gossip.announce();
  }

  private tick(nowMs: number, stalled: boolean): void {
    if (stalled) for (const { peer } of this.recentNeighbours) this.doubt(peer, nowMs);
    this.recentNeighbours = this.linked.all();
    this.links.tick(nowMs);
    if (this.health.review(nowMs) || stalled) this.notifying.request();
  }

  /** A far broker is never waited for. Its link outlasts a stall, and may be down for days. */
  private doubt(id: BrokerId, nowMs: number): void {
    if (!this.isFar(id)) this.health.doubt(id, nowMs, (sinceMs) => this.hasAnswered(id, sinceMs));
  }

  private hasAnswered(id: BrokerId, sinceMs: number): boolean {
    const links = this.linked.linksTo(id);
    return (
      this.reachable(id) && (links.length === 0 || links.some((link) => link.confirmedMs >= sinceMs - 0.01))
    );
  }

  /** Tells a clone from a restart by probing the peer's known boot. After a restart, that can't answer. */
  private checkClone(peer: BrokerId, boot: number, done: (isClone: boolean) => void): void {
    if ((this.routes.get(peer)?.boot ?? boot) === boot) done(false);
    else this.probes.probe(peer, undefined, (distance) => done(distance !== undefined));
  }

  private onRecord(restarted: boolean): void {
    this.cache.chain = undefined;
    this.rerouting.request();
    // Nobody may see a member's new boot while the lanes to its old one are open.
    if (restarted) this.rerouting.flush();
  }

  private onSuspicion(suspicion: Suspicion): void {
    // Reroute first, so that listeners see the routes without the link.
    this.links.gossip.announce();
    this.rerouting.flush();
    const justStalled = this.ticker.overdue || (!this.steady && this.ticker.resumedMs > -Infinity);
    if (justStalled || this.stopped) return;
    // No later stall has cost this link, so none waits for this neighbour's answer.
    this.recentNeighbours = this.recentNeighbours.filter(({ peer }) => peer !== suspicion.broker);
    this.suspected.emit(suspicion);
  }

  private onPacket(header: FrameOf<'routed'>, content: Packet, payload: Buffer): void {
    const { path } = header;
    if (content.type === 'probe') return this.probes.onProbe(path, content);
    if (content.type === 'answer') return this.probes.onAnswer(path, content);
    const boot = path[0] as number;
    if (this.routeToBoot(boot) === undefined) {
      // The sender may have seen the route first. If it is still unknown, the lane will ask again.
      this.links.gossip.flush();
      this.rerouting.flush();
    }
    const route = this.routeToBoot(boot);
    if (route !== undefined) this.sessions.along(route).onPacket(content, header, payload);
  }

  private routeToBoot(boot: number): Route | undefined {
    const record = this.directory.ofBoot(boot);
    const route = record && this.routes.get(record.member.id);
    return route?.boot === boot ? route : undefined;
  }

  /** Recomputes the routes. Losses are adopted and reported first, so that a restarted broker is lost and then found. */
  private reroute(): void {
    const before = this.routes;
    const after = findOwnRoutes(this.directory, this.self.id, before);
    const lost = onlyIn(before, after);
    const found = after.size === before.size - lost.length ? [] : onlyIn(after, before);
    // Records go out before any lane that a listener opens, so that the peers know the way back.
    this.links.gossip.flush();
    if (lost.length > 0) {
      this.ticker.lostMs = this.options.runtime.clock.now();
      this.adopt(new Map([...after].filter(([id, { boot }]) => before.get(id)?.boot === boot)));
      for (const { id } of lost) this.report(this.lost, id, 'a broker became unreachable');
    }
    if (this.stopped) return;
    if (lost.length === 0 || found.length > 0) this.adopt(after);
    this.health.review(this.options.runtime.clock.now());
    for (const { id } of found) this.report(this.found, id, 'a broker became reachable');
    this.links.planner.onRoutesChange();
    this.notifying.request();
  }

  private adopt(routes: ReadonlyMap<BrokerId, Route>): void {
    this.routes = routes;
    for (const { id, isFar } of routes.values()) {
      if (isFar) this.behindFarLinks.add(id);
      else this.behindFarLinks.delete(id);
    }
    this.cache.vector = undefined;
    this.othersRoutes.clear();
    this.links.setShares();
    for (const lane of this.sessions.onRoutesChange()) lane.notifyClosed();
    this.probes.onRoutesChange();
  }

  private report(signal: Signal<BrokerId>, id: BrokerId, text: string): void {
    if (this.stopped) return;
    this.options.runtime.log.info({ broker: this.directory.get(id)?.member.name }, text);
    signal.emit(id);
  }
}

/** The topology takes the transport over, and stops it when it is stopped itself. */
export function startTopology(options: TopologyOptions): KeyedTopology {
  if (Buffer.isBuffer(options.key) && options.key.length !== KEY_BYTES)
    throw new SetupError(`the federation key must be ${KEY_BYTES} bytes: write it as 64 hex digits`);
  return new RunningTopology(options);
}
