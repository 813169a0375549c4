import { expect, test } from 'vitest';
import { pack } from '../../../recovery/plan/packing.ts';

/** Options as `{ broker: { resource: share } }`. A broker in capitals has the data. */
function item(key: string, options: Record<string, Record<string, number>>, isHard = true) {
  return {
    key,
    isHard,
    options: Object.entries(options).map(([to, needs]) => ({
      to: to.toLowerCase(),
      hasData: to !== to.toLowerCase(),
      needs: new Map(Object.entries(needs)),
    })),
  };
}

const homes = (items, taken = {}) => Object.fromEntries(pack(items, new Map(Object.entries(taken))));

test('hard ones go first, even if a soft one is cheaper', () => {
  expect(homes([item('soft', { a: { link: 0.3 } }, false), item('hard', { a: { link: 0.8 } })])).toEqual({
    hard: 'a',
  });
});

test('of those that compete, as many as possible are kept', () => {
  const items = [0.9, 0.4, 0.5].map((link) => item(String(link), { a: { link } }));
  expect(homes(items)).toEqual({ '0.4': 'a', '0.5': 'a' });
});

test('an item goes where what it needs most is least used', () => {
  const heavyOnDisk = item('q', { a: { 'a link': 0.1, 'a disk': 0.4 }, b: { 'b link': 0.1, 'b disk': 0.4 } });
  expect(homes([heavyOnDisk], { 'a disk': 0.5, 'b link': 0.8 })).toEqual({ q: 'b' });
  expect(homes([heavyOnDisk], { 'b disk': 0.5, 'a link': 0.8 })).toEqual({ q: 'a' });
});

test('a broker with the data wins while the item fits there', () => {
  const items = [item('q', { b: { 'b memory': 0.1 }, A: { 'a memory': 0.5 }, c: { 'c memory': 0.05 } })];
  expect(homes(items)).toEqual({ q: 'a' });
  expect(homes(items, { 'a memory': 0.6 })).toEqual({ q: 'c' });
});
