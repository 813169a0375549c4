// `performance` is imported because the global one is a getter, which costs as much as reading the time.
import { performance } from 'node:perf_hooks';

export interface Timer {
  cancel(): void;
}

/** Monotonic time and timers. Brokers decide by this and not by the wall clock, which an edge device may have wrong. */
export interface Clock {
  /** Milliseconds since an arbitrary start. */
  now(): number;
  /** A real timer runs after 24 days at the latest, so one for longer must look at the time and be set again. */
  after(delayMs: number, run: () => void): Timer;
  /** Runs once this turn of the event loop has handled its input: the place to flush a batch. */
  defer(run: () => void): void;
  /** Like `defer`, but what a deferred task asks for follows it at once, and not in the next turn. See `deferOutput`. */
  follow?(run: () => void): void;
}

/** Node fires a longer time-out at once. */
const LONGEST_DELAY_MS = 2 ** 31 - 1;

let isInDeferredTask = false;

function runDeferred(run: () => void): void {
  isInDeferredTask = true;
  try {
    run();
  } finally {
    isInDeferredTask = false;
  }
}

export const realClock: Clock = {
  now: () => performance.now(),
  after(delayMs, run) {
    const handle = setTimeout(run, Math.min(delayMs, LONGEST_DELAY_MS));
    return { cancel: () => clearTimeout(handle) };
  },
  defer(run) {
    setImmediate(runDeferred, run);
  },
  follow(run) {
    if (isInDeferredTask) process.nextTick(run);
    else setImmediate(runDeferred, run);
  },
};

/** Defers a write to a socket or a disk. Most are asked for by deferred work, and so would wait for a second turn. */
export function deferOutput(clock: Clock, run: () => void): void {
  if (clock.follow === undefined) clock.defer(run);
  else clock.follow(run);
}

export function sleep(clock: Clock, delayMs: number): Promise<void> {
  return new Promise((resolve) => clock.after(delayMs, resolve));
}

/** A few milliseconds of work for items such as the rows of a listing. */
const ITEMS_PER_TURN = 500;

/** Like `map`, over several turns. A broker that spent one turn on 20,000 queues could be taken for failed. */
export async function mapInTurns<Item, Result>(
  clock: Clock,
  items: readonly Item[],
  map: (item: Item) => Result,
): Promise<Result[]> {
  const results: Result[] = [];
  for (const item of items) {
    if (results.push(map(item)) % ITEMS_PER_TURN === 0)
      await new Promise<void>((resolve) => clock.defer(resolve));
  }
  return results;
}

/** Returns a trigger that runs the job at the end of the turn, once however often it is called until then. */
export function oncePerTurn(clock: Clock, job: () => void, kind?: 'output'): () => void {
  let isDue = false;
  const run = (): void => {
    isDue = false;
    job();
  };
  return () => {
    if (isDue) return;
    isDue = true;
    if (kind === 'output') deferOutput(clock, run);
    else clock.defer(run);
  };
}
