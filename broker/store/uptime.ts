import type { Clock } from '../../runtime/index.ts';

/** Whole milliseconds that the store has been open, over all its runs. Ages are measured on it. */
export class Uptime {
  private offsetMs: number;

  constructor(private readonly clock: Clock) {
    this.offsetMs = -clock.now();
  }

  now(): number {
    return Math.floor(this.clock.now() + this.offsetMs);
  }

  resumeAt(uptimeMs: number): void {
    // The half keeps rounding from taking the next reading below `uptimeMs`.
    this.offsetMs = uptimeMs + 0.5 - this.clock.now();
  }
}
