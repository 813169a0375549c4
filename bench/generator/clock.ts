/** The generator's clocks: one time base for all of a benchmark's processes, and timers finer than Node's own. */
import { Worker } from 'node:worker_threads';
import { type Clock, realClock } from '../../runtime/index.ts';

const OFFSET_MS = Number(process.hrtime.bigint()) / 1e6 - performance.now();

/** The machine's monotonic clock, which reads the same in every process. */
export const sharedClock: Clock = { ...realClock, now: () => OFFSET_MS + performance.now() };

/**
 * The program of a worker thread that sleeps until the time in shared memory, posts a message, and waits for another.
 */
const TIMER_THREAD = `
const { parentPort, workerData } = require('node:worker_threads');
const [turn, due] = [new Int32Array(workerData, 0, 1), new Float64Array(workerData, 8, 1)];
for (;;) {
  const seen = Atomics.load(turn, 0);
  const leftMs = due[0] - Number(process.hrtime.bigint()) / 1e6;
  if (leftMs > 0) Atomics.wait(turn, 0, seen, leftMs);
  else { parentPort.postMessage(0); Atomics.wait(turn, 0, seen); }
}`;
/** Timers that are closer than this fire together. Otherwise a high rate would spend its time on waking up. */
const MIN_GAP_MS = 0.5;

/**
 * `sharedClock` with timers that are accurate to about 0.1 ms. Node's own fire up to a millisecond late. Latency counts
 * from when a message was due, so that delay would be most of what is measured.
 */
export function preciseClock(): Clock {
  const memory = new SharedArrayBuffer(16);
  const [turn, due] = [new Int32Array(memory, 0, 1), new Float64Array(memory, 8, 1).fill(Infinity)];
  const timers = new Set<{ readonly dueMs: number; readonly run: () => void }>();
  let firedMs = 0;
  const set = (): void => {
    let firstMs = Infinity;
    for (const { dueMs } of timers) firstMs = Math.min(firstMs, dueMs);
    due[0] = Math.max(firstMs, firedMs + MIN_GAP_MS);
    Atomics.add(turn, 0, 1);
    Atomics.notify(turn, 0);
  };
  let isFiring = false;
  new Worker(TIMER_THREAD, { eval: true, workerData: memory }).on('message', () => {
    firedMs = sharedClock.now();
    isFiring = true;
    for (const timer of Array.from(timers)) if (timer.dueMs <= firedMs && timers.delete(timer)) timer.run();
    isFiring = false;
    set();
  });
  return {
    ...sharedClock,
    after(delayMs, run) {
      const timer = { dueMs: sharedClock.now() + delayMs, run };
      timers.add(timer);
      if (!isFiring) set();
      return { cancel: () => void timers.delete(timer) };
    },
  };
}
