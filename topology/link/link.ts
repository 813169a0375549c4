import { type Clock, type DecodeError, type Reader, schema, Slices } from '../../runtime/index.ts';
import { LENGTH_BYTES, NO_BYTES, writeFrame, writeLinkFrame } from '../framing.ts';
import type { BrokerId, FarLink, Share, Trunk, TrunkHandler } from '../mesh.ts';
import type { LinkScheduler } from '../scheduling/index.ts';
import type { Ticker } from '../ticker.ts';
import { differsMarkedly, RoundTrips } from '../timing.ts';
import { type FrameOf, type LinkFrame, pingAppendix } from '../wire.ts';
import type { ChannelHandler, LinkChannel } from './channel.ts';
import { FarRoundTrip } from './far-round-trip.ts';
import { FarWatch } from './far-watch.ts';
import type { Established } from './handshake.ts';
import type { Delivery, Write } from './in-flight.ts';
import { LinkRate } from './link-rate.ts';
import { FarWindow } from './link-window.ts';
import { LinkWriter, MARK_BYTES } from './link-writer.ts';
import type { PeerHistory } from './peer-history.ts';
import { Pings } from './pings.ts';
import { Tally } from './tally.ts';
import { THIN_RTT_MS, Thinness } from './thinness.ts';
import { areSame, NO_TRAITS, type Traits } from './traits.ts';
import { LinkTrunk } from './trunk.ts';

/** A peer that talks but leaves this much unread is broken. */
const UNREAD_LIMIT_BYTES = 32 * 1024 * 1024;
/** So few bytes are pings and the like: they make no queue, and are no transfer. */
const FEW_BYTES = 256;
/** A link with a longer round trip may be a slow one that hasn't been found out yet, and heartbeats would fill it. */
const HEARTBEAT_RTT_MS = 25;
/** With up to this much in flight, a queue can't make a wide link look thin. */
const LIGHT_LOAD_BYTES = 16 * 1024;

export type Ending = 'closed' | 'silent' | 'retired';

export interface LinkOwner {
  onFrame(link: Link, frame: LinkFrame, rest: Reader, whole: Buffer): void;
  onRttChange(): void;
  /** One of the link's `isThin`, `isFar`, `isMetered` and `isSpent` may have changed, or a thin link's rate has by half. */
  onTraitsChange(link: Link): void;
  readonly acceptTrunk: ((trunk: Trunk) => TrunkHandler) | undefined;
  historyOf(peer: BrokerId): PeerHistory;
  onEnd(link: Link, ending: Ending, malformed?: DecodeError): void;
}

/**
 * A connection to an authenticated neighbour. It measures itself, detects silence, and writes what its scheduler picks.
 * A near link pings at every tick. A far one is *quiet*, unless real-time shares cross it: it sends only what it has to.
 */
export class Link implements ChannelHandler {
  readonly peer: BrokerId;
  readonly boot: number;
  readonly version: number;
  readonly joinsSites: boolean;
  readonly startMs: number;
  readonly roundTrips: RoundTrips;
  readonly scheduler: LinkScheduler;
  heardMs: number;
  /** One end has no more use for the link, so its close is no evidence of failure. */
  retired = false;

  private readonly channel: LinkChannel;
  private readonly history: PeerHistory;
  private readonly writer: LinkWriter;
  private readonly tally: Tally;
  private readonly pings: Pings;
  private readonly farWatch: FarWatch;
  private readonly farRoundTrip: FarRoundTrip;
  private readonly rate: LinkRate;
  private readonly thinness: Thinness;
  private ownTraits = NO_TRAITS;
  private peerTraits = NO_TRAITS;
  private trunk: LinkTrunk | undefined;
  private peerHasDeadlines = false;
  private peerLagMs = 0;
  /** Whether the link carries this broker's heartbeats. It changes only with a ping, which may promise them. */
  private hasHeartbeats = false;
  private reportedRate = 0;
  /** When the input of this turn was read. Handling it takes time, which is no delay of the link's. */
  private arrivedMs = 0;
  private isReading = false;
  /** Part of a write has come, which can't be decrypted before the rest. */
  private isMidWrite = false;
  private readBytes = 0;
  /** The link may be thin, or its peer may not have begun to ping again, so silence is judged as on a far link. */
  private isUnproven: boolean;
  private owesPingSinceMs = -Infinity;
  private ended = false;

  /** `dialled` is the address, if this end made the connection. */
  constructor(
    private readonly clock: Clock,
    private readonly ticker: Ticker,
    private readonly owner: LinkOwner,
    established: Established,
    readonly dialled: string | undefined,
  ) {
    this.channel = established.channel;
    this.channel.handler = this;
    this.peer = this.channel.connection.peer;
    this.boot = established.boot;
    this.version = established.version;
    this.joinsSites = established.joinsSites;
    this.startMs = this.heardMs = clock.now();
    this.history = owner.historyOf(this.peer);
    this.roundTrips = new RoundTrips(established.rttMs);
    this.tally = new Tally(this.startMs);
    this.writer = new LinkWriter(clock, this.tally, {
      transmit: (bytes) => this.transmit(bytes),
      onPassing: (out, roomBytes) => this.trunk?.writePassing(out, roomBytes),
      onFlush: () => (this.isReading = false),
    });
    this.scheduler = this.writer.scheduler;
    this.pings = new Pings(clock, ticker, this, () => this.isQuiet || this.end('silent'));
    this.farWatch = new FarWatch(this.roundTrips, dialled !== undefined);
    this.farRoundTrip = new FarRoundTrip(this.roundTrips);
    this.rate = new LinkRate(this.history.bytesPerSecond);
    this.thinness = new Thinness(this, this.version >= 2 && this.history.isThin);
    this.isUnproven = this.version >= 2 && established.rttMs > THIN_RTT_MS;
    this.thinness.review();
    this.say({ isThin: this.thinness.isThin });
    this.adapt();
    if (this.isFar) this.history.countHandshake();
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

  get hasShares(): boolean {
    return this.ownTraits.hasShares || this.peerTraits.hasShares;
  }

  get rttMs(): number {
    return this.roundTrips.baseMs;
  }

  /** What the link is seen to carry towards the peer. Until it has been full, this is what its window allows. */
  get bytesPerSecond(): number {
    const { farWindow, window } = this.writer;
    return this.rate.bytesPerSecond ?? farWindow?.bytesPerSecond ?? (1000 * window.bytes) / (this.rttMs + 1);
  }

  /** When this end sent the latest ping that the peer is known to have heard. A far link is never waited for. */
  get confirmedMs(): number {
    return this.isFar ? Infinity : this.pings.confirmedMs;
  }

  describe(): FarLink {
    const { peer, isThin, isMetered, isSpent } = this;
    const nowMs = this.clock.now();
    const [rttMs, upForMs] = [this.farRoundTrip.currentMs(nowMs), nowMs - this.startMs];
    return { peer, rttMs, bytesPerSecond: this.rate.bytesPerSecond, isThin, isMetered, isSpent, upForMs };
  }

  /** Says what the link costs at this end. A peer of version 2 is told. */
  setCost({ isMetered, isSpent }: Pick<Traits, 'isMetered' | 'isSpent'>): void {
    if (this.say({ isMetered, isSpent })) this.onTraitsChange();
  }

  setShares(shares: readonly Share[], bytesPerSecond: number | undefined): void {
    this.writer.setShares(shares, bytesPerSecond);
    if (this.say({ hasShares: shares.length > 0 })) this.adapt();
  }

  /** Asks the peer for an answer now. If none comes within seconds, the link ends as silent. */
  probe(): void {
    if (!this.writer.inFlight.awaitsMark) this.writer.mark();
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
    if (Buffer.isBuffer(frame)) writeFrame(this.writer.out, frame);
    else writeLinkFrame(this.writer.out, frame);
    this.writer.flushSoon();
  }

  sendPadding(bytes: number): number {
    const { out, inFlight } = this.writer;
    writeLinkFrame(out, { type: 'padding' }, Buffer.alloc(bytes));
    this.writer.mark();
    return inFlight.sentBytes + out.length;
  }

  /** Called every ping interval. */
  tick(nowMs: number): void {
    if (this.ended) return;
    const { inFlight } = this.writer;
    // On a link that has suddenly slowed, one write can take longer than its sender waits for a tally.
    if (this.isMidWrite && this.isQuiet) this.onPartialFrame();
    this.isMidWrite = false;
    if (!this.isQuiet) this.ping(nowMs);
    else if (inFlight.waitingSinceMs === undefined && this.needsProbe(nowMs)) this.probe();
    else if (this.tally.isOverdue(nowMs)) this.answer();
    if (this.isQuiet && this.scheduler.isEmpty && !this.isSpent) this.thinness.tryIfDue(nowMs);
    if (inFlight.bytes > UNREAD_LIMIT_BYTES) this.end('closed');
    else if (!this.isQuiet && !this.isUnproven) this.pings.watch(nowMs);
    else if (this.farWatch.isDead(this.waitedMs(nowMs), nowMs)) this.end('silent');
  }

  /** Called between the ticks while this broker has heartbeats. */
  heartbeat(): void {
    if (this.ended || this.isQuiet || !this.hasHeartbeats) return;
    writeLinkFrame(this.writer.out, { type: 'padding' });
    this.writer.flush();
  }

  /** Sends what it can and goes quiet, leaving the connection for the transport to close in good order. */
  release(): void {
    this.writer.flush();
    this.halt();
  }

  end(ending: Ending, malformed?: DecodeError): void {
    if (this.ended) return;
    this.halt();
    this.channel.close();
    this.owner.onEnd(this, this.retired ? 'retired' : ending, malformed);
    this.trunk?.handler.onClose();
  }

  onBytes(bytes: number): void {
    const nowMs = this.clock.now();
    if (this.isQuiet) this.farWatch.noteWait(this.waitedMs(nowMs), nowMs);
    else if (this.heardMs >= this.owesPingSinceMs) this.pings.onBytes(bytes, nowMs);
    this.heardMs = nowMs;
    this.isMidWrite = bytes === 0;
    if (bytes === 0) return;
    this.readBytes += bytes;
    if (this.isFar) this.history.countRead(bytes, nowMs);
    if (this.isReading) return;
    this.arrivedMs = nowMs;
    this.isReading = bytes > FEW_BYTES;
    if (this.isReading) this.writer.flushSoon();
  }

  onPartialFrame(): void {
    if (this.version < 2) return;
    this.tally.count(0, this.heardMs);
    this.farWatch.expectsMore = this.isQuiet;
  }

  onFrame(frame: LinkFrame, rest: Reader, whole: Buffer): void {
    if (this.ended) return;
    if (frame.type === 'tally') return this.onTally(frame);
    if (this.version >= 2) this.tally.count(LENGTH_BYTES + whole.length, this.arrivedMs);
    if (frame.type === 'routed') this.ticker.isUsed = true;
    if (frame.type === 'ping') this.onPing(frame, rest);
    else if (frame.type === 'mark') this.onMark();
    else if (frame.type === 'receipt') this.onReceipts([this.writer.inFlight.onReceipt()]);
    else if (frame.type === 'trunk') this.trunkHandler()?.onFrame(rest.raw(rest.remaining));
    else if (frame.type === 'traits') this.onTraits(frame);
    else if (frame.type === 'roundTrip') this.onRoundTrip(frame.us / 1000);
    else if (frame.type === 'retire') this.end('retired');
    else if (frame.type !== 'padding') this.owner.onFrame(this, frame, rest, whole);
  }

  onDrain(): void {
    this.writer.onDrain();
  }

  onClose(malformed?: DecodeError): void {
    this.end('closed', malformed);
  }

  private get isQuiet(): boolean {
    return this.writer.farWindow !== undefined;
  }

  private halt(): void {
    this.ended = true;
    this.writer.stop();
    this.pings.stop();
  }

  private transmit(bytes: Buffer): boolean {
    if (this.isFar) this.history.countWrite(bytes.length, this.clock.now());
    return this.channel.connection.send(bytes);
  }

  private needsProbe(nowMs: number): boolean {
    return this.farWatch.needsProbe(nowMs - this.heardMs) || this.farRoundTrip.needsProbe(nowMs);
  }

  /** How long the peer has been silent while it owed a ping or a tally, and this broker was there to hear it. */
  private waitedMs(nowMs: number): number {
    const owedSinceMs = this.isQuiet ? (this.writer.inFlight.waitingSinceMs ?? nowMs) : this.owesPingSinceMs;
    return nowMs - Math.max(owedSinceMs, this.heardMs, this.ticker.overdue ? nowMs : this.ticker.resumedMs);
  }

  /** Changes what this end says of the link, and returns whether that is news. */
  private say(change: Partial<Traits>): boolean {
    const traits = { ...this.ownTraits, ...change };
    if (areSame(traits, this.ownTraits)) return false;
    this.ownTraits = traits;
    if (this.version >= 2) this.send({ type: 'traits', ...traits });
    return true;
  }

  private onTraits(traits: Traits): void {
    const isNews = !areSame({ ...traits, hasShares: this.peerTraits.hasShares }, this.peerTraits);
    this.peerTraits = traits;
    if (isNews) this.onTraitsChange();
    else this.adapt();
  }

  private onTraitsChange(): void {
    this.adapt();
    this.owner.onTraitsChange(this);
  }

  /** Starts or stops the pings, as the traits of both ends ask. */
  private adapt(): void {
    const isQuiet = this.isFar && !this.hasShares;
    this.scheduler.isFar = this.isFar;
    if (isQuiet === this.isQuiet) return;
    this.writer.farWindow = isQuiet ? new FarWindow(this.rttMs, this.rate.bytesPerSecond) : undefined;
    this.pings.stop();
    this.isUnproven = true;
    this.owesPingSinceMs = this.clock.now();
  }

  private ping(nowMs: number): void {
    const isNear = this.version >= 2 && !this.isFar;
    this.hasHeartbeats = isNear && this.roundTrips.usualMs < HEARTBEAT_RTT_MS;
    const { pace: own } = this.ticker;
    const pace = (own === 'idle' ? isNear : this.hasHeartbeats) ? own : 'usual';
    if (!this.pings.isDue(pace, nowMs)) return;
    const hasDeadlines = Slices.of(this.clock).areShort;
    const lagMs = Math.round(this.ticker.lag.ms(nowMs));
    const appendix = this.version >= 2 ? schema.encode(pingAppendix, { lagMs, pace }) : NO_BYTES;
    writeLinkFrame(this.writer.out, { type: 'ping', ...this.pings.next(nowMs), hasDeadlines }, appendix);
    this.writer.flush();
  }

  private onPing(ping: FrameOf<'ping'>, rest: Reader): void {
    if (this.isQuiet) return;
    this.peerHasDeadlines = ping.hasDeadlines;
    const appendix = this.version >= 2 ? pingAppendix.read(rest) : undefined;
    this.peerLagMs = appendix?.lagMs ?? 0;
    this.pings.peerPace = appendix?.pace ?? 'usual';
    const sampleMs = this.pings.onPing(ping);
    if (sampleMs === undefined) return;
    if (this.roundTrips.note(sampleMs, this.writer.wasFull, this.pings.intervalMs)) this.owner.onRttChange();
    this.writer.wasFull = false;
    if (sampleMs <= THIN_RTT_MS || this.isFar) this.isUnproven = false;
    if (this.version < 2) return;
    this.judgeRoundTrip(sampleMs);
    this.review();
  }

  /** A round trip waits for each event loop twice at worst: to be read, and for the answer to be written. */
  private judgeRoundTrip(sampleMs: number): void {
    const { heardMs } = this;
    const lagMs = 2 * (this.ticker.lag.ms(heardMs) + this.peerLagMs);
    // Until one round trip has been quick, there is no doubt that traffic could explain.
    const carriedBytes = this.isUnproven ? 0 : this.readBytes + this.writer.inFlight.receivedBytes;
    this.thinness.onRoundTrip(sampleMs - lagMs, carriedBytes, heardMs);
    if (this.thinness.wantsRoundTrips) this.probe();
  }

  private onMark(): void {
    if (this.version < 2) return this.send({ type: 'receipt' });
    if (this.isQuiet && this.tally.bytes > MARK_BYTES + FEW_BYTES) this.farWatch.expectsMore = true;
    this.answer();
  }

  private answer(): void {
    this.tally.isAskedFor = true;
    this.writer.flushSoon();
  }

  private onReceipts(writes: readonly Write[]): void {
    const unqueuedMs = 2 * this.rttMs + 2 * this.pings.latenessMs(this.heardMs);
    for (const write of writes) this.writer.onReceipt(write, this.heardMs, unqueuedMs, this.peerHasDeadlines);
    this.writer.flushSoon();
  }

  private onTally(tally: FrameOf<'tally'>): void {
    const { writer, thinness, heardMs } = this;
    const delivery = writer.inFlight.onTally(tally, heardMs, writer.window.isSmallest);
    writer.flushSoon();
    if (delivery === undefined) return;
    const sample = this.rate.onDelivery(delivery);
    if (sample !== undefined) thinness.onRate(sample, heardMs);
    if (thinness.onReceived(writer.inFlight.receivedBytes, heardMs)) this.rate.forget();
    if (writer.farWindow !== undefined) this.onFarDelivery(writer.farWindow, delivery);
    else {
      this.onReceipts(delivery.writes);
      if (thinness.wantsRoundTrips) this.judgeRoundTrip(delivery.rttMs);
    }
    this.review();
  }

  private onFarDelivery(window: FarWindow, delivery: Delivery): void {
    const { last, rttMs } = delivery;
    if (this.ticker.stalledSince(last.atMs)) return;
    window.onDelivery(delivery, this.heardMs, this.rate.bytesPerSecond);
    this.farWatch.noteWait(rttMs, this.heardMs);
    const isFull = last.hadBacklog || last.inFlightBytes > LIGHT_LOAD_BYTES || this.farWatch.expectsMore;
    const sendingMs = (1000 * last.inFlightBytes) / (this.rate.bytesPerSecond ?? Infinity);
    if (!this.farRoundTrip.note(rttMs, isFull ? undefined : rttMs - sendingMs, this.heardMs)) return;
    this.send({ type: 'roundTrip', us: Math.round(this.rttMs * 1000) });
    this.owner.onRttChange();
  }

  private onRoundTrip(rttMs: number): void {
    if (!this.isQuiet || !differsMarkedly(this.rttMs, rttMs)) return;
    this.roundTrips.restart(rttMs);
    this.owner.onRttChange();
    this.review();
  }

  /** Acts on what the latest measurements say. */
  private review(): void {
    const { thinness, history } = this;
    thinness.review();
    history.isThin = thinness.isNarrow;
    const bytesPerSecond = (history.bytesPerSecond = this.rate.bytesPerSecond);
    if (this.isThin && bytesPerSecond && Math.abs(Math.log2(bytesPerSecond / this.reportedRate)) >= 1) {
      this.reportedRate = bytesPerSecond;
      this.owner.onTraitsChange(this);
    }
    if (thinness.isThin !== this.ownTraits.isThin && this.say({ isThin: thinness.isThin }))
      this.onTraitsChange();
  }
}
