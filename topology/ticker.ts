import type { Clock, Timer } from '../runtime/index.ts';
import {
  FadingPeak,
  HEARTBEAT_INTERVAL_MS,
  Lateness,
  PING_INTERVAL_MS,
  SHORTEST_HEARTBEAT_SILENCE_MS,
} from './timing.ts';
import type { PingPace } from './wire.ts';

/** A tick this late counts as a stall: the peers may have taken this broker for dead. */
const STALL_MS = 200;
/** So does this time between two promised heartbeats. Timers are exact only to a few ms. */
const HEARTBEAT_STALL_MS = SHORTEST_HEARTBEAT_SILENCE_MS - 10;
const LAG_HALF_LIFE_MS = 1000;
const LONGEST_LAG_MS = 1000;
/** A tick is busy if near links have brought this much since the last: more than pings and heartbeats come to. */
const BUSY_BYTES = 256;
/** Heartbeats begin after two busy ticks, and end after this many without traffic. */
const LINGER_TICKS = 5;
/** A broker is idle when its links have brought no routed frame for this long. */
const IDLE_MS = 10_000;
/** A large recovery can make the survivors late all of a sudden, so for this long they get the time of idle ones. */
const RECOVERY_MS = 3000;
/** With this lateness, heartbeats would no longer shorten the silence that peers allow. */
const USELESS_LATENESS_MS = 50;

/**
 * The topology's one periodic timer, which drives pings. A late tick shows that this broker's own event loop stalled.
 *
 * While the broker has steady traffic, the timer also drives heartbeats between the ticks. Its failure is then found
 * sooner, just when clients would notice, and an idle broker pays nothing for that.
 */
export class Ticker {
  readonly lateness = new Lateness();
  /** How late the ticks of the last seconds were, which shows how long this broker keeps its input waiting. */
  readonly lag = new FadingPeak(LAG_HALF_LIFE_MS, LONGEST_LAG_MS);
  /** Of this broker's heartbeats and of those that it hears. */
  readonly heartbeatLateness = new Lateness(HEARTBEAT_INTERVAL_MS);
  /** Whether heartbeats follow until the next tick. */
  hasHeartbeats = false;
  /** Whether peers may count on them. A broker that has lately been late promises nothing. */
  private promisesHeartbeats = false;
  /** Set by a link that has brought a routed frame. */
  isUsed = true;
  private usedMs = 0;
  /** When the latest stall ended. */
  resumedMs = -Infinity;
  /** When this broker last lost another. */
  lostMs = -Infinity;
  private tickedMs: number;
  private wokeMs: number;
  private wasBusy = false;
  private isBusy = false;
  private lingerTicks = 0;
  private timer: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly onTick: (nowMs: number, stalled: boolean) => void,
    private readonly onHeartbeat: () => void = () => {},
  ) {
    this.tickedMs = this.wokeMs = clock.now();
    this.timer = clock.after(PING_INTERVAL_MS, this.wake);
  }

  /** True from the first event after a stall, which may come before the tick that records it. */
  get overdue(): boolean {
    const isBound = this.promisesHeartbeats && this.countsOnHeartbeats(this.wokeMs);
    const longestGapMs = isBound ? HEARTBEAT_STALL_MS : PING_INTERVAL_MS + STALL_MS;
    return this.clock.now() - this.wokeMs > longestGapMs;
  }

  /** What this broker's pings say to its near neighbours. */
  get pace(): PingPace {
    if (this.promisesHeartbeats) return 'heartbeats';
    return this.tickedMs - this.usedMs >= IDLE_MS ? 'idle' : 'usual';
  }

  /** Whether peers are held to the heartbeats that they promise. */
  countsOnHeartbeats(nowMs: number): boolean {
    return nowMs >= this.lostMs + RECOVERY_MS;
  }

  /** Takes what one near link has read since the last tick. */
  noteTraffic(bytes: number): void {
    this.isBusy ||= bytes >= BUSY_BYTES;
  }

  stalledSince(timeMs: number): boolean {
    return this.resumedMs > timeMs + 0.01 || this.overdue;
  }

  stop(): void {
    this.timer.cancel();
  }

  private readonly wake = (): void => {
    const stalled = this.overdue;
    const nowMs = this.clock.now();
    if (this.hasHeartbeats) this.heartbeatLateness.noteGap(nowMs - this.wokeMs, nowMs);
    this.wokeMs = nowMs;
    const leftMs = this.tickedMs + PING_INTERVAL_MS - nowMs;
    if (!this.hasHeartbeats || leftMs < HEARTBEAT_INTERVAL_MS / 2) return this.tick(nowMs, stalled);
    this.timer = this.clock.after(Math.min(HEARTBEAT_INTERVAL_MS, leftMs), this.wake);
    this.onHeartbeat();
  };

  private tick(nowMs: number, stalled: boolean): void {
    if (stalled) this.resumedMs = nowMs;
    this.lateness.noteGap(nowMs - this.tickedMs, nowMs);
    this.lag.note(nowMs - this.tickedMs - PING_INTERVAL_MS, nowMs);
    this.tickedMs = nowMs;
    // After a stall this broker needs its peers' pings, to learn that they still hear it.
    if (this.isUsed || stalled) this.usedMs = nowMs;
    this.isUsed = false;
    this.lingerTicks = this.isBusy && this.wasBusy ? LINGER_TICKS : Math.max(0, this.lingerTicks - 1);
    [this.wasBusy, this.isBusy] = [this.isBusy, false];
    this.hasHeartbeats = this.lingerTicks > 0;
    this.promisesHeartbeats = this.hasHeartbeats && this.heartbeatLateness.ms(nowMs) < USELESS_LATENESS_MS;
    this.timer = this.clock.after(this.hasHeartbeats ? HEARTBEAT_INTERVAL_MS : PING_INTERVAL_MS, this.wake);
    this.onTick(nowMs, stalled);
  }
}
