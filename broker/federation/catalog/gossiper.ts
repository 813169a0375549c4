import { type Log, type Random, Signal, schema } from '../../../runtime/index.ts';
import { type BrokerId, type Lane, type LaneHandler, type Mesh, Service } from '../../../topology/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import { checkEntry } from './check.ts';
import type { Collections } from './collection.ts';
import { bucketOf, type Entries } from './entries.ts';
import type { Entry } from './entry.ts';
import { type Gossip, gossipCodec, Peer } from './peer.ts';
import { EchoWaves } from './echo-waves.ts';

const REOPEN_MS = 50;

/** A resync replaces this broker's catalog with a peer's, because this broker missed a collection of tombstones. */
interface Resync {
  readonly from: Peer;
  readonly round: number;
  /** The keys that the peer hasn't sent yet. They aren't gossiped, and are removed if the peer doesn't have them. */
  readonly unverified: Set<string>;
}

/**
 * Anti-entropy for the catalog. Neighbours compare digests when their lane opens, and from then on pass each change
 * along. An open lane loses nothing, so an idle federation needs no traffic.
 */
export class Gossiper {
  /** Fires when a neighbour has sent every entry in which its catalog differed. */
  readonly compared = new Signal<BrokerId>();
  readonly waves: EchoWaves;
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
    entries.changed.on(({ key, before, after, from }) => {
      // A client's new write makes a key current. A new placement alone doesn't.
      if (before?.version !== after?.version) this.resync?.unverified.delete(key);
      if (after === undefined) return;
      for (const peer of this.peers.values()) if (peer.id !== from) peer.mark(key);
    });
    mesh.listen(Service.catalog, (lane) => this.accept(lane));
    mesh.changed.on(() => this.followNeighbours());
    mesh.found.on(() => this.followNeighbours());
    this.followNeighbours();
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
      if (this.mesh.self.id < id)
        this.greet(peer, this.mesh.open(id, Service.catalog, 'control', this.handler(peer)));
    }
  }

  private accept(lane: Lane): LaneHandler {
    const known = this.peers.get(lane.peer);
    if (known?.lane !== undefined) this.remove(known);
    const peer = this.peers.get(lane.peer) ?? this.add(lane.peer);
    this.greet(peer, lane);
    return this.handler(peer);
  }

  private add(id: BrokerId): Peer {
    const read = (key: string): Entry | undefined =>
      this.resync?.unverified.has(key) ? undefined : this.entries.get(key);
    const peer = new Peer(id, this.scheduler, read);
    this.peers.set(id, peer);
    return peer;
  }

  private remove(peer: Peer): void {
    peer.lane?.close();
    if (this.peers.get(peer.id) === peer) this.peers.delete(peer.id);
    this.waves.onGone(peer);
    if (this.resync?.from === peer) this.endResync(peer);
  }

  private greet(peer: Peer, lane: Lane): void {
    peer.lane = lane;
    peer.send({ type: 'digest', sums: this.entries.digest, collection: this.collections.announced });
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
        return this.compare(peer, gossip.sums, gossip.collection);
      case 'entries':
        for (const entry of gossip.entries) this.take(peer, entry);
        return;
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
    }
  }

  private take(peer: Peer, entry: Entry): void {
    // During a resync, ignore other peers, which may be just as out of date. They are compared with afterwards.
    if (this.resync !== undefined && this.resync.from !== peer) return;
    checkEntry(entry);
    this.resync?.unverified.delete(entry.key);
    this.entries.merge(entry, peer.id);
  }

  private compare(peer: Peer, sums: readonly number[], collection: Entry | undefined): void {
    if (collection !== undefined) checkEntry(collection);
    const differing = Array.from(this.entries.keys()).filter((key) => {
      const bucket = bucketOf(key);
      return sums[bucket] !== this.entries.digest[bucket];
    });
    if (this.resync === undefined && collection !== undefined && this.collections.missed(collection)) {
      this.log.warn(
        {},
        'this broker missed deletions that the federation has since forgotten: taking its catalog',
      );
      const unverified = differing.filter((key) => !this.collections.isFresh(this.entries.get(key) as Entry));
      this.resync = { from: peer, round: collection.version, unverified: new Set(unverified) };
    }
    peer.start(differing);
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
