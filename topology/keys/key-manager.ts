import { type Runtime, Signal } from '../../runtime/index.ts';
import type { Gossip } from '../membership/index.ts';
import type { Link, Neighbours } from '../link/index.ts';
import type { BrokerId, Member } from '../mesh.ts';
import type { FrameOf } from '../wire.ts';
import { type Invitation, invitationProof, Invitations } from './invitations.ts';
import {
  decodeKeyring,
  encodeKeyring,
  entryOf,
  KEY_BYTES,
  type Keyring,
  keysFor,
  merged,
  rotated,
  withHolders,
} from './keyring.ts';

/** A broker that is shut out is forgotten only after this time, since recovering its entities needs its record. */
const FORGET_AFTER_MS = 3000;

/** The operator's controls over who may get a link. */
export interface Keys {
  readonly ring: Keyring;
  /** The ring has changed, and must be saved. */
  readonly changed: Signal;
  /** Members and forgotten brokers: all that may have a key. */
  known(): readonly Member[];
  /** Puts a new key in force on every broker but those in `shutOut`, which no earlier key admits again. */
  rotate(shutOut: readonly BrokerId[]): void;
  /** Returns the secret that gets one newcomer the key from this broker, for so long. */
  invite(validMs: number, terms: Invitation['terms']): Buffer;
}

/**
 * Keeps the keyring the same on all brokers. The ring goes from neighbour to neighbour, never over a route, and first
 * on a new link. So every neighbour has this broker's current key, and no relay sees a key that isn't its own.
 */
export class KeyManager implements Keys {
  readonly changed = new Signal();
  private readonly invitations: Invitations;
  private readonly forgetAtMs = new Map<BrokerId, number>();

  constructor(
    private readonly runtime: Runtime,
    public ring: Keyring,
    private readonly gossip: Gossip,
    private readonly neighbours: Neighbours,
  ) {
    this.invitations = new Invitations(runtime, gossip.self.id);
  }

  known(): readonly Member[] {
    return this.gossip.directory.records().map(({ member }) => member);
  }

  rotate(shutOut: readonly BrokerId[]): void {
    const members = this.gossip.directory.members().map(({ id }) => id);
    const staying = members.filter((id) => !shutOut.includes(id));
    const ring = shutOut.length > 0 ? this.ring : this.ringWithNeighbours();
    for (const id of shutOut) this.forgetAtMs.set(id, this.runtime.clock.now() + FORGET_AFTER_MS);
    this.adopt(rotated(ring, this.runtime.random.bytes(KEY_BYTES), staying, shutOut.length > 0));
  }

  invite(validMs: number, terms: Invitation['terms']): Buffer {
    return this.invitations.issue(validMs, terms);
  }

  answerJoinRequest(newcomer: BrokerId, mac: Buffer): FrameOf<'admit' | 'reject'> {
    const invitation = this.invitations.redeem(newcomer, mac);
    if (typeof invitation === 'string') {
      this.runtime.log.debug({ peer: newcomer, reason: invitation }, 'refused an invitation');
      return { type: 'reject', reason: invitation };
    }
    this.runtime.log.info({ peer: newcomer }, 'gave the federation key to an invited broker');
    // The key may be replaced before the newcomer first starts.
    this.adopt(withHolders(this.ring, [newcomer]));
    const proof = invitationProof(invitation.secret, 'admit', newcomer, this.gossip.self.id);
    return { type: 'admit', mac: proof, key: this.ring[0].key, terms: invitation.terms(newcomer) };
  }

  admits(peer: BrokerId, key: Buffer): boolean {
    return keysFor(this.ring, peer).some((each) => each.equals(key));
  }

  greet(link: Link): void {
    if (this.ring.length > 1 || this.ring[0].holders.length > 0)
      link.send({ type: 'keys', ring: encodeKeyring(this.ring) });
  }

  onKeys(from: Link, frame: FrameOf<'keys'>): void {
    const theirs = decodeKeyring(frame.ring);
    const plain = merged(this.ring, theirs);
    // A neighbour may have joined out of sight of whoever replaced the key.
    const isReplaced = !plain[0].key.equals(this.ring[0].key);
    this.adopt(isReplaced ? merged(this.ringWithNeighbours(), theirs) : plain, from);
  }

  tick(nowMs: number): void {
    for (const [id, atMs] of this.forgetAtMs) {
      if (nowMs < atMs) continue;
      this.forgetAtMs.delete(id);
      if (this.neighbours.linksTo(id).length === 0) this.gossip.forget(id);
    }
  }

  private ringWithNeighbours(): Keyring {
    return withHolders(this.ring, [this.gossip.self.id, ...this.neighbours.all().map(({ peer }) => peer)]);
  }

  private adopt(ring: Keyring, from?: Link): void {
    const before = this.ring;
    const encoded = encodeKeyring(ring);
    if (encoded.equals(encodeKeyring(before))) return;
    this.ring = ring;
    if (ring.some(({ key, kept }) => kept !== undefined && entryOf(before, key) === undefined))
      this.invitations.withdrawAll();
    if (!ring[0].key.equals(before[0].key))
      this.runtime.log.info({ generation: ring[0].generation }, 'the federation key was replaced');
    const stays = ({ peer }: Link): boolean => peer === from?.peer || this.admits(peer, before[0].key);
    const links = this.neighbours.all();
    // The ring goes out before any link is ended, so that whoever hears of the end has the new ring already.
    for (const link of links) if (stays(link)) link.send({ type: 'keys', ring: encoded });
    for (const link of links.filter((each) => !stays(each))) {
      const name = this.gossip.directory.get(link.peer)?.member.name;
      this.runtime.log.warn({ peer: link.peer, name }, 'closed the link to a broker that is shut out');
      link.end('closed');
    }
    this.changed.emit();
  }
}
