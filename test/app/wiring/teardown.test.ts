import { expect, onTestFinished, test, vi } from 'vitest';
import { within } from '../../../app/wiring/teardown.ts';

const DAY_MS = 86_400_000;

test("a hand-over time beyond the range of Node's timers still waits for the work", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const work = new Promise((resolve) => setTimeout(resolve, DAY_MS));
  const outcomes = Promise.all([within(1000, work), within(30 * DAY_MS, work)]);
  await vi.advanceTimersByTimeAsync(DAY_MS);
  expect(await outcomes).toEqual([false, true]);
});
