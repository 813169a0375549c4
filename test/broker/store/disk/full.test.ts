import { expect, test, vi } from 'vitest';
import { IdSet } from '../../../../broker/model/index.ts';
import { fill, Rig, range, read, SOURCE } from '../rig.ts';
import { overfull } from './full.ts';

test('a full disk withholds syncs, and they go on when someone makes room', async () => {
  const { rig, synced } = await overfull();
  const relieved = vi.fn();
  rig.store.relieved.on(relieved);
  rig.disk.capacityBytes += 3000;
  await rig.rest();
  expect(synced).not.toHaveBeenCalled();
  rig.disk.capacityBytes = Infinity;
  await rig.scheduler.run(1000);
  expect([rig.store.full, synced.mock.calls.length, relieved.mock.calls.length]).toEqual([false, 1, 1]);
  await rig.crashAndStart();
  expect(await rig.readable()).toEqual(range(0, 110));
  expect(rig.errors).toEqual([]);
});

test.each([
  ['persistent messages', {}],
  ['spilled messages', { persistent: false }],
  ['messages between changes of the catalog', { churns: true }],
])('consuming %s makes room on a disk that takes no write', async (_, options) => {
  const { rig, copy, synced } = await overfull(options);
  for (let counter = 0; counter < 60; counter++) {
    expect(await rig.finish(read(copy, SOURCE, counter))).toBeDefined();
    copy.settle(IdSet.of(SOURCE, counter));
  }
  await rig.rest();
  expect([rig.store.full, synced.mock.calls.length]).toEqual([false, 1]);
  await rig.crashAndStart();
  expect(await rig.readable()).toEqual(range(options.persistent === false ? 100 : 60, 110));
  expect(rig.errors).toEqual([]);
});

test('loads of messages that wait for room do not hold up the others', async () => {
  const { rig, copy } = await overfull();
  fill(copy, 110, 140, { bytes: 500 });
  for (let counter = 110; counter < 130; counter++) copy.load(SOURCE, counter, () => {});
  expect(await rig.finish(read(copy, SOURCE, 50))).toBeDefined();
});

test('a store closes on a full disk, and opens on it', async () => {
  const { rig } = await overfull();
  await rig.close();
  await rig.start();
  expect(await rig.readable()).toEqual(range(0, 100));
});

test('a sync that finds no space waits for it, and the bytes that the kernel gave up are written again', async () => {
  const rig = await Rig.open();
  const [failed, done] = [vi.fn(), vi.fn()];
  rig.store.failed.on(failed);
  const copy = rig.store.createCopy('q', true);
  fill(copy, 0, 2);
  await rig.sync();
  rig.disk.failing.set('sync', 'ENOSPC');
  fill(copy, 2, 4);
  rig.store.afterSync(done);
  await rig.rest();
  expect([rig.store.full, done.mock.calls, failed.mock.calls]).toEqual([true, [], []]);
  rig.disk.failing.clear();
  await rig.rest();
  expect([rig.store.full, done.mock.calls.length]).toEqual([false, 1]);
  await rig.crashAndStart();
  expect([await rig.readable(), rig.errors]).toEqual([[0, 1, 2, 3], []]);
});
