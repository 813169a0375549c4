import type { Clock, Timer } from '../runtime/index.ts';
import { FadingPeak, Lateness, PING_INTERVAL_MS } from './timing.ts';

/** A tick this late counts as a stall: the peers may have taken this broker for dead. */
const STALL_MS = 200;
const LAG_HALF_LIFE_MS = 1000;
const LONGEST_LAG_MS = 1000;

/** The topology's one periodic timer, which drives pings. A late tick shows that this broker's own event loop stalled. */
export class Ticker {
  readonly lateness = new Lateness();
  /** How late the ticks of the last seconds were, which shows how long this broker keeps its input waiting. */
  readonly lag = new FadingPeak(LAG_HALF_LIFE_MS, LONGEST_LAG_MS);
  /** When the latest stall ended. */
  resumedMs = -Infinity;
  private tickedMs: number;
  private timer: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly onTick: (nowMs: number, stalled: boolean) => void,
  ) {
    this.tickedMs = clock.now();
    this.timer = clock.after(PING_INTERVAL_MS, this.tick);
  }

  /** True from the first event after a stall, which may come before the tick that records it. */
  get overdue(): boolean {
    return this.clock.now() - this.tickedMs > PING_INTERVAL_MS + STALL_MS;
  }

  stalledSince(timeMs: number): boolean {
    return this.resumedMs > timeMs + 0.01 || this.overdue;
  }

  stop(): void {
    this.timer.cancel();
  }

  private readonly tick = (): void => {
    const stalled = this.overdue;
    const nowMs = this.clock.now();
    if (stalled) this.resumedMs = nowMs;
    this.lateness.noteGap(nowMs - this.tickedMs, nowMs);
    this.lag.note(nowMs - this.tickedMs - PING_INTERVAL_MS, nowMs);
    this.tickedMs = nowMs;
    this.timer = this.clock.after(PING_INTERVAL_MS, this.tick);
    this.onTick(nowMs, stalled);
  };
}
