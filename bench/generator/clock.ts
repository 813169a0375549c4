import { Worker } from 'node:worker_threads';
import { type Clock, realClock } from '../../runtime/index.ts';

const OFFSET_MS = Number(process.hrtime.bigint()) / 1e6 - performance.now();

/** The machine's monotonic clock, which reads the same in every process. */
export const sharedClock: Clock = { ...realClock, now: () => OFFSET_MS + performance.now() };

/** Sleeps until the time in shared memory, says so, and waits for another. */
const ALARM = `
const { parentPort, workerData } = require('node:worker_threads');
const [turn, due] = [new Int32Array(workerData, 0, 1), new Float64Array(workerData, 8, 1)];
for (;;) {
  const seen = Atomics.load(turn, 0);
  const leftMs = due[0] - Number(process.hrtime.bigint()) / 1e6;
  if (leftMs > 0) Atomics.wait(turn, 0, seen, leftMs);
  else { parentPort.postMessage(0); Atomics.wait(turn, 0, seen); }
}`;
/** Timers closer than this fire together, or a high rate would be spent on waking up. */
const LEAST_GAP_MS = 0.5;

/**
 * The same clock with timers that are good to about 0.1 ms. Node's own are up to a millisecond late, which would
 * be most of a broker's latency, as that counts from when a message was due.
 */
export function preciseClock(): Clock {
  const memory = new SharedArrayBuffer(16);
  const [turn, due] = [new Int32Array(memory, 0, 1), new Float64Array(memory, 8, 1).fill(Infinity)];
  const timers = new Set<{ readonly dueMs: number; readonly run: () => void }>();
  let rangMs = 0;
  const set = (): void => {
    let firstMs = Infinity;
    for (const { dueMs } of timers) firstMs = Math.min(firstMs, dueMs);
    due[0] = Math.max(firstMs, rangMs + LEAST_GAP_MS);
    Atomics.add(turn, 0, 1);
    Atomics.notify(turn, 0);
  };
  let ringing = false;
  new Worker(ALARM, { eval: true, workerData: memory }).on('message', () => {
    rangMs = sharedClock.now();
    ringing = true;
    for (const timer of Array.from(timers)) if (timer.dueMs <= rangMs && timers.delete(timer)) timer.run();
    ringing = false;
    set();
  });
  return {
    ...sharedClock,
    after(delayMs, run) {
      const timer = { dueMs: sharedClock.now() + delayMs, run };
      timers.add(timer);
      if (!ringing) set();
      return { cancel: () => void timers.delete(timer) };
    },
  };
}
