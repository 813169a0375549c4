import { type Log, type Random, Signal, schema } from '../../../runtime/index.ts';
import { type BrokerId, type Lane, type LaneHandler, type Mesh, Service } from '../../../topology/index.ts';
import type { Message } from '../../model/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import { checkEntry } from './check.ts';
import { type Collections, collectionCodec } from './collection.ts';
import { EchoWaves } from './echo-waves.ts';
import type { Entries, Slot } from './entries.ts';
import { type Entry, Kind, partsOf, tombstone } from './entry.ts';
import { type Gossip, type GossipOf, gossipCodec } from './gossip.ts';
import { type Greeting, Peer } from './peer.ts';
import { Reconciliation } from './reconciliation.ts';
import { isTemporary } from './temporary.ts';

const REOPEN_MS = 50;
/** How many ranges one turn of a comparison has at most. One takes about 40 bytes. */
const NEAR_RANGES = 4096;
const FAR_RANGES = 48;

/** A resync replaces this broker's catalog with a peer's, because this broker missed a collection of tombstones. */
interface Resync {
  readonly from: Peer;
  readonly round: number;
  /** The keys that the peer hasn't sent yet. They aren't gossiped, and are removed if the peer doesn't have them. */
  readonly unverified: Set<string>;
  /** The keys in which the comparison has found a difference. When it ends, all others are verified. */
  readonly differing: Set<string>;
}

/**
 * Anti-entropy for the catalog. Neighbours compare their catalogs when their lane opens, and from then on pass each change
 * along. An open lane loses nothing, so an idle federation needs no traffic.
 */
export class Gossiper {
  /** Fires when a neighbour has sent every entry in which its catalog differed. */
  readonly compared = new Signal<BrokerId>();
  readonly waves: EchoWaves;
  /** The sections of values that are checkpoints. */
  readonly checkpoints = new Set<string>();
  private readonly peers = new Map<BrokerId, Peer>();
  private resync: Resync | undefined;

  constructor(
    private readonly mesh: Mesh,
    private readonly entries: Entries,
    private readonly collections: Collections,
    private readonly scheduler: TaskScheduler,
    random: Random,
    private readonly log: Log,
  ) {
    this.waves = new EchoWaves(mesh, this.peers, scheduler, random, (round, done) => {
      // During a resync this broker must not record a round, which would make it look up to date.
      if (this.resync === undefined) collections.recordRound(round, () => done(true));
      else done(false);
    });
    entries.changed.on((change) => {
      const { key, before, after, from } = change;
      // A client's new write makes a key current. A new placement alone doesn't.
      if (before?.version !== after?.version) this.resync?.unverified.delete(key);
      if (after === undefined) return;
      const hasAdvanced =
        key.startsWith(Kind.value) &&
        before?.live === true &&
        before.generation === after.generation &&
        this.checkpoints.has(partsOf(key)[0] as string);
      for (const peer of this.peers.values()) {
        if (peer.id === from) continue;
        if (hasAdvanced) peer.advanced(key);
        else peer.changed(change, after);
      }
    });
    mesh.listen(Service.catalog, (lane) => this.accept(lane));
    mesh.changed.on(() => this.followNeighbours());
    mesh.found.on(() => this.followNeighbours());
    this.followNeighbours();
  }

  get isResyncing(): boolean {
    return this.resync !== undefined;
  }

  sendAheadOf(message: Message, neighbour: BrokerId): void {
    this.peers.get(neighbour)?.sendAheadOf(message);
  }

  /** Removes these tombstones, here and everywhere. */
  collect(tombstones: readonly Pick<Entry, 'key' | 'generation'>[], from?: Peer): void {
    const removed = tombstones.filter(({ key, generation }) => {
      const entry = this.entries.get(key);
      return entry?.live === false && entry.generation === generation;
    });
    if (removed.length === 0) return;
    for (const { key } of removed) this.entries.remove(key);
    for (const peer of this.peers.values())
      if (peer !== from) peer.tell({ type: 'collect', tombstones: removed });
  }

  /** Of two neighbours, the one with the lower id opens and closes their lane. */
  private followNeighbours(): void {
    const neighbours = new Set(this.mesh.neighbours());
    for (const peer of this.peers.values()) {
      const mayClose = peer.lane === undefined || (this.mesh.self.id < peer.id && !this.waves.awaits(peer));
      if (!neighbours.has(peer.id) && mayClose) this.remove(peer);
    }
    for (const id of neighbours) {
      if (this.peers.has(id) || !this.mesh.reachable(id)) continue;
      const peer = this.add(id);
      if (this.mesh.self.id > id) continue;
      peer.lane = this.mesh.open(id, Service.catalog, 'control', this.handler(peer));
      this.greet(peer, peer.knowsSites ? 'hello' : 'digest');
    }
  }

  private accept(lane: Lane): LaneHandler {
    const known = this.peers.get(lane.peer);
    if (known?.lane !== undefined) this.remove(known);
    const peer = this.peers.get(lane.peer) ?? this.add(lane.peer);
    peer.lane = lane;
    return this.handler(peer);
  }

  private add(id: BrokerId): Peer {
    const peer = new Peer(id, this.mesh, this.scheduler, (key) => this.read(key));
    this.peers.set(id, peer);
    return peer;
  }

  /** During a resync, rounds aren't passed on either, since they would vouch for the entries that are kept back. */
  private read(key: string): Entry | undefined {
    const isKeptBack = this.resync && (this.resync.unverified.has(key) || key.startsWith(Kind.round));
    return isKeptBack ? undefined : this.entries.get(key);
  }

  private remove(peer: Peer): void {
    peer.close();
    if (this.peers.get(peer.id) === peer) this.peers.delete(peer.id);
    this.waves.onGone(peer);
    if (this.resync?.from === peer) this.endResync(peer);
  }

  /** The end that opened the lane chooses the first frame by the other's version, and the other answers in kind. */
  private greet(peer: Peer, type: 'digest' | 'hello'): Greeting {
    if (peer.greeting !== undefined) return peer.greeting;
    const { digest, sum } = this.entries;
    const { announced, round } = this.collections;
    const listsReceiver = announced !== undefined && this.collections.lists(peer.id);
    peer.send(
      type === 'hello' ? { type, sum, round, listsReceiver } : { type, sums: digest, collection: announced },
    );
    peer.greeting = { sum, round };
    return peer.greeting;
  }

  private handler(peer: Peer): LaneHandler {
    return {
      onFrame: (frame) => this.receive(peer, schema.decode(gossipCodec, frame)),
      onDrain: () => peer.drained(),
      onClose: () => {
        this.remove(peer);
        this.scheduler.after(REOPEN_MS, () => this.followNeighbours());
      },
    };
  }

  private receive(peer: Peer, gossip: Gossip): void {
    switch (gossip.type) {
      case 'digest':
        return this.onDigest(peer, gossip);
      case 'hello':
        return this.onHello(peer, gossip);
      case 'ranges':
        return this.onRanges(peer, gossip);
      case 'entries':
        return this.take(peer, gossip.entries);
      case 'packed':
        return this.take(peer, peer.unpacker.unpack(gossip.groups));
      case 'compared':
        if (this.resync?.from === peer) this.finishResync(this.resync);
        if (this.resync === undefined) this.compared.emit(peer.id);
        return;
      case 'wave':
      case 'nearWave':
        return this.waves.onWave(peer, gossip);
      case 'echo':
        return this.waves.onEcho(peer, gossip.id, gossip.reached);
      case 'collect':
        return this.collect(gossip.tombstones, peer);
      case 'poll':
        return void peer.send({ type: 'receipt' });
      case 'receipt':
        return peer.receipted();
    }
  }

  private take(peer: Peer, entries: Iterable<Entry>): void {
    for (const entry of entries) {
      // During a resync, ignore other peers, which may be just as out of date. They are compared with afterwards.
      if (this.resync !== undefined && this.resync.from !== peer) continue;
      checkEntry(entry);
      this.resync?.unverified.delete(entry.key);
      peer.has(entry.key);
      this.merge(peer, entry);
    }
  }

  private merge(peer: Peer, entry: Entry): void {
    const { key, live, tier, writer } = entry;
    const known = this.entries.get(key);
    if (known === undefined && this.collections.isCollected(entry)) return;
    if (!live || !isTemporary(entry)) return this.entries.merge(entry, peer.id);
    // A temporary queue that its owner doesn't have has been deleted, and the peer missed the tombstone.
    if (known === undefined && writer === this.mesh.self.id)
      this.entries.merge(tombstone(key, entry.generation + 1, tier));
    else this.entries.merge(entry, peer.id);
    if (this.entries.get(key)?.live === false) peer.mark(key);
  }

  private onDigest(peer: Peer, { sums, collection }: GossipOf<'digest'>): void {
    this.greet(peer, 'digest');
    if (collection !== undefined) {
      checkEntry(collection);
      const { knownMembers } = schema.decode(collectionCodec, collection.value);
      if (knownMembers.includes(this.mesh.self.id)) this.resyncIfMissed(peer, collection.version);
    }
    peer.start();
    this.differs(peer, this.entries.differingFrom(sums));
    this.endComparison(peer);
  }

  private onHello(peer: Peer, { sum, round, listsReceiver }: GossipOf<'hello'>): void {
    const own = this.greet(peer, 'hello');
    if (listsReceiver) this.resyncIfMissed(peer, round);
    peer.start();
    if (sum === own.sum) return this.endComparison(peer);
    // The peer first drops the tombstones that have been collected, or it would send them all.
    const { announced } = this.collections;
    if (announced !== undefined && announced.version > round) peer.sendEntries([announced]);
    const goesFirst = own.round === round ? this.mesh.self.id > peer.id : own.round > round;
    if (goesFirst) peer.send({ type: 'ranges', ranges: this.reconciliationWith(peer).open() });
  }

  private onRanges(peer: Peer, gossip: GossipOf<'ranges'>): void {
    const reconciliation = this.reconciliationWith(peer);
    const ranges = reconciliation.answer(gossip.ranges, peer.isPaced ? FAR_RANGES : NEAR_RANGES);
    if (ranges !== undefined) peer.send({ type: 'ranges', ranges });
    if (reconciliation.isOver) this.endComparison(peer);
  }

  private reconciliationWith(peer: Peer): Reconciliation {
    peer.reconciliation ??= new Reconciliation(this.entries.comparable(), (slots) =>
      this.differs(peer, slots),
    );
    return peer.reconciliation;
  }

  private differs(peer: Peer, slots: readonly Slot[]): void {
    if (this.resync?.from === peer) for (const { entry } of slots) this.resync.differing.add(entry.key);
    peer.differs(slots);
  }

  private endComparison(peer: Peer): void {
    const { resync } = this;
    if (resync?.from === peer)
      for (const key of resync.unverified) if (!resync.differing.has(key)) resync.unverified.delete(key);
    peer.endComparison();
  }

  /** `round` is that of a collection which lists this broker as a member. */
  private resyncIfMissed(from: Peer, round: number): void {
    const { entries, collections } = this;
    if (this.resync !== undefined || round <= collections.lastSeenRound) return;
    this.log.warn(
      {},
      'this broker missed deletions that the federation has since forgotten: taking its catalog',
    );
    const unverified = Array.from(entries.keys()).filter(
      (key) => !collections.isFresh(entries.get(key) as Entry),
    );
    this.resync = { from, round, unverified: new Set(unverified), differing: new Set() };
  }

  private finishResync({ from, unverified, round }: Resync): void {
    for (const key of unverified) this.entries.remove(key);
    this.collections.recordRound(round, () => {});
    this.endResync(from);
  }

  /**
   * Reopens the other lanes, to compare digests again. If the resync was cut short, another peer then takes it over.
   */
  private endResync(from: Peer): void {
    this.resync = undefined;
    for (const peer of this.peers.values()) if (peer !== from && peer.lane !== undefined) this.remove(peer);
    this.scheduler.after(REOPEN_MS, () => this.followNeighbours());
  }
}
