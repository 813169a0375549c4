import type { Clock, Timer } from '../../runtime/index.ts';
import type { Ticker } from '../ticker.ts';
import { IDLE_PING_INTERVAL_MS, Lateness, PING_INTERVAL_MS, type RoundTrips } from '../timing.ts';
import type { FrameOf, PingPace } from '../wire.ts';

/** A link's first write of data is about ten times as long on the wire as a ping and its answer. */
const FIRST_WRITE_ROUND_TRIPS = 10;
/** A link that brings so much between two ticks is too quick for a write to look like silence. */
const QUICK_TICK_BYTES = 4096;

type Times = Pick<FrameOf<'ping'>, 'sentUs' | 'echoUs' | 'heldUs'>;

/** Watches a link whose ends ping. Half a second of silence is a failure: less with heartbeats, and more while idle. */
export class Pings {
  /** When this end sent the latest ping that the peer is known to have heard. */
  confirmedMs: number;
  /** What the peer's last ping said would follow. */
  peerPace: PingPace = 'usual';
  /** While this end's pings say that it is idle, when the next is due. */
  private idleUntilMs = -Infinity;
  private readonly lateness = new Lateness();
  private peerPingUs = 0;
  private peerPingHeardMs = 0;
  private timer: Timer | undefined;
  private tickBytes = 0;
  /** The round trip may be all the time that a slow line takes to send a ping, and not distance. */
  private mayBeSlow: boolean;

  /** `startMs` is the link's, from which the times in pings count. */
  constructor(
    private readonly clock: Clock,
    private readonly ticker: Ticker,
    private readonly link: {
      readonly version: number;
      readonly startMs: number;
      readonly heardMs: number;
      readonly roundTrips: RoundTrips;
    },
    private readonly onSilence: () => void,
  ) {
    this.confirmedMs = link.startMs;
    this.mayBeSlow = link.version >= 2;
  }

  /** This broker's own lateness counts too: what slows it may slow its peers. */
  latenessMs(nowMs: number): number {
    return Math.max(this.lateness.ms(nowMs), this.ticker.lateness.ms(nowMs));
  }

  get intervalMs(): number {
    return this.peerPace === 'idle' && this.idleUntilMs > -Infinity
      ? IDLE_PING_INTERVAL_MS
      : PING_INTERVAL_MS;
  }

  /** Called at each tick. A ping is left out only if both ends have said that they are idle. */
  isDue(pace: PingPace, nowMs: number): boolean {
    if (pace === 'idle' && this.peerPace === 'idle' && nowMs < this.idleUntilMs) return false;
    this.idleUntilMs = pace === 'idle' ? nowMs + IDLE_PING_INTERVAL_MS - PING_INTERVAL_MS / 2 : -Infinity;
    return true;
  }

  next(nowMs: number): Times {
    return {
      sentUs: Math.round((nowMs - this.link.startMs) * 1000) + 1,
      echoUs: this.peerPingUs,
      heldUs: this.peerPingUs === 0 ? 0 : Math.round((nowMs - this.peerPingHeardMs) * 1000),
    };
  }

  /** To be called before the link's `heardMs` moves on. */
  onBytes(bytes: number, nowMs: number): void {
    this.tickBytes += bytes;
    this.lateness.noteGap(nowMs - this.link.heardMs - this.idleMs, nowMs);
    if (this.peerPace === 'heartbeats')
      this.ticker.heartbeatLateness.noteGap(nowMs - this.link.heardMs, nowMs);
  }

  /** Returns the round trip that the ping shows, if any. */
  onPing({ sentUs, echoUs, heldUs }: Times): number | undefined {
    const { heardMs, startMs } = this.link;
    this.peerPingUs = sentUs;
    this.peerPingHeardMs = heardMs;
    if (echoUs === 0) return undefined;
    this.confirmedMs = startMs + (echoUs - 1) / 1000;
    const sampleMs = heardMs - this.confirmedMs - heldUs / 1000;
    // A stall of this broker, or a leap of the peer's clock, says nothing about the link.
    return sampleMs < -1 || this.ticker.stalledSince(this.confirmedMs) ? undefined : Math.max(0, sampleMs);
  }

  /** Called at each tick. It sets a timer only if the silence would be too long before the next. */
  watch(nowMs: number): void {
    this.mayBeSlow &&= this.tickBytes < QUICK_TICK_BYTES;
    this.ticker.noteTraffic(this.tickBytes);
    this.tickBytes = 0;
    const leftMs = this.silenceLeftMs(nowMs);
    if (leftMs > PING_INTERVAL_MS || this.timer !== undefined) return;
    // Timers run before input is read, so the verdict waits for the end of that turn.
    this.timer = this.clock.after(leftMs + 1, () => {
      const dueMs = this.clock.now();
      this.clock.defer(() => {
        this.timer = undefined;
        if (!this.ticker.stalledSince(nowMs) && this.silenceLeftMs(dueMs) <= 0) this.onSilence();
      });
    });
  }

  /** The pings have stopped, for good or until the link needs them again. */
  stop(): void {
    this.timer?.cancel();
    this.timer = undefined;
    this.peerPingUs = 0;
    this.peerPace = 'usual';
  }

  /** How much later than usual the peer's next ping may come. */
  private get idleMs(): number {
    return this.peerPace === 'idle' ? IDLE_PING_INTERVAL_MS - PING_INTERVAL_MS : 0;
  }

  private silenceLeftMs(nowMs: number): number {
    const { heardMs, roundTrips } = this.link;
    const writeMs = this.mayBeSlow ? PING_INTERVAL_MS + FIRST_WRITE_ROUND_TRIPS * roundTrips.baseMs : 0;
    const isBound = this.peerPace === 'heartbeats' && this.ticker.countsOnHeartbeats(nowMs);
    const heartbeatLatenessMs = isBound ? this.ticker.heartbeatLateness.ms(nowMs) : Infinity;
    const allowedMs = Math.max(roundTrips.silenceMs(this.latenessMs(nowMs), heartbeatLatenessMs), writeMs);
    return Math.max(heardMs, this.ticker.resumedMs) + this.idleMs + allowedMs - nowMs;
  }
}
