import type { DecodeError, Reader, Runtime } from '../../runtime/index.ts';
import { linkCapacity } from '../capacity.ts';
import { Dialler } from './dialler.ts';
import { Discoveries } from './discoveries.ts';
import { Handshaker } from './handshaker.ts';
import { Gossip, type PeerStore } from '../membership/index.ts';
import {
  type Ending,
  type Established,
  type HandshakeHost,
  Link,
  type LinkOwner,
  type Neighbours,
  type PeerHistory,
  VERSIONS,
  type Versions,
} from '../link/index.ts';
import { KeyManager, type Keyring, keysFor, newKeyring } from '../keys/index.ts';
import { JoinAddresses } from './join-addresses.ts';
import type { Route, Router } from '../routing/index.ts';
import { LinkPlanner } from './link-planner.ts';
import type { BrokerId, Member, Share, Suspicion, Trunk, TrunkHandler } from '../mesh.ts';
import { Tariff } from './tariff.ts';
import type { Ticker } from '../ticker.ts';
import type { Transport } from '../transport.ts';
import type { LinkFrame } from '../wire.ts';

/** Two handshakes that were dialled at once end within this time and two round trips of each other. */
const QUIET_MS = 500;

export interface LinkManagerOptions {
  readonly runtime: Runtime;
  readonly transport: Transport;
  /** The federation key, of 32 bytes, or the ring that an earlier start saved. */
  readonly key: Buffer | Keyring;
  /** The link protocol versions to offer, if not all that this program speaks. */
  readonly versions?: Versions;
  /** HOST:PORT of brokers to join. Each is tried for ever. */
  readonly join: readonly string[];
  /** Which links to other sites cost money: all, or those to the listed sites and dialled addresses. */
  readonly metered?: boolean | readonly string[] | undefined;
  readonly peerStore: PeerStore;
}

interface LinkManagerOwner extends Pick<HandshakeHost, 'checkClone'> {
  routeTo(this: void, id: BrokerId): Route | undefined;
  onRecord(restarted: boolean): void;
  onSuspicion(suspicion: Suspicion): void;
}

/** Owns this broker's links from dial to close, and passes their frames to the router, the gossip and the key manager. */
export class LinkManager implements LinkOwner {
  readonly joins: JoinAddresses;
  readonly gossip: Gossip;
  readonly planner: LinkPlanner;
  readonly keys: KeyManager;
  acceptTrunk: ((trunk: Trunk) => TrunkHandler) | undefined;
  private shares: ReadonlyMap<BrokerId, readonly Share[]> = new Map();
  private readonly runtime: Runtime;
  private readonly handshaker: Handshaker;
  private readonly tariff: Tariff;
  private readonly dialler: Dialler;
  private readonly subscriptions: (() => void)[];

  constructor(
    { runtime, transport, key, versions = VERSIONS, join, metered = false, peerStore }: LinkManagerOptions,
    self: Member,
    private readonly ticker: Ticker,
    private readonly neighbours: Neighbours,
    private readonly router: Router,
    private readonly owner: LinkManagerOwner,
  ) {
    this.runtime = runtime;
    this.tariff = new Tariff(metered);
    this.gossip = new Gossip(runtime, peerStore, self, neighbours, {
      onRecord: (restarted) => owner.onRecord(restarted),
      onRival: () => this.giveWay(),
    });
    const ring = Buffer.isBuffer(key) ? newKeyring(key) : key;
    this.keys = new KeyManager(runtime, ring, this.gossip, this.neighbours);
    const host: HandshakeHost = {
      runtime,
      versions,
      id: self.id,
      boot: self.boot,
      subnet: self.subnet,
      keysFor: (peer) => keysFor(this.keys.ring, peer),
      answerJoinRequest: (peer, mac) => this.keys.answerJoinRequest(peer, mac),
      checkClone: (peer, boot, done) => owner.checkClone(peer, boot, done),
      isDuplicate: (boot, spare) => this.isDuplicate(boot, spare),
    };
    this.joins = new JoinAddresses(runtime, join, self.addresses);
    this.handshaker = new Handshaker(host, this.joins, (link, dialled) => this.onEstablished(link, dialled));
    this.dialler = new Dialler(runtime, transport, this.handshaker);
    const { gossip, joins, dialler, tariff } = this;
    const { routeTo } = owner;
    const discoveries = new Discoveries();
    this.planner = new LinkPlanner({
      runtime,
      gossip,
      neighbours,
      joins,
      discoveries,
      dialler,
      tariff,
      routeTo,
    });
    this.subscriptions = [
      transport.accepted.on((connection) => this.handshaker.accept(connection)),
      transport.discovered.on((discovery) => this.planner.onDiscovery(discovery)),
    ];
  }

  tick(nowMs: number): void {
    for (const link of this.neighbours.all()) link.tick(nowMs);
    this.gossip.reviewFeeds();
    this.planner.tick(nowMs);
    this.keys.tick(nowMs);
  }

  /** Applies reserved shares to the links. Call it again when a neighbour's record comes, since that has its capacity. */
  setShares(shares = this.shares): void {
    if (shares.size + this.shares.size === 0) return;
    this.shares = shares;
    for (const link of this.neighbours.all()) {
      const peer = this.gossip.directory.member(link.peer);
      link.setShares(shares.get(link.peer) ?? [], peer && linkCapacity(this.gossip.self, peer));
    }
  }

  setSpent(sites: Iterable<string>): void {
    this.tariff.spent = new Set(sites);
    for (const link of this.neighbours.all()) this.price(link);
  }

  onFrame(link: Link, frame: LinkFrame, rest: Reader, whole: Buffer): void {
    if (frame.type === 'routed') {
      this.gossip.onUse(link);
      this.router.onFrame(link, frame, rest, whole);
    } else if (frame.type === 'records') this.gossip.onRecords(link, frame);
    else if (frame.type === 'resume') this.gossip.onResume(link, frame);
    else if (frame.type === 'record') this.gossip.onRecord(link, frame);
    else if (frame.type === 'digest') this.gossip.onDigest(link, frame);
    else if (frame.type === 'synced') this.onSynced(link);
    else if (frame.type === 'keys') this.keys.onKeys(link, frame);
  }

  historyOf(peer: BrokerId): PeerHistory {
    return this.neighbours.historyOf(peer);
  }

  onRttChange(): void {
    this.gossip.announceSoon();
  }

  onTraitsChange(link: Link): void {
    this.planner.sites.noteLink(link);
    this.gossip.onTraitsChange(link);
  }

  onEnd(link: Link, ending: Ending, malformed?: DecodeError): void {
    const { log, clock } = this.runtime;
    const fields = { peer: link.peer, name: this.gossip.directory.member(link.peer)?.name };
    if (malformed)
      log.warn({ ...fields, cause: malformed.message }, 'closed a link that sent a malformed frame');
    else log.debug({ ...fields, ending }, 'a link ended');
    this.gossip.part(link);
    const wasLast = this.neighbours.remove(link);
    this.planner.update();
    if (wasLast && ending !== 'retired')
      this.owner.onSuspicion({ broker: link.peer, cause: ending, silentMs: clock.now() - link.heardMs });
  }

  stop(): void {
    for (const unsubscribe of this.subscriptions) unsubscribe();
    this.dialler.stop();
    this.handshaker.stop();
    this.gossip.stop();
    for (const link of this.neighbours.all()) link.release();
  }

  private price(link: Link): void {
    const site = this.gossip.directory.member(link.peer)?.subnet;
    if (site !== undefined && site !== this.gossip.self.subnet) this.tariff.apply(link, site);
  }

  private onSynced(link: Link): void {
    this.gossip.onSynced(link);
    this.price(link);
    this.neighbours.setWorking(link);
    this.planner.sites.noteLink(link);
  }

  private isDuplicate(boot: number, spare: boolean): boolean {
    // A far link that has been quiet may be dead at the other end, which would be why that dials again.
    const nowMs = this.runtime.clock.now();
    const isAlive = (link: Link): boolean => !link.isFar || nowMs - link.heardMs < QUIET_MS + 2 * link.rttMs;
    const link = this.neighbours
      .all()
      .find((other) => other.boot === boot && !other.retired && isAlive(other));
    return link !== undefined && (!spare || this.neighbours.isFull(link.peer));
  }

  private onEstablished(established: Established, dialled: string | undefined): void {
    // The key may have been replaced during the handshake.
    if (!this.keys.admits(established.channel.connection.peer, established.key))
      return established.channel.close();
    const link = new Link(this.runtime.clock, this.ticker, this, established, dialled);
    for (const other of this.neighbours.linksTo(link.peer)) {
      if (other.boot !== link.boot) other.end('closed');
      else if (other.isFar) other.probe();
    }
    this.neighbours.add(link);
    this.keys.greet(link);
    this.gossip.greet(link);
    this.setShares();
    this.planner.update();
  }

  /** Yields to a clone by ending all links. The others then refuse this broker for as long as the clone runs. */
  private giveWay(): void {
    this.handshaker.warnOnce('self-is-clone', this.gossip.self.id);
    for (const link of this.neighbours.all()) link.end('retired');
  }
}
