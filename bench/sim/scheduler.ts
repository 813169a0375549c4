import type { Clock, Timer } from '../../runtime/index.ts';

interface Event {
  readonly atMs: number;
  readonly order: number;
  run: (() => void) | undefined;
}

function before(a: Event, b: Event): boolean {
  return a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order);
}

/** Resolves once every promise that can go on without further events has done so. */
function promisesSettled(): Promise<void> {
  return new Promise((resolve) => process.nextTick(resolve));
}

/** Virtual time: runs events in the order of their times, and of their making, without waiting. */
export class Scheduler implements Clock {
  private readonly heap: Event[] = [];
  private nowMs = 0;
  private made = 0;

  now(): number {
    return this.nowMs;
  }

  /** How many events have yet to run. */
  get waiting(): number {
    return this.heap.filter(({ run }) => run !== undefined).length;
  }

  after(delayMs: number, run: () => void): Timer {
    const event: Event = { atMs: this.nowMs + Math.max(0, delayMs), order: this.made++, run };
    let index = this.heap.length;
    for (; index > 0 && before(event, this.heap[(index - 1) >> 1] as Event); index = (index - 1) >> 1) {
      this.heap[index] = this.heap[(index - 1) >> 1] as Event;
    }
    this.heap[index] = event;
    return {
      cancel() {
        event.run = undefined;
      },
    };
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
      const event = this.heap[0];
      if (event === undefined || event.atMs > endMs) {
        this.nowMs = endMs;
        return false;
      }
      this.removeFirst();
      if (event.run === undefined) continue;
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

  private removeFirst(): void {
    const { heap } = this;
    const last = heap.pop() as Event;
    if (heap.length === 0) return;
    let index = 0;
    for (let child = 1; child < heap.length; child = index * 2 + 1) {
      if (child + 1 < heap.length && before(heap[child + 1] as Event, heap[child] as Event)) child++;
      if (!before(heap[child] as Event, last)) break;
      heap[index] = heap[child] as Event;
      index = child;
    }
    heap[index] = last;
  }
}
