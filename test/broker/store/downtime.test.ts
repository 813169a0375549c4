/** Whether the time that a store was closed counts towards its messages' ages, under good and bad wall clocks. */
import { expect, test, vi } from 'vitest';
import { IdSet } from '../../../broker/model/index.ts';
import { fill, messageOf, Rig, SOURCE, stampOf } from './rig.ts';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const YEAR = 365 * 24 * HOUR;
const TODAY = Date.UTC(2027, 5, 1);

/** A box whose wall clock is the true time plus an error. It starts with message 0. */
async function box(errorMs = 0) {
  const clock = { errorMs };
  const rig: Rig = new Rig({
    segmentBytes: 4000,
    wallClock: () => TODAY + rig.scheduler.now() + clock.errorMs,
  });
  await rig.start();
  rig.store.createCopy('q', true);
  const add = async (counter: number) => {
    fill(rig.copy(), counter, counter + 1);
    await rig.sync();
  };
  await add(0);
  return {
    rig,
    add,
    /** In whole minutes. */
    ages: (...counters: number[]) =>
      counters.map((counter) => Math.round(rig.copy().stamped(SOURCE, counter).ageMs / MINUTE)),
    powerCut: async (forMs: number, errorAfterMs = 0) => {
      rig.cutPower();
      await rig.scheduler.run(forMs);
      clock.errorMs = errorAfterMs;
      await rig.start();
      await rig.rest();
    },
    setClock: async (errorAfterMs = 0) => {
      clock.errorMs = errorAfterMs;
      await rig.scheduler.run(2000);
    },
  };
}

test('time off counts once, and so does the idle time before a crash', async () => {
  const { rig, add, ages, powerCut } = await box();
  await rig.scheduler.run(4 * MINUTE);
  await powerCut(HOUR);
  expect(ages(0)).toEqual([64]);
  await add(1);
  await powerCut(HOUR);
  await rig.close();
  await rig.start();
  expect(ages(0, 1)).toEqual([125, 60]);
});

const WRONG = [
  ['in 1970', -TODAY],
  ['behind the last run', -30 * 24 * HOUR],
  ['years ahead', 10 * YEAR],
] as const;

test.each(WRONG)('a clock %s counts nothing, until it is set right', async (_, errorMs) => {
  const { rig, add, ages, powerCut, setClock } = await box();
  await powerCut(HOUR, errorMs);
  const aged = vi.fn();
  rig.store.aged.on(aged);
  await add(1);
  expect(ages(0, 1)).toEqual([0, 0]);
  expect(rig.warnings).toMatchObject([{ text: expect.stringContaining('the clock looks wrong') }]);
  await setClock();
  expect([ages(0, 1), aged.mock.calls.length]).toEqual([[60, 0], 1]);
  await rig.sync();
  await powerCut(HOUR);
  expect(ages(0, 1)).toEqual([121, 60]);
});

test.each(WRONG)(
  'what came under a clock %s is not aged when a later start has the right one',
  async (_, errorMs) => {
    const { add, ages, powerCut } = await box();
    await powerCut(HOUR, errorMs);
    await add(1);
    await powerCut(HOUR);
    expect(ages(0, 1)).toEqual([121, 0]);
  },
);

test('a clock that was never right before tells nothing', async () => {
  const { ages, powerCut } = await box(-TODAY);
  await powerCut(HOUR);
  expect(ages(0)).toEqual([0]);
});

test('a clock that is restored from a file at each boot counts only for the messages that saw every stop', async () => {
  const { add, ages, powerCut, setClock } = await box();
  await powerCut(HOUR, -HOUR);
  await add(1);
  await powerCut(HOUR, -2 * HOUR);
  await setClock();
  expect(ages(0, 1)).toEqual([121, 0]);
});

test('a clock that jumps while the store is open changes nothing', async () => {
  const { rig, ages, powerCut, setClock } = await box();
  for (const errorMs of [-HOUR, 0, -TODAY, 0, HOUR]) await setClock(errorMs);
  expect(ages(0)).toEqual([0]);
  await rig.sync();
  await powerCut(HOUR, HOUR);
  await setClock(24 * HOUR);
  expect(ages(0)).toEqual([61]);
});

test('a clock that is set back by seconds is still believed', async () => {
  const { add, ages, powerCut, setClock } = await box(10_000);
  await setClock();
  await add(1);
  await powerCut(HOUR);
  expect(ages(0, 1)).toEqual([60, 60]);
});

test('a late correction is counted once for a message that is moved before or after it', async () => {
  for (const isMovedFirst of [true, false]) {
    const { rig, ages, powerCut, setClock } = await box();
    const move = async () => {
      fill(rig.copy(), 10, 60, { bytes: 500 });
      rig.copy().settle(IdSet.of(SOURCE, 10, 60));
      await rig.rest();
      expect(rig.names('journal')).not.toContain('journal-0000000001');
    };
    await powerCut(HOUR, -TODAY);
    for (const step of isMovedFirst ? [move, setClock] : [setClock, move]) await step();
    await rig.sync();
    await powerCut(0);
    expect(ages(0)).toEqual([61]);
  }
});

test('a message that comes back from another broker with its whole age is not aged again', async () => {
  const { rig, ages, powerCut, setClock } = await box();
  await powerCut(HOUR, -TODAY);
  rig.copy().drop(IdSet.of(SOURCE, 0));
  rig.copy().add(SOURCE, 0, stampOf(0, { ageMs: HOUR }), messageOf('<0>'));
  await setClock();
  expect(ages(0)).toEqual([60]);
});
