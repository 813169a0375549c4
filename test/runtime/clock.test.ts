import { expect, test } from 'vitest';
import { deferOutput, mapInTurns, realClock } from '../../runtime/index.ts';

test('a long list is mapped in order, and other work gets turns meanwhile', async () => {
  const items = Array.from({ length: 1200 }, (_, index) => index);
  let isServed = false;
  realClock.defer(() => (isServed = true));
  const seen = await mapInTurns(realClock, items, (item) => ({ item, isServed }));
  expect(seen.map(({ item }) => item)).toEqual(items);
  expect([seen[0].isServed, seen[1199].isServed]).toEqual([false, true]);
});

test('output follows the deferred task that asks for it, and more output waits for the next turn', async () => {
  const order: string[] = [];
  await new Promise<void>((resolve) => {
    realClock.defer(() => {
      realClock.defer(() => order.push('next turn'));
      deferOutput(realClock, () => {
        order.push('output');
        deferOutput(realClock, () => resolve(void order.push('more output')));
      });
      order.push('task');
    });
  });
  expect(order).toEqual(['task', 'output', 'next turn', 'more output']);
});
