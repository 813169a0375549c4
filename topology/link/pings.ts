import type { Clock, Timer } from '../../runtime/index.ts';
import type { Ticker } from '../ticker.ts';
import { Lateness, PING_INTERVAL_MS, type RoundTrips } from '../timing.ts';
import type { FrameOf } from '../wire.ts';

type Times = Pick<FrameOf<'ping'>, 'sentUs' | 'echoUs' | 'heldUs'>;

/** Watches a link whose ends ping at every tick, so that half a second of silence is a failure. */
export class Pings {
  /** When this end sent the latest ping that the peer is known to have heard. */
  confirmedMs: number;
  private readonly lateness = new Lateness();
  private peerPingUs = 0;
  private peerPingHeardMs = 0;
  private timer: Timer | undefined;

  /** `startMs` is the link's, from which the times in pings count. */
  constructor(
    private readonly clock: Clock,
    private readonly ticker: Ticker,
    private readonly link: {
      readonly startMs: number;
      readonly heardMs: number;
      readonly roundTrips: RoundTrips;
    },
    private readonly onSilence: () => void,
  ) {
    this.confirmedMs = link.startMs;
  }

  /** This broker's own lateness counts too: what slows it may slow its peers. */
  latenessMs(nowMs: number): number {
    return Math.max(this.lateness.ms(nowMs), this.ticker.lateness.ms(nowMs));
  }

  next(nowMs: number): Times {
    return {
      sentUs: Math.round((nowMs - this.link.startMs) * 1000) + 1,
      echoUs: this.peerPingUs,
      heldUs: this.peerPingUs === 0 ? 0 : Math.round((nowMs - this.peerPingHeardMs) * 1000),
    };
  }

  /** To be called before the link's `heardMs` moves on. */
  onBytes(nowMs: number): void {
    this.lateness.noteGap(nowMs - this.link.heardMs, nowMs);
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
  }

  private silenceLeftMs(nowMs: number): number {
    const sinceMs = Math.max(this.link.heardMs, this.ticker.resumedMs);
    return sinceMs + this.link.roundTrips.silenceMs(this.latenessMs(nowMs)) - nowMs;
  }
}
