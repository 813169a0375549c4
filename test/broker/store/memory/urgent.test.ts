import { expect, test } from 'vitest';
import { IdSet } from '../../../../broker/model/index.ts';
import { fill, Rig, range, SOURCE } from '../rig.ts';
import { BULK, KIB, MOST_BYTES_AHEAD } from './urgent.ts';

test('an urgent copy is synced past a pile of other messages, which follow whole and in order', async () => {
  const rig = await Rig.open();
  const { store, disk } = rig;
  store.expedite('alerts');
  fill(store.createCopy('q', true), 0, 200, BULK);
  expect(store.congested).toBe(true);
  let isBulkSynced = false;
  store.afterSync(() => (isBulkSynced = true));
  const alerts = store.createCopy('alerts', true);
  for (let counter = 0; counter < 10; counter++) {
    const before = disk.counts.bytesWritten;
    fill(alerts, counter, counter + 1);
    await rig.finish(new Promise<void>((resolve) => store.afterSync(resolve, 'alerts')));
    expect(disk.counts.bytesWritten - before).toBeLessThan(MOST_BYTES_AHEAD);
  }
  expect(isBulkSynced).toBe(false);
  await rig.finish(new Promise((resolve) => store.relieved.on(resolve)));
  await rig.scheduler.until(() => isBulkSynced, 10_000);
  await rig.crashAndStart();
  expect(await rig.readable('alerts')).toEqual(range(0, 10));
  expect(await rig.readable()).toEqual(range(0, 200));
});

test('what happens to a message that waits for the journal outlives a restart', async () => {
  const rig = await Rig.open({ segmentBytes: 512 * KIB, cacheBytes: 1 });
  rig.store.expedite('alerts');
  const copy = rig.store.createCopy('q', true);
  fill(copy, 0, 100, BULK);
  expect(copy.peek(SOURCE, 50)?.body.toString()).toMatch(/^<50>/);
  copy.settle(IdSet.of(SOURCE, 0, 64));
  copy.drop(IdSet.of(SOURCE, 98, 100));
  copy.raiseReturns(SOURCE, 70, 3);
  // These take the slots that were freed.
  fill(copy, 100, 130);
  await rig.sync();
  expect(rig.disk.counts.bytesWritten).toBeLessThan(45 * BULK.bytes);
  await rig.crashAndStart();
  expect(await rig.readable()).toEqual([...range(64, 98), ...range(100, 130)]);
  expect(rig.copy().stamped(SOURCE, 70).returns).toBe(3);
});

test('a copy that becomes urgent does not overtake its own messages, and the last end lets all go', async () => {
  const rig = await Rig.open();
  const { store } = rig;
  const ends = [store.expedite('alerts'), store.expedite('alerts')];
  fill(store.createCopy('q', true), 0, 50, BULK);
  const order: string[] = [];
  store.afterSync(() => order.push('before'), 'q');
  store.expedite('q');
  await rig.finish(new Promise((resolve) => store.afterSync(() => resolve(order.push('after')), 'q')));
  expect(order).toEqual(['before', 'after']);
  ends[0]();
  ends[0]();
  expect(store.isUrgent('alerts')).toBe(true);
  ends[1]();
  expect(store.isUrgent('alerts')).toBe(false);
  await rig.crashAndStart();
  expect(await rig.readable()).toEqual(range(0, 50));
});
