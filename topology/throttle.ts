import type { Clock, Timer } from '../runtime/index.ts';

/**
 * Runs a job at the end of the turn in which it is asked for, up to `burst` times in quick succession,
 * and from then on once an interval. So one failure is handled at once, and a storm in batches.
 */
export class Throttle {
  private pending = false;
  private stopped = false;
  private paidUntilMs = -Infinity;
  private timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly burst: number,
    private readonly intervalMs: number,
    private readonly job: () => void,
  ) {}

  request(): void {
    if (this.pending || this.stopped) return;
    this.pending = true;
    const waitMs = this.paidUntilMs - (this.burst - 1) * this.intervalMs - this.clock.now();
    if (waitMs > 0) this.timer = this.clock.after(waitMs, () => this.flush());
    else this.clock.defer(() => this.flush());
  }

  /** Runs the job now if it was asked for. */
  flush(): void {
    if (!this.pending) return;
    this.pending = false;
    this.timer?.cancel();
    const nowMs = this.clock.now();
    const owedUntilMs = Math.max(this.paidUntilMs, nowMs) + this.intervalMs;
    this.paidUntilMs = Math.min(owedUntilMs, nowMs + this.burst * this.intervalMs);
    this.job();
  }

  stop(): void {
    this.stopped = true;
    this.pending = false;
    this.timer?.cancel();
  }
}
