import { expect, test } from 'vitest';
import { oncePerTurn, Throttle } from '../../runtime/index.ts';
import { manualClock } from './manual-clock.ts';

test.each([
  [1, [0, 10, 20, 30]],
  [3, [0, 1, 2, 10, 20, 30]],
])('a throttle that is asked all the time runs a burst of %d, then once an interval', (burst, expected) => {
  const clock = manualClock();
  const runsMs: number[] = [];
  const throttle = new Throttle(clock, () => runsMs.push(clock.now()), { burst, intervalMs: 10 });
  while (clock.now() < 35) {
    throttle.request();
    clock.advance(1);
  }
  throttle.stop();
  clock.advance(20);
  expect(runsMs).toEqual(expected);
});

test('a job that is triggered several times in a turn runs once, after the calls', () => {
  const clock = manualClock();
  let runs = 0;
  const trigger = oncePerTurn(clock, () => runs++);
  for (const before of [0, 1]) {
    trigger();
    trigger();
    expect(runs).toBe(before);
    clock.advance(0);
    expect(runs).toBe(before + 1);
  }
});
