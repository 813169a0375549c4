import { expect, test } from 'vitest';
import { mapInTurns, realClock } from '../../runtime/index.ts';

test('a long list is mapped in order, and other work gets turns meanwhile', async () => {
  const items = Array.from({ length: 1200 }, (_, index) => index);
  let isServed = false;
  realClock.defer(() => (isServed = true));
  const seen = await mapInTurns(realClock, items, (item) => ({ item, isServed }));
  expect(seen.map(({ item }) => item)).toEqual(items);
  expect([seen[0].isServed, seen[1199].isServed]).toEqual([false, true]);
});
