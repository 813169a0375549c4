import type { Clock, Timer } from './clock.ts';

export interface Pace {
  readonly burst: number;
  readonly intervalMs: number;
}

/**
 * Runs a job at the end of the turn in which it is requested, up to `burst` times in quick succession,
 * and from then on once an interval. So one failure is handled at once, and a storm in batches.
 */
export class Throttle {
  private pending = false;
  private running = false;
  private stopped = false;
  /** When the last run would have been if all runs were an interval apart. A burst moves it into the future. */
  private evenMs = -Infinity;
  private timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly job: () => void,
    private readonly pace: Pace | (() => Pace) = { burst: 1, intervalMs: 0 },
  ) {}

  request(): void {
    if (this.pending || this.stopped) return;
    this.pending = true;
    const { burst, intervalMs } = typeof this.pace === 'function' ? this.pace() : this.pace;
    const waitMs = this.evenMs + intervalMs - (burst - 1) * intervalMs - this.clock.now();
    if (waitMs > 0) this.timer = this.clock.after(waitMs, () => this.flush());
    else this.clock.defer(() => this.flush());
  }

  /** Runs the job now if it was requested, unless this is called from inside it. */
  flush(): void {
    if (!this.pending || this.running) return;
    this.pending = false;
    this.timer?.cancel();
    const { burst, intervalMs } = typeof this.pace === 'function' ? this.pace() : this.pace;
    const nowMs = this.clock.now();
    this.evenMs = Math.min(Math.max(this.evenMs + intervalMs, nowMs), nowMs + (burst - 1) * intervalMs);
    this.running = true;
    try {
      this.job();
    } finally {
      this.running = false;
    }
  }

  stop(): void {
    this.stopped = true;
    this.pending = false;
    this.timer?.cancel();
  }
}
