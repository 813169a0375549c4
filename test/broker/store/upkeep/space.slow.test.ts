import { expect, test } from 'vitest';
import { IdSet } from '../../../../broker/model/index.ts';
import { fill, Rig, range, SOURCE } from '../rig.ts';
import { KB, SIZES } from './sizes.ts';

test.each([
  { name: 'none', every: Infinity, batch: 1 },
  { name: 'one in 100', every: 100, batch: 20 },
  { name: 'one in 4', every: 4, batch: 20 },
])('steady flow writes under twice its payload and pins little, with $name left unsettled', async (flow) => {
  const rig = await Rig.open(SIZES);
  const copy = rig.store.createCopy('q', true);
  const count = 4000;
  const stays = (counter) => (counter + 1) % flow.every === 0;
  let peakBytes = 0;
  for (let start = 0; start < count; start += flow.batch) {
    fill(copy, start, start + flow.batch, KB);
    await rig.sync();
    for (const counter of range(start, start + flow.batch))
      if (!stays(counter)) copy.settle(IdSet.of(SOURCE, counter));
    await rig.scheduler.run(flow.batch * 10);
    peakBytes = Math.max(peakBytes, rig.disk.usedBytes - copy.bytes * 3);
  }
  await rig.rest();
  expect(rig.disk.counts.bytesWritten).toBeLessThan(2 * count * 1024);
  expect(peakBytes).toBeLessThan(8 * SIZES.segmentBytes);
  await rig.crashAndStart();
  expect(await rig.readable()).toEqual(range(0, count).filter(stays));
});

test('a backlog larger than the slabs that are kept can be drained and built again', async () => {
  const rig = await Rig.open({ segmentBytes: 256 * 1024, cacheBytes: 256 * 1024 });
  const copy = rig.store.createCopy('q', true);
  fill(copy, 0, 20_000);
  await rig.sync();
  copy.settle(IdSet.of(SOURCE, 1, 19_999));
  fill(copy, 20_000, 40_000, { persistent: false });
  await rig.rest();
  copy.settle(IdSet.of(SOURCE, 20_000, 39_999));
  await rig.rest();
  expect(await rig.readable()).toEqual([0, 19_999, 39_999]);
  expect(rig.disk.usedBytes).toBeLessThan(5000);
});
