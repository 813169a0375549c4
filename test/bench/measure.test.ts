import { expect, test } from 'vitest';
import { Gaps } from '../../bench/load/gaps.ts';
import { Ledger } from '../../bench/load/ledger.ts';
import { pauseAfter } from '../../bench/measure/pause.ts';
import { Table } from '../../bench/measure/table.ts';
import { demandAllKept } from '../../bench/measure/trial.ts';
import { PROGRAM } from '../support/program.ts';

test('a gap that is still open counts, and is measured whole when it ends', () => {
  const gaps = new Gaps(0);
  for (const nowMs of [10, 60, 70]) gaps.note(nowMs);
  expect([gaps.takeMs(80), gaps.takeMs(100)]).toEqual([50, 30]);
  gaps.note(110);
  expect(gaps.takeMs(111)).toBe(40);
});

test('the table gives the median, the least and the greatest', () => {
  const table = new Table(['x', 'y']);
  for (const ms of [1200, 9, 100, 20]) table.add('kill', 'x', { ms });
  table.add('kill', 'y', { ms: 1.25 });
  expect(table.toString().split('\n')[2]).toMatch(/^\| kill +\| ms +\| 60 \(9 to 1,200\) \| 1.3 \|$/);
});

test('a run fails for a lost message, an unconfirmed one, or a dropped client', () => {
  const ledger = new Ledger();
  const { number, body } = ledger.send();
  expect(() => demandAllKept(ledger.report(), [])).toThrow('1 messages were never confirmed');
  ledger.confirm(number);
  expect(() => demandAllKept(ledger.report(), [])).toThrow('1 confirmed messages were lost');
  ledger.deliver(body, false, 0);
  expect(() => demandAllKept(ledger.report(), [undefined, 'hung up'])).toThrow('hung up');
  expect(() => demandAllKept(ledger.report(), [undefined])).not.toThrow();
});

test('a freeze shows as a pause', async () => {
  const figures = await pauseAfter(
    'freeze',
    0,
  )({ program: PROGRAM, mode: 'proposer', minutes: 0, tell() {} });
  // Lower bounds only: no silence this short is taken for a failure.
  expect(figures['pause in deliveries, ms']).toBeGreaterThan(200);
  expect(figures['pause in confirms, ms']).toBeGreaterThan(200);
});
