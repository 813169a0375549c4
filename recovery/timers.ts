import type { Clock, Timer } from '../runtime/index.ts';

/** A timer that is set for one moment at a time. */
export class Alarm {
  private timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly ring: () => void,
  ) {}

  /** Undefined switches it off. */
  set(atMs: number | undefined): void {
    this.timer?.cancel();
    // Rounded up and at least 1 ms, as real timers may fire a fraction early.
    this.timer =
      atMs === undefined
        ? undefined
        : this.clock.after(Math.max(1, Math.ceil(atMs - this.clock.now())), this.ring);
  }
}

/** Runs a job soon after each request, but leaves the pause that the job returns between two runs. */
export class Throttle {
  private timer: Timer | undefined;
  private freeAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly clock: Clock,
    private readonly job: () => number,
  ) {}

  request(): void {
    this.timer ??= this.clock.after(Math.max(0, this.freeAtMs - this.clock.now()), () => {
      this.timer = undefined;
      this.freeAtMs = this.clock.now() + this.job();
    });
  }

  stop(): void {
    this.timer?.cancel();
  }
}
