import type { Clock } from '../../../runtime/index.ts';

/**
 * The store's own clock, on which messages' ages are measured: whole milliseconds that it has been open over all its
 * runs, plus the time between the runs as far as that is known.
 */
export class Uptime {
  private offsetMs: number;
  private turnMs = -1;

  constructor(private readonly clock: Clock) {
    this.offsetMs = -clock.now();
  }

  /** Reads the clock once a turn of the event loop, since reading it would be a fifth of what storing a message costs. */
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
