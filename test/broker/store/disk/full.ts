import { expect, vi } from 'vitest';
import { fill, Rig } from '../rig.ts';

export const SIZES = { segmentBytes: 4000, cacheBytes: 4000 };

/** A backlog of 100 on a disk that has no byte free, and ten more that wait. */
export async function overfull({ persistent = true, seed = 1, churns = false } = {}) {
  const rig = await Rig.open(SIZES, seed);
  const copy = rig.store.createCopy('q', true);
  for (let counter = 0; counter < 100; counter += 2) {
    fill(copy, counter, counter + 2, { bytes: 500, persistent });
    if (churns) rig.store.meta.put('name', Buffer.from(String(counter)));
    await rig.sync();
  }
  await rig.rest();
  rig.disk.capacityBytes = rig.disk.usedBytes;
  fill(copy, 100, 110, { bytes: 500 });
  const synced = vi.fn();
  rig.store.afterSync(synced);
  await rig.rest();
  expect([rig.store.full, rig.store.congested, synced.mock.calls.length]).toEqual([true, true, 0]);
  return { rig, copy, synced };
}
