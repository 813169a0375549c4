import type { Clock, Timer } from '../runtime/index.ts';

export interface Pace {
  readonly burst: number;
  readonly intervalMs: number;
}

const UNLIMITED: Pace = { burst: 1, intervalMs: 0 };

/** For floods and new routes. In a large federation each costs more, and one event causes more of them. */
export function newsPace(members: number): Pace {
  return members <= 32 ? { burst: 16, intervalMs: 50 } : { burst: 4, intervalMs: 100 };
}

/**
 * Runs a job at the end of the turn in which it is asked for, up to `burst` times in quick succession,
 * and from then on once an interval. So one failure is handled at once, and a storm in batches.
 */
export class Throttle {
  private pending = false;
  private running = false;
  private stopped = false;
  private paidUntilMs = -Infinity;
  private timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly job: () => void,
    private readonly pace: () => Pace = () => UNLIMITED,
  ) {}

  request(): void {
    if (this.pending || this.stopped) return;
    this.pending = true;
    const { burst, intervalMs } = this.pace();
    const waitMs = this.paidUntilMs - (burst - 1) * intervalMs - this.clock.now();
    if (waitMs > 0) this.timer = this.clock.after(waitMs, () => this.flush());
    else this.clock.defer(() => this.flush());
  }

  /** Runs the job now if it was asked for, unless this is called from inside it. */
  flush(): void {
    if (!this.pending || this.running) return;
    this.pending = false;
    this.timer?.cancel();
    const { burst, intervalMs } = this.pace();
    const nowMs = this.clock.now();
    const owedUntilMs = Math.max(this.paidUntilMs, nowMs) + intervalMs;
    this.paidUntilMs = Math.min(owedUntilMs, nowMs + burst * intervalMs);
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
