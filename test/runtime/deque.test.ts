import { expect, test } from 'vitest';
import { Deque, seededRandom } from '../../runtime/index.ts';

test.each([1, 2, 3])('seed %i: a Deque matches an array as it grows and shrinks', (seed) => {
  const random = seededRandom(seed);
  const deque = new Deque<number>();
  const twin: number[] = [];
  const shifted: unknown[][] = [];
  for (let step = 0; step < 6000; step++) {
    const isGrowing = step % 1000 < 450;
    if (random.below(10) < (isGrowing ? 8 : 2)) {
      deque.push(step);
      twin.push(step);
    } else shifted.push([deque.shift(), twin.shift()]);
    if (step % 20 > 0) continue;
    const index = random.below(twin.length + 3) - 1;
    expect([deque.length, deque.at(index), Array.from(deque)]).toEqual([twin.length, twin[index], twin]);
  }
  expect(shifted.filter(([found, expected]) => found !== expected)).toEqual([]);
  deque.push(-1);
  expect([deque.drain(), deque.length, deque.shift()]).toEqual([[...twin, -1], 0, undefined]);
});
