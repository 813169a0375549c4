import { expect, test } from 'vitest';
import { Heap, seededRandom } from '../../runtime/index.ts';

test('a heap agrees with a plain list, whichever items are removed, and however often', () => {
  const random = seededRandom(1);
  const heap = new Heap<'at', { value: number; at: number }>('at', (a, b) => a.value - b.value);
  const items = Array.from({ length: 60 }, () => ({ value: random.below(40), at: -1 }));
  const inside = new Set<(typeof items)[number]>();
  for (let step = 0; step < 1000; step++) {
    const item = items[random.below(items.length)];
    if (!inside.has(item) && random.below(3) > 0) {
      inside.add(item);
      heap.add(item);
    } else {
      inside.delete(item);
      heap.remove(item);
    }
    const least = Math.min(...Array.from(inside, ({ value }) => value));
    expect([heap.size, heap.least?.value ?? Infinity]).toEqual([inside.size, least]);
  }
});
