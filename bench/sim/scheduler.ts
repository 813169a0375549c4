import { type Clock, Heap, type Timer } from '../../runtime/index.ts';

interface TimedEvent {
  readonly atMs: number;
  readonly order: number;
  readonly run: () => void;
  slot: number;
}

/** Resolves once every promise that can go on without further events has done so. */
function promisesSettled(): Promise<void> {
  return new Promise((resolve) => process.nextTick(resolve));
}

/**
 * The simulator's virtual clock. It runs events in order of time, then of creation, and jumps over the time between.
 */
export class Scheduler implements Clock {
  private readonly heap = new Heap<'slot', TimedEvent>('slot', (a, b) =>
    a.atMs === b.atMs ? a.order - b.order : a.atMs - b.atMs,
  );
  private nowMs = 0;
  private made = 0;

  now(): number {
    return this.nowMs;
  }

  /** How many events have yet to run. */
  get waiting(): number {
    return this.heap.size;
  }

  after(delayMs: number, run: () => void): Timer {
    const event: TimedEvent = { atMs: this.nowMs + Math.max(0, delayMs), order: this.made++, run, slot: 0 };
    this.heap.add(event);
    return { cancel: () => this.heap.remove(event) };
  }

  defer(run: () => void): void {
    this.after(0, run);
  }

  /** Lets this much virtual time pass. */
  async run(durationMs: number): Promise<void> {
    await this.until(() => false, durationMs);
  }

  /** Runs until `done` holds, which is asked after each event, or for `limitMs`. Returns whether it held. */
  async until(done: () => boolean, limitMs: number): Promise<boolean> {
    const endMs = this.nowMs + limitMs;
    await promisesSettled();
    while (!done()) {
      const event = this.heap.least;
      if (event === undefined || event.atMs > endMs) {
        this.nowMs = endMs;
        return false;
      }
      this.heap.remove(event);
      this.nowMs = event.atMs;
      event.run();
      await promisesSettled();
    }
    return true;
  }

  /** Runs until the promise settles, and gives its result. Throws if it hasn't after `limitMs`. */
  async finish<Result>(promise: Promise<Result>, limitMs = 60_000): Promise<Result> {
    let settled = false;
    const note = (): void => {
      settled = true;
    };
    promise.then(note, note);
    if (!(await this.until(() => settled, limitMs)))
      throw new Error(`still waiting after ${limitMs} virtual ms`);
    return promise;
  }
}
