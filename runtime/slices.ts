import type { Clock } from './clock.ts';

/** The event loop should come round this often while a deadline depends on it. */
const TURN_MS = 2;
const LARGEST_SCALE = 1 / 4;
const SMALLEST_SCALE = 1 / 256;

const ofClock = new WeakMap<Clock, Slices>();

/**
 * Sets the time slice: how much of one turn of the event loop a connection or queue may take. Long slices are
 * efficient, and are the default. While a real-time deadline depends on the loop, all slices shrink alike until a turn
 * is short enough, so that a small sender never waits for a large one.
 */
export class Slices {
  private deadlines = 0;
  private scale = 1;
  private measuring = false;

  private constructor(private readonly clock: Clock) {}

  /** Returns the one instance for this clock, since a clock stands for one event loop. */
  static of(clock: Clock): Slices {
    const slices = ofClock.get(clock) ?? new Slices(clock);
    ofClock.set(clock, slices);
    return slices;
  }

  get areShort(): boolean {
    return this.deadlines > 0;
  }

  /** Keeps slices short until the returned function is called. */
  shorten(): () => void {
    if (this.deadlines++ === 0) this.scale = LARGEST_SCALE / 8;
    return () => {
      this.deadlines--;
    };
  }

  /** The size of a slice now, in whatever unit `usual` has. At least 1. */
  size(usual: number): number {
    if (this.deadlines === 0) return usual;
    if (!this.measuring) this.measure();
    return Math.ceil(usual * this.scale);
  }

  /** Measures the length of a turn by how late a timer fires, and adjusts the scale to it. */
  private measure(): void {
    const dueMs = this.clock.now() + TURN_MS;
    this.measuring = true;
    this.clock.after(TURN_MS, () => {
      this.measuring = false;
      const scale = this.scale * (this.clock.now() - dueMs > TURN_MS ? 0.5 : 1.02);
      this.scale = Math.min(Math.max(scale, SMALLEST_SCALE), LARGEST_SCALE);
    });
  }
}
