import { DecodeError, type Reader, type Runtime, schema, type Timer } from '../../runtime/index.ts';
import { LinkChannel, type ChannelHandler } from './channel.ts';
import type { BrokerId } from '../mesh.ts';
import { agreedVersion, NONCE_BYTES, Proofs, type Versions } from './proofs.ts';
import type { Connection } from '../transport.ts';
import { type FrameOf, helloAppendix, type LinkFrame, type Refusal } from '../wire.ts';

/** The time for a peer to prove the key. It is enough for 9.6 kbit/s with a round trip of 2 s, and a lost packet. */
const PROOF_MS = 15_000;
/** The time for the rest, in which the clone check may have to wait until a far link is found dead. */
const WELCOME_MS = 45_000;
/** After a refusal the connection stays open this long, since a close could overtake the frame that gives the reason. */
const LINGER_MS = 1000;

export type Failure = 'closed' | 'duplicate' | 'wrong-key' | 'version' | 'peer-is-clone' | 'self-is-clone';

export interface Established {
  readonly channel: LinkChannel;
  readonly boot: number;
  readonly rttMs: number;
  /** The key that the peer proved, and the version that the link speaks. */
  readonly key: Buffer;
  readonly version: number;
  /** Whether the two ends are in different subnets. False on a link of version 1, whose hello doesn't say. */
  readonly joinsSites: boolean;
}

export interface HandshakeHost {
  readonly runtime: Runtime;
  readonly versions: Versions;
  readonly id: BrokerId;
  readonly boot: number;
  readonly subnet: string;
  keysFor(peer: BrokerId): readonly Buffer[];
  answerJoinRequest(peer: BrokerId, mac: Buffer): LinkFrame;
  /** Calls back, now or later, with whether another boot of this peer is alive. */
  checkClone(peer: BrokerId, boot: number, done: (isClone: boolean) => void): void;
  isDuplicate(boot: number, spare: boolean): boolean;
}

/**
 * Turns a connection into a link: challenge, proof, hello, welcome. The broker with the lower id says
 * welcome last, so that it alone chooses between two connections that were dialled at once.
 */
export class LinkHandshake implements ChannelHandler {
  private readonly channel: LinkChannel;
  private readonly peer: BrokerId;
  private readonly nonce: Buffer;
  private readonly startMs: number;
  private expected: LinkFrame['type'] | undefined = 'challenge';
  private proofs: Proofs | undefined;
  private key: Buffer = Buffer.alloc(0);
  private version = 0;
  private peerBoot = 0;
  private joinsSites = false;
  private rttMs = 0;
  private approvals = 0;
  private outcome: Failure | undefined;
  private ended = false;
  private timer: Timer;

  /** `spare`: this end dialled in order to add a link over another network. */
  constructor(
    private readonly host: HandshakeHost,
    connection: Connection,
    private spare: boolean,
    private readonly done: (result: Established | Failure) => void,
  ) {
    const { clock, random } = host.runtime;
    this.peer = connection.peer;
    this.nonce = random.bytes(NONCE_BYTES);
    this.startMs = clock.now();
    this.channel = new LinkChannel(connection, this);
    this.timer = clock.after(PROOF_MS, () => this.onClose());
    this.channel.send({ type: 'challenge', nonce: this.nonce });
  }

  onFrame(frame: LinkFrame, rest: Reader): void {
    if (this.outcome !== undefined) return;
    if (frame.type === 'refuse' && this.expected === 'welcome') {
      this.outcome = frame.reason === 'clone' ? 'self-is-clone' : 'duplicate';
      this.onClose();
      return;
    }
    if (frame.type === 'knock' && this.expected === 'challenge') {
      // The newcomer closes once it has the answer.
      this.outcome = 'closed';
      this.channel.send(this.host.answerJoinRequest(this.peer, frame.mac));
      return;
    }
    if (frame.type !== this.expected) throw new DecodeError(`a ${frame.type} frame came out of turn`);
    if (frame.type === 'challenge') this.onChallenge(frame.nonce);
    else if (frame.type === 'proof') this.onProof(frame.macs);
    else if (frame.type === 'hello') this.onHello(frame, rest);
    else {
      this.expected = undefined;
      this.approve();
    }
  }

  onClose(): void {
    if (this.ended) return;
    this.cancel();
    this.done(this.outcome ?? 'closed');
  }

  cancel(): void {
    this.ended = true;
    this.timer.cancel();
    this.channel.close();
  }

  private onChallenge(nonce: Buffer): void {
    const self = { id: this.host.id, nonce: this.nonce };
    this.proofs = new Proofs(this.host.keysFor(this.peer), self, { id: this.peer, nonce });
    this.expected = 'proof';
    this.channel.send({ type: 'proof', macs: this.proofs.own() });
  }

  private onProof(macs: Buffer): void {
    const key = this.proofs?.provedBy(macs);
    if (key === undefined) return this.fail('wrong-key');
    this.key = key;
    this.rttMs = this.host.runtime.clock.now() - this.startMs;
    this.channel.trust();
    this.closeAfter(WELCOME_MS);
    this.expected = 'hello';
    const { versions, boot, subnet } = this.host;
    const appendix = schema.encode(helloAppendix, { subnet });
    this.channel.send({ type: 'hello', ...versions, boot, spare: this.spare }, appendix);
  }

  private onHello(hello: FrameOf<'hello'>, rest: Reader): void {
    const version = agreedVersion(this.host.versions, hello);
    if (version === undefined) return this.fail('version');
    this.version = version;
    this.peerBoot = hello.boot;
    const saysSubnet = version >= 2 && rest.remaining > 0;
    this.joinsSites = saysSubnet && helloAppendix.read(rest).subnet !== this.host.subnet;
    this.spare ||= hello.spare;
    this.expected = 'welcome';
    this.host.checkClone(this.peer, hello.boot, (isClone) => {
      if (this.ended || this.outcome !== undefined) return;
      if (isClone) return this.fail('peer-is-clone', 'clone');
      if (this.host.id > this.peer) this.channel.send({ type: 'welcome' });
      this.approve();
    });
  }

  /** Completes the handshake at its second call. One comes from the clone check, and one from the peer's welcome. */
  private approve(): void {
    if (++this.approvals < 2) return;
    if (this.host.id < this.peer) {
      if (this.host.isDuplicate(this.peerBoot, this.spare)) return this.fail('duplicate', 'duplicate');
      this.channel.send({ type: 'welcome' });
    }
    this.ended = true;
    this.timer.cancel();
    const { channel, rttMs, key, version, joinsSites } = this;
    this.done({ channel, boot: this.peerBoot, rttMs, key, version, joinsSites });
  }

  private fail(outcome: Failure, reason?: Refusal): void {
    if (reason !== undefined) this.channel.send({ type: 'refuse', reason });
    this.outcome = outcome;
    this.closeAfter(LINGER_MS);
  }

  private closeAfter(delayMs: number): void {
    this.timer.cancel();
    this.timer = this.host.runtime.clock.after(delayMs, () => this.onClose());
  }
}
