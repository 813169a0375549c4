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
