import { expect, test } from 'vitest';
import { DistanceTable, sweep } from '../../landmark/table.ts';

test('a sweep has each pair of the subnet once', () => {
  const pairs = [...sweep(['a', 'b', 'c', 'd'])];
  expect(pairs.map((pair) => pair.join('')).sort()).toEqual(['ab', 'ac', 'ad', 'bc', 'bd', 'cd']);
});

test('the table gives the newer of a ping and a will, for each direction', () => {
  const distances = new Map([['b', { hops: 1, ms: 10 }]]);
  const table = new DistanceTable((id) => (id === 'a' ? { distances } : undefined));
  expect(table.get('a', 'b').ms).toBe(10);
  table.set('a', 'b', { hops: 1, ms: 12 });
  table.set('b', 'a', { hops: 2, ms: 40 });
  expect([table.get('a', 'b').ms, table.get('b', 'a').ms]).toEqual([12, 40]);
  distances.set('b', { hops: 1, ms: 70 });
  expect(table.get('a', 'b').ms).toBe(70);
  table.forget('a');
  expect(table.get('b', 'a')).toBeUndefined();
});
