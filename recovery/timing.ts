import type { Clock, Timer } from '../runtime/index.ts';

/** How long a need waits for the failed broker's watchers. Both modes are done well within it. */
export const BACKSTOP_WAIT_MS = 1500;

/** How long the watchers of a silent arbitrator get, before a proposer without its will steps in. */
export const ADOPTION_WAIT_MS = 500;

/** The pause before another attempt: it doubles from `firstMs` with each failure in a row, up to 5 s. */
export function backOffMs(firstMs: number, failures: number): number {
  return Math.min(5000, firstMs * 2 ** failures);
}

/** How long an arbitrator waits for a missing proposal: its proposer may still be probing. */
export function collectingMs(roundTripMs: number): number {
  return 100 + 3 * roundTripMs;
}

/** How long a proposer waits for the verdict, and how long an accepted plan has to show its placements. */
export function answerMs(roundTripMs: number): number {
  return 1000 + 8 * roundTripMs;
}

/** How long a dial gets: a connection, the handshakes and the news of the link. */
export function dialMs(roundTripMs: number): number {
  return 300 + 8 * roundTripMs;
}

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
