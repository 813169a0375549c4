import { expect, test } from 'vitest';
import { Ledger } from '../../../app/links/ledger.ts';

const LINK = 'site centre';
const HOUR_MS = 3_600_000;

/** A broker's ledger, with a monotonic clock and a wall clock that can be set apart from it. */
function ledgerAt(date, saved?) {
  const time = { nowMs: 0, offsetMs: Date.parse(date) };
  const ledger = new Ledger({ now: () => time.nowMs }, () => time.offsetMs + time.nowMs, saved);
  return {
    ledger,
    send: (gateway, sent) => ledger.add(gateway, LINK, { sent, received: 0 }),
    pass(ms) {
      time.nowMs += ms;
      ledger.readClock();
    },
    setClock(to) {
      time.offsetMs = Date.parse(to) - time.nowMs;
      ledger.readClock();
    },
    used() {
      const { today, month } = ledger.usage().get(LINK);
      return [today.sent, month.sent];
    },
  };
}

test("a day's and a month's bytes start again at midnight UTC", () => {
  const a = ledgerAt('2027-01-30T23:00Z');
  a.send('a', 100);
  a.pass(2 * HOUR_MS);
  a.send('a', 20);
  expect(a.used()).toEqual([20, 120]);
  a.pass(24 * HOUR_MS);
  a.send('a', 3);
  expect(a.used()).toEqual([3, 3]);
});

test('a restart keeps the periods that have not ended meanwhile', () => {
  const before = ledgerAt('2027-01-10T10:00Z');
  before.send('a', 100);
  const saved = JSON.parse(JSON.stringify(before.ledger.save()));
  expect(ledgerAt('2027-01-10T11:00Z', saved).used()).toEqual([100, 100]);
  expect(ledgerAt('2027-01-11T11:00Z', saved).used()).toEqual([0, 100]);
  expect(ledgerAt('2027-02-10T11:00Z', saved).used()).toEqual([0, 0]);
  // A machine without a clock battery gets no fresh budget by restarting.
  expect(ledgerAt('1970-01-01T00:00Z', saved).used()).toEqual([100, 100]);
});

test('a clock that jumps ahead and comes back loses no bytes of the month', () => {
  const a = ledgerAt('2027-01-10T10:00Z');
  a.send('a', 100);
  a.setClock('2031-06-01T00:00Z');
  a.send('a', 20);
  a.setClock('2027-01-10T10:05Z');
  expect(a.used()).toEqual([120, 120]);
});

test('bytes that were counted before the clock was first set belong to the month that it then shows', () => {
  const a = ledgerAt('1970-01-01T00:00Z');
  a.send('a', 100);
  a.setClock('2027-01-10T10:00Z');
  expect(a.used()).toEqual([100, 100]);
});

test("gateways' counters add up once, however often and late they are told", () => {
  const [a, b] = [ledgerAt('2027-01-10T10:00Z'), ledgerAt('2027-01-10T10:00Z')];
  a.send('a', 100);
  const early = a.ledger.tallies();
  a.send('a', 50);
  b.send('b', 7);
  for (const tallies of [early, a.ledger.tallies(), a.ledger.tallies(), early]) b.ledger.merge('a', tallies);
  expect(b.used()).toEqual([157, 157]);

  const wiped = ledgerAt('2027-01-10T10:00Z');
  wiped.ledger.merge('b', b.ledger.tallies());
  wiped.send('a', 1);
  expect(wiped.used()).toEqual([158, 158]);
});

test("a gateway whose clock is a little behind doesn't carry the old month into the new one", () => {
  const [a, b] = [ledgerAt('2027-01-31T23:59:00Z'), ledgerAt('2027-01-31T23:59:30Z')];
  a.send('a', 100);
  b.ledger.merge('a', a.ledger.tallies());
  for (const each of [a, b]) each.pass(45_000);
  a.send('a', 5);
  b.ledger.merge('a', a.ledger.tallies());
  expect(b.used()).toEqual([5, 5]);
});
