import type { DecodeError, Reader, Runtime } from '../../runtime/index.ts';
import { linkCapacity } from '../capacity.ts';
import { Dialler } from './dialler.ts';
import { Gate } from './gate.ts';
import { Gossip } from '../membership/gossip.ts';
import type { Greeted, Host } from '../link/handshake.ts';
import { Keeper } from '../keys/keeper.ts';
import { type Keyring, keysFor, newKeyring } from '../keys/keyring.ts';
import { type Ending, Link, type LinkOwner } from '../link/link.ts';
import { Linker, type LinkerView } from './linker.ts';
import type { Memory } from '../membership/peer-store.ts';
import type { BrokerId, Member, Share, Suspicion } from '../mesh.ts';
import { Neighbours } from '../link/neighbours.ts';
import { type Versions, VERSIONS } from '../link/proofs.ts';
import type { Pulse } from '../ticker.ts';
import type { Transport } from '../transport.ts';
import type { FrameOf, LinkFrame } from '../wire.ts';

export interface LinksOptions {
  readonly runtime: Runtime;
  readonly transport: Transport;
  /** The federation key, of 32 bytes, or the ring that an earlier start saved. */
  readonly key: Buffer | Keyring;
  /** The link protocol versions to offer, if not all that this program speaks. */
  readonly versions?: Versions;
  /** HOST:PORT of brokers to join. Each is tried for ever. */
  readonly join: readonly string[];
  readonly memory: Memory;
}

export interface LinksOwner extends Pick<LinkerView, 'reachable'>, Pick<Host, 'checkClone'> {
  onRecord(restarted: boolean): void;
  onSuspicion(suspicion: Suspicion): void;
  onRouted(from: Link, header: FrameOf<'routed'>, rest: Reader, whole: Buffer): void;
}

/** All that happens between neighbours: links are made, checked, announced and ended. */
export class Links implements LinkOwner {
  readonly neighbours = new Neighbours(() => this.gossip.announceSoon());
  readonly gossip: Gossip;
  readonly linker: Linker;
  readonly keeper: Keeper;
  private readonly versions = new WeakMap<Link, number>();
  private shares: ReadonlyMap<BrokerId, readonly Share[]> = new Map();
  private readonly runtime: Runtime;
  private readonly gate: Gate;
  private readonly dialler: Dialler;
  private readonly subscriptions: (() => void)[];

  constructor(
    { runtime, transport, key, versions = VERSIONS, join, memory }: LinksOptions,
    self: Member,
    private readonly pulse: Pulse,
    private readonly owner: LinksOwner,
  ) {
    this.runtime = runtime;
    this.gossip = new Gossip(runtime, memory, self, {
      ownLinks: () => this.neighbours.announced(),
      onRecord: (restarted) => owner.onRecord(restarted),
      onRival: () => this.giveWay(),
    });
    const ring = Buffer.isBuffer(key) ? newKeyring(key) : key;
    this.keeper = new Keeper(runtime, ring, this.gossip, this.neighbours);
    const host: Host = {
      runtime,
      versions,
      id: self.id,
      boot: self.boot,
      keysFor: (peer) => keysFor(this.keeper.ring, peer),
      answerKnock: (peer, mac) => this.keeper.answerKnock(peer, mac),
      checkClone: (peer, boot, done) => owner.checkClone(peer, boot, done),
      isDuplicate: (boot, spare) => this.isDuplicate(boot, spare),
    };
    this.gate = new Gate(host, {
      onAnswer: (address, peer) => this.linker.onAnswer(address, peer),
      onFailure: (address, wasRefused) => this.linker.onFailure(address, wasRefused),
      onGreeted: (greeted, dialled) => this.onGreeted(greeted, dialled),
    });
    this.dialler = new Dialler(runtime, transport, this.gate);
    const { gossip } = this;
    const view: LinkerView = {
      get self() {
        return gossip.self;
      },
      reachable: (id) => owner.reachable(id),
    };
    this.linker = new Linker(runtime, view, this.gossip.directory, this.neighbours, this.dialler, join);
    this.subscriptions = [
      transport.accepted.on((connection) => this.gate.accept(connection)),
      transport.discovered.on((discovery) => this.linker.onDiscovery(discovery)),
    ];
  }

  tick(nowMs: number): void {
    for (const link of this.neighbours.all()) link.tick(nowMs);
    this.linker.tick(nowMs);
    this.keeper.tick(nowMs);
  }

  /** Also to be called when a neighbour's record has come, as that has its capacity. */
  setShares(shares = this.shares): void {
    if (shares.size + this.shares.size === 0) return;
    this.shares = shares;
    for (const link of this.neighbours.all()) {
      const peer = this.gossip.directory.member(link.peer);
      link.setShares(shares.get(link.peer) ?? [], peer && linkCapacity(this.gossip.self, peer));
    }
  }

  versionWith(neighbour: BrokerId): number | undefined {
    const [link] = this.neighbours.linksTo(neighbour);
    return link && this.versions.get(link);
  }

  onFrame(link: Link, frame: LinkFrame, rest: Reader, whole: Buffer): void {
    if (frame.type === 'routed') this.owner.onRouted(link, frame, rest, whole);
    else if (frame.type === 'record') this.gossip.onRecord(link, frame);
    else if (frame.type === 'digest') this.gossip.onDigest(link, frame);
    else if (frame.type === 'synced') this.neighbours.setWorking(link);
    else if (frame.type === 'keys') this.keeper.onKeys(link, frame);
  }

  onRttChange(): void {
    this.gossip.announceSoon();
  }

  onEnd(link: Link, ending: Ending, malformed?: DecodeError): void {
    const { log, clock } = this.runtime;
    const fields = { peer: link.peer, name: this.gossip.directory.member(link.peer)?.name };
    if (malformed)
      log.warn({ ...fields, cause: malformed.message }, 'closed a link that sent a malformed frame');
    else log.debug({ ...fields, ending }, 'a link ended');
    this.gossip.part(link);
    const wasLast = this.neighbours.remove(link);
    this.linker.update();
    if (wasLast && ending !== 'retired')
      this.owner.onSuspicion({ broker: link.peer, cause: ending, silentMs: clock.now() - link.heardMs });
  }

  stop(): void {
    for (const unsubscribe of this.subscriptions) unsubscribe();
    this.dialler.stop();
    this.gate.stop();
    this.gossip.stop();
    for (const link of this.neighbours.all()) link.release();
  }

  private isDuplicate(boot: number, spare: boolean): boolean {
    const link = this.neighbours.all().find((other) => other.boot === boot && !other.retired);
    return link !== undefined && (!spare || this.neighbours.isFull(link.peer));
  }

  private onGreeted(greeted: Greeted, dialled: string | undefined): void {
    // The key may have been replaced during the handshake.
    if (!this.keeper.admits(greeted.channel.connection.peer, greeted.key)) return greeted.channel.close();
    const link = new Link(this.runtime.clock, this.pulse, this, greeted, dialled);
    for (const other of this.neighbours.linksTo(link.peer)) if (other.boot !== link.boot) other.end('closed');
    this.neighbours.add(link);
    this.versions.set(link, greeted.version);
    this.keeper.greet(link);
    this.gossip.greet(link);
    this.setShares();
    this.linker.update();
  }

  /** Once its links are gone, the others refuse this broker for as long as its rival lives. */
  private giveWay(): void {
    this.gate.complain('self-is-clone', this.gossip.self.id);
    for (const link of this.neighbours.all()) link.end('retired');
  }
}
