import type { Clock } from '../../../runtime/index.ts';

/**
 * Whole milliseconds that the store has been open, over all its runs, and closed between them as far as that is
 * known. Ages are measured on it.
 */
export class Uptime {
  private offsetMs: number;
  private turnMs = -1;

  constructor(private readonly clock: Clock) {
    this.offsetMs = -clock.now();
  }

  /** Read once in a turn of the event loop: the clock would be a fifth of what a message costs. */
  now(): number {
    if (this.turnMs < 0) {
      this.turnMs = this.exactly();
      this.clock.defer(this.expire);
    }
    return this.turnMs;
  }

  exactly(): number {
    return Math.floor(this.clock.now() + this.offsetMs);
  }

  private readonly expire = (): void => {
    this.turnMs = -1;
  };

  resumeAt(uptimeMs: number): void {
    // The half keeps rounding from taking the next reading below `uptimeMs`.
    this.offsetMs = uptimeMs + 0.5 - this.clock.now();
    this.expire();
  }
}
