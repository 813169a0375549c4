import { expect, test } from 'vitest';
import { Ledger } from '../../../bench/load/ledger.ts';

function withSent(count) {
  const ledger = new Ledger();
  return { ledger, bodies: Array.from({ length: count }, () => ledger.send().body) };
}

test('only a confirmed message that never arrives is lost, whichever came first', () => {
  const { ledger, bodies } = withSent(3000);
  ledger.confirm(0);
  ledger.deliver(bodies[0], false, 0);
  ledger.deliver(bodies[2000], false, 0);
  ledger.confirm(2000);
  ledger.confirm(2999);
  expect(ledger.report()).toMatchObject({ sent: 3000, confirmed: 3, delivered: 2, lost: 1, reordered: 0 });
});

test('duplicates are counted, flagged or not, and are not reorderings', () => {
  const { ledger, bodies } = withSent(3);
  for (const number of [0, 2, 1]) ledger.deliver(bodies[number], false, 0);
  ledger.deliver(bodies[0], true, 0);
  ledger.deliver(bodies[0], false, 0);
  expect(ledger.report()).toMatchObject({
    delivered: 3,
    duplicates: 2,
    unflaggedDuplicates: 1,
    reordered: 1,
  });
});

test('of two deliveries without a flag, the second breaks the promise, whichever came between them', () => {
  const { ledger, bodies } = withSent(2);
  for (const redelivered of [true, false]) ledger.deliver(bodies[0], redelivered, 0);
  expect(ledger.report()).toMatchObject({ unflaggedDuplicates: 1, unflaggedTwice: 0 });
  for (const redelivered of [false, true, false]) ledger.deliver(bodies[1], redelivered, 0);
  expect(ledger.report()).toMatchObject({ unflaggedDuplicates: 2, unflaggedTwice: 1 });
});

test('a changed, shortened or unknown body is corrupt', () => {
  const { ledger, bodies } = withSent(1);
  const changed = Buffer.from(bodies[0]).fill(7, 99);
  for (const body of [changed, bodies[0].subarray(0, 3), withSent(2).bodies[1]])
    ledger.deliver(body, false, 0);
  expect(ledger.report()).toMatchObject({ corrupt: 3, delivered: 0 });
});

test('a pause ends with a new message, not with a duplicate', () => {
  const { ledger, bodies } = withSent(3);
  ledger.deliver(bodies[0], false, 1000);
  ledger.deliver(bodies[0], true, 1050);
  ledger.deliver(bodies[1], false, 1080);
  expect(ledger.report().longestPauseMs).toBe(80);
  ledger.resetPause();
  ledger.deliver(bodies[2], false, 1085);
  expect(ledger.report().longestPauseMs).toBe(5);
});
