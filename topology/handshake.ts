import { createHmac, timingSafeEqual } from 'node:crypto';
import { DecodeError, type Runtime, type Timer, Writer } from '../runtime/index.ts';
import { Channel, type ChannelHandler } from './channel.ts';
import { writeLinkFrame } from './framing.ts';
import type { BrokerId } from './mesh.ts';
import type { Connection } from './transport.ts';
import { type FrameOf, type LinkFrame, NEWEST_VERSION, OLDEST_VERSION, type Refusal } from './wire.ts';

const NONCE_BYTES = 32;
const HANDSHAKE_MS = 10_000;
/** A close may overtake the last frame, which tells the peer why. */
const LINGER_MS = 1000;

export type Failure = 'closed' | 'duplicate' | 'wrong-key' | 'version' | 'peer-is-clone' | 'self-is-clone';

export interface Greeted {
  readonly channel: Channel;
  readonly boot: number;
  readonly rttMs: number;
}

export interface Host {
  readonly runtime: Runtime;
  readonly key: Buffer;
  readonly id: BrokerId;
  readonly boot: number;
  /** Calls back, now or later, with whether another boot of this peer is alive. */
  checkClone(peer: BrokerId, boot: number, done: (isClone: boolean) => void): void;
  isDuplicate(boot: number, spare: boolean): boolean;
}

/**
 * Turns a connection into a link: challenge, proof, hello, welcome. The broker with the lower id says
 * welcome last, so that it alone chooses between two connections that were dialled at once.
 */
export class Handshake implements ChannelHandler {
  private readonly channel: Channel;
  private readonly peer: BrokerId;
  private readonly nonce: Buffer;
  private readonly startMs: number;
  private expected: LinkFrame['type'] | undefined = 'challenge';
  private peerNonce: Buffer = Buffer.alloc(0);
  private peerBoot = 0;
  private rttMs = 0;
  private approvals = 0;
  private outcome: Failure | undefined;
  private ended = false;
  private timer: Timer;

  /** `spare`: this end dialled in order to add a link over another network. */
  constructor(
    private readonly host: Host,
    connection: Connection,
    private spare: boolean,
    private readonly done: (result: Greeted | Failure) => void,
  ) {
    const { clock, random } = host.runtime;
    this.peer = connection.peer;
    this.nonce = random.bytes(NONCE_BYTES);
    this.startMs = clock.now();
    this.channel = new Channel(connection, this);
    this.timer = clock.after(HANDSHAKE_MS, () => this.onClose());
    this.send({ type: 'challenge', nonce: this.nonce });
  }

  onFrame(frame: LinkFrame): void {
    if (this.outcome !== undefined) return;
    if (frame.type === 'refuse' && this.expected === 'welcome') {
      this.outcome = frame.reason === 'clone' ? 'self-is-clone' : 'duplicate';
      this.onClose();
      return;
    }
    if (frame.type !== this.expected) throw new DecodeError(`a ${frame.type} frame came out of turn`);
    if (frame.type === 'challenge') this.onChallenge(frame.nonce);
    else if (frame.type === 'proof') this.onProof(frame.mac);
    else if (frame.type === 'hello') this.onHello(frame);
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
    if (nonce.length !== NONCE_BYTES) throw new DecodeError('a nonce has the wrong length');
    this.peerNonce = nonce;
    this.expected = 'proof';
    this.send({ type: 'proof', mac: this.mac(this.host.id, this.peer, this.nonce, nonce) });
  }

  private onProof(mac: Buffer): void {
    const right = this.mac(this.peer, this.host.id, this.peerNonce, this.nonce);
    if (mac.length !== right.length || !timingSafeEqual(mac, right)) return this.fail('wrong-key');
    this.rttMs = this.host.runtime.clock.now() - this.startMs;
    this.channel.trust();
    this.expected = 'hello';
    const versions = { oldestVersion: OLDEST_VERSION, newestVersion: NEWEST_VERSION };
    this.send({ type: 'hello', ...versions, boot: this.host.boot, spare: this.spare });
  }

  private onHello(hello: FrameOf<'hello'>): void {
    if (hello.oldestVersion > NEWEST_VERSION || hello.newestVersion < OLDEST_VERSION)
      return this.fail('version');
    this.peerBoot = hello.boot;
    this.spare ||= hello.spare;
    this.expected = 'welcome';
    this.host.checkClone(this.peer, hello.boot, (isClone) => {
      if (this.ended || this.outcome !== undefined) return;
      if (isClone) return this.fail('peer-is-clone', 'clone');
      if (this.host.id > this.peer) this.send({ type: 'welcome' });
      this.approve();
    });
  }

  /** Once for this end's own check, and once for the peer's welcome. */
  private approve(): void {
    if (++this.approvals < 2) return;
    if (this.host.id < this.peer) {
      if (this.host.isDuplicate(this.peerBoot, this.spare)) return this.fail('duplicate', 'duplicate');
      this.send({ type: 'welcome' });
    }
    this.ended = true;
    this.timer.cancel();
    this.done({ channel: this.channel, boot: this.peerBoot, rttMs: this.rttMs });
  }

  private fail(outcome: Failure, reason?: Refusal): void {
    if (reason !== undefined) this.send({ type: 'refuse', reason });
    this.outcome = outcome;
    this.timer.cancel();
    this.timer = this.host.runtime.clock.after(LINGER_MS, () => this.onClose());
  }

  /** The order of the ids keeps a proof from being reflected, or passed on to a third broker. */
  private mac(prover: BrokerId, verifier: BrokerId, proverNonce: Buffer, verifierNonce: Buffer): Buffer {
    const hmac = createHmac('sha256', this.host.key).update(`oigy link\0${prover}\0${verifier}\0`);
    return hmac.update(proverNonce).update(verifierNonce).digest();
  }

  private send(frame: LinkFrame): void {
    const out = new Writer();
    writeLinkFrame(out, frame);
    this.channel.connection.send(out.take());
  }
}
