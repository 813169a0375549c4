import {
  type Clock,
  type DecodeError,
  oncePerTurn,
  type Reader,
  Slices,
  type Timer,
  Writer,
} from '../../runtime/index.ts';
import type { ChannelHandler, LinkChannel } from './channel.ts';
import { writeFrame, writeLinkFrame } from '../framing.ts';
import type { Established } from './handshake.ts';
import { LARGEST_WRITE_BYTES, LinkWindow } from './link-window.ts';
import type { BrokerId, FarLink, Share, Trunk, TrunkHandler } from '../mesh.ts';
import { LinkScheduler, Pacer } from '../scheduling/index.ts';
import type { Ticker } from '../ticker.ts';
import { Lateness, PING_INTERVAL_MS, RoundTrips } from '../timing.ts';
import { areSame, NO_TRAITS, type Traits } from './traits.ts';
import { LinkTrunk } from './trunk.ts';
import type { FrameOf, LinkFrame } from '../wire.ts';

/** How long bytes may queue below the link. Less would starve a link between two busy event loops. */
const QUEUEING_MS = 100;
/** The queueing time when the peer has real-time deadlines to keep. */
const SHORT_QUEUEING_MS = 6;
/** A peer that talks but leaves this much unread is broken. */
const UNREAD_LIMIT_BYTES = 32 * 1024 * 1024;
const SMALLEST_CHUNK_BYTES = 512;
/** Keeps rounding from waking a paced link a moment too soon, again and again. */
const TIMER_GRAIN_MS = 0.01;

export type Ending = 'closed' | 'silent' | 'retired';

export interface LinkOwner {
  onFrame(link: Link, frame: LinkFrame, rest: Reader, whole: Buffer): void;
  onRttChange(): void;
  /** One of the link's `isThin`, `isFar`, `isMetered` and `isSpent` may have changed, at either end's word. */
  onTraitsChange(link: Link): void;
  readonly acceptTrunk: ((trunk: Trunk) => TrunkHandler) | undefined;
  onEnd(link: Link, ending: Ending, malformed?: DecodeError): void;
}

/** A connection to an authenticated neighbour. It pings, detects silence, and writes what its scheduler picks. */
export class Link implements ChannelHandler {
  readonly peer: BrokerId;
  readonly boot: number;
  readonly version: number;
  readonly joinsSites: boolean;
  readonly startMs: number;
  readonly roundTrips: RoundTrips;
  readonly scheduler: LinkScheduler;
  heardMs: number;
  /** When this end sent the latest ping that the peer is known to have heard. */
  confirmedMs: number;
  /** One end has no more use for the link, so its close is no evidence of failure. */
  retired = false;

  private readonly channel: LinkChannel;
  private readonly out = new Writer();
  private readonly window = new LinkWindow();
  private readonly lateness = new Lateness();
  private pacer: Pacer | undefined;
  private paceTimer: Timer | undefined;
  private ownTraits = NO_TRAITS;
  private peerTraits = NO_TRAITS;
  private trunk: LinkTrunk | undefined;
  private peerHasDeadlines = false;
  private peerPingUs = 0;
  private peerPingHeardMs = 0;
  private wasFull = false;
  private blocked = false;
  private readonly flushSoon: () => void;
  private ended = false;
  private silenceTimer: Timer | undefined;

  /** `dialled` is the address, if this end made the connection. */
  constructor(
    private readonly clock: Clock,
    private readonly ticker: Ticker,
    private readonly owner: LinkOwner,
    established: Established,
    readonly dialled: string | undefined,
  ) {
    this.flushSoon = oncePerTurn(clock, () => this.flush());
    this.scheduler = new LinkScheduler(clock, this.flushSoon);
    this.channel = established.channel;
    this.channel.handler = this;
    this.peer = this.channel.connection.peer;
    this.boot = established.boot;
    this.version = established.version;
    this.joinsSites = established.joinsSites;
    this.roundTrips = new RoundTrips(established.rttMs);
    this.startMs = this.heardMs = this.confirmedMs = clock.now();
  }

  get isThin(): boolean {
    return this.ownTraits.isThin || this.peerTraits.isThin;
  }

  /** Never true of a link of version 1, whose peer expects a ping every interval. */
  get isFar(): boolean {
    return this.joinsSites || this.isThin;
  }

  get isMetered(): boolean {
    return this.ownTraits.isMetered || this.peerTraits.isMetered;
  }

  get isSpent(): boolean {
    return this.ownTraits.isSpent || this.peerTraits.isSpent;
  }

  get rttMs(): number {
    return this.roundTrips.baseMs;
  }

  /** What the link is seen to carry towards the peer. */
  get bytesPerSecond(): number {
    return (1000 * this.window.bytes) / (QUEUEING_MS + 2 * this.rttMs);
  }

  describe(): FarLink {
    const { peer, rttMs, isThin, isMetered, isSpent } = this;
    const upForMs = this.clock.now() - this.startMs;
    return { peer, rttMs, bytesPerSecond: undefined, isThin, isMetered, isSpent, upForMs };
  }

  /** Says what the link costs at this end. A peer of version 2 is told. */
  setCost(cost: Pick<Traits, 'isMetered' | 'isSpent'>): void {
    this.setTraits({ isMetered: cost.isMetered, isSpent: cost.isSpent });
  }

  /** Asks the peer for an answer now. If none comes within seconds, the link ends as silent. */
  probe(): void {
    this.tick(this.clock.now());
  }

  /** The handler of this link's trunk, which is made at the first use. */
  trunkHandler(): TrunkHandler | undefined {
    const { acceptTrunk } = this.owner;
    if (this.version < 2 || this.ended || acceptTrunk === undefined) return undefined;
    this.trunk ??= new LinkTrunk(this, acceptTrunk);
    return this.trunk.handler;
  }

  /** Sends at the end of this turn, ahead of all that waits in the scheduler. */
  send(frame: LinkFrame | Buffer): void {
    if (this.ended) return;
    if (Buffer.isBuffer(frame)) writeFrame(this.out, frame);
    else writeLinkFrame(this.out, frame);
    this.flushSoon();
  }

  /** Shares are honoured only on a link of known capacity. */
  setShares(shares: readonly Share[], bytesPerSecond: number | undefined): void {
    if (bytesPerSecond === undefined || shares.length === 0) {
      this.pacer = undefined;
      this.scheduler.setShares([], 0);
    } else {
      if (this.pacer?.bytesPerSecond !== bytesPerSecond) this.startPacing(bytesPerSecond);
      this.scheduler.setShares(shares, bytesPerSecond);
    }
    this.window.setPaced(this.pacer !== undefined);
    this.flushSoon();
  }

  /** Called every ping interval. */
  tick(nowMs: number): void {
    const sentUs = Math.round((nowMs - this.startMs) * 1000) + 1;
    const echoUs = this.peerPingUs;
    const heldUs = echoUs === 0 ? 0 : Math.round((nowMs - this.peerPingHeardMs) * 1000);
    const hasDeadlines = Slices.of(this.clock).areShort;
    writeLinkFrame(this.out, { type: 'ping', sentUs, echoUs, heldUs, hasDeadlines });
    this.flush();
    if (this.window.inFlightBytes > UNREAD_LIMIT_BYTES) this.end('closed');
    else this.watchSilence(nowMs);
  }

  flush(): void {
    if (this.ended) return;
    if (this.pacer !== undefined) return this.flushPaced(this.pacer);
    do {
      const { writeBytes } = this.window;
      while (writeBytes - this.out.length >= SMALLEST_CHUNK_BYTES && this.pull(writeBytes - this.out.length));
      if (this.out.length === 0) return;
      const roomBytes = writeBytes - this.out.length;
      if (roomBytes >= SMALLEST_CHUNK_BYTES && this.window.inFlightBytes < this.window.bytes)
        this.trunk?.writePassing(this.out, roomBytes);
      this.write(writeBytes);
    } while (!this.blocked);
  }

  /** Sends what it can and goes quiet, leaving the connection for the transport to close in good order. */
  release(): void {
    this.flush();
    this.ended = true;
    this.silenceTimer?.cancel();
  }

  end(ending: Ending, malformed?: DecodeError): void {
    if (this.ended) return;
    this.ended = true;
    this.silenceTimer?.cancel();
    this.channel.close();
    this.owner.onEnd(this, this.retired ? 'retired' : ending, malformed);
    this.trunk?.handler.onClose();
  }

  onBytes(): void {
    const nowMs = this.clock.now();
    this.lateness.note(nowMs - this.heardMs, nowMs);
    this.heardMs = nowMs;
  }

  onFrame(frame: LinkFrame, rest: Reader, whole: Buffer): void {
    if (this.ended) return;
    if (frame.type === 'ping') this.onPing(frame);
    else if (frame.type === 'mark') this.send({ type: 'receipt' });
    else if (frame.type === 'receipt') this.onReceipt();
    else if (frame.type === 'trunk') this.trunkHandler()?.onFrame(rest.raw(rest.remaining));
    else if (frame.type === 'traits') this.onTraits(frame);
    else if (frame.type === 'retire') this.end('retired');
    else this.owner.onFrame(this, frame, rest, whole);
  }

  onDrain(): void {
    this.blocked = false;
    this.flushSoon();
  }

  onClose(malformed?: DecodeError): void {
    this.end('closed', malformed);
  }

  private setTraits(change: Partial<Traits>): void {
    const traits = { ...this.ownTraits, ...change };
    if (areSame(traits, this.ownTraits)) return;
    this.ownTraits = traits;
    if (this.version >= 2) this.send({ type: 'traits', ...traits });
    this.owner.onTraitsChange(this);
  }

  private onTraits(traits: Traits): void {
    this.peerTraits = traits;
    this.owner.onTraitsChange(this);
  }

  private onPing({ sentUs, echoUs, heldUs, hasDeadlines }: FrameOf<'ping'>): void {
    this.peerHasDeadlines = hasDeadlines;
    this.peerPingUs = sentUs;
    this.peerPingHeardMs = this.heardMs;
    if (echoUs === 0) return;
    this.confirmedMs = this.startMs + (echoUs - 1) / 1000;
    const sampleMs = this.heardMs - this.confirmedMs - heldUs / 1000;
    // A stall of this broker, or a leap of the peer's clock, says nothing about the link.
    if (sampleMs < -1 || this.ticker.stalledSince(this.confirmedMs)) return;
    if (this.roundTrips.note(Math.max(0, sampleMs), this.wasFull)) this.owner.onRttChange();
    this.wasFull = false;
  }

  private onReceipt(): void {
    const { pacer } = this;
    const unpacedMs = this.peerHasDeadlines ? SHORT_QUEUEING_MS : QUEUEING_MS;
    const queueingMs = pacer === undefined ? unpacedMs : 3 * pacer.blockingMs;
    const targetMs = queueingMs + 2 * this.roundTrips.baseMs + 2 * this.latenessMs(this.heardMs);
    this.window.onReceipt(this.heardMs, targetMs);
    this.flushSoon();
  }

  /** This broker's own lateness counts too: what slows it may slow its peers. */
  private latenessMs(nowMs: number): number {
    return Math.max(this.lateness.ms(nowMs), this.ticker.lateness.ms(nowMs));
  }

  private silenceLeftMs(nowMs: number): number {
    const sinceMs = Math.max(this.heardMs, this.ticker.resumedMs);
    return sinceMs + this.roundTrips.silenceMs(this.latenessMs(nowMs)) - nowMs;
  }

  private watchSilence(nowMs: number): void {
    const leftMs = this.silenceLeftMs(nowMs);
    if (leftMs > PING_INTERVAL_MS || this.silenceTimer !== undefined) return;
    // Timers run before input is read, so the verdict waits for the end of that turn.
    this.silenceTimer = this.clock.after(leftMs + 1, () => {
      const dueMs = this.clock.now();
      this.clock.defer(() => {
        this.silenceTimer = undefined;
        if (!this.ticker.stalledSince(nowMs) && this.silenceLeftMs(dueMs) <= 0) this.end('silent');
      });
    });
  }

  /** What is in flight already may be a long queue, which has to drain first. */
  private startPacing(bytesPerSecond: number): void {
    this.pacer = new Pacer(bytesPerSecond);
    const queuedBytes = Math.min(this.window.inFlightBytes, (bytesPerSecond * QUEUEING_MS * 2) / 1000);
    this.pacer.wrote(queuedBytes, this.clock.now());
  }

  /** Each chunk is a write of its own, as the peer can read a write only when all of it is there. */
  private flushPaced(pacer: Pacer): void {
    let waitMs = pacer.waitMs(this.clock.now());
    for (; waitMs <= 0 && this.pull(pacer.chunkBytes); waitMs = pacer.waitMs(this.clock.now()))
      if (this.out.length > 0) this.write(LARGEST_WRITE_BYTES);
    if (this.out.length > 0) this.write(LARGEST_WRITE_BYTES);
    if (waitMs <= 0 || this.scheduler.isEmpty) return;
    this.wasFull = true;
    if (this.paceTimer !== undefined) return;
    this.paceTimer = this.clock.after(waitMs + TIMER_GRAIN_MS, () => {
      this.paceTimer = undefined;
      this.flush();
    });
  }

  /** Takes one frame from the scheduler. Control lanes may exceed the window by half, and hard shares ignore it. */
  private pull(maxBytes: number): boolean {
    const { inFlightBytes, bytes } = this.window;
    const allowance = inFlightBytes < bytes ? 'all' : inFlightBytes < bytes * 1.5 ? 'control' : 'hard';
    this.wasFull ||= allowance !== 'all';
    return !this.blocked && this.scheduler.writeNext(this.out, maxBytes, allowance);
  }

  private write(writeBytes: number): void {
    if (this.window.sent(this.out.length, this.clock.now())) writeLinkFrame(this.out, { type: 'mark' });
    const bytes = this.out.take();
    this.pacer?.wrote(bytes.length, this.clock.now());
    // Headers take a write a little over its size, which is no reason for a second one.
    const step = writeBytes + SMALLEST_CHUNK_BYTES / 2;
    for (let start = 0; start < bytes.length; start += step) {
      const part = bytes.length <= step ? bytes : bytes.subarray(start, start + step);
      if (!this.channel.connection.send(part)) this.blocked = true;
    }
  }
}
