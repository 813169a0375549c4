import { expect, test } from 'vitest';
import { RetryingDisk } from '../../../../broker/store/disk/retrying-disk.ts';
import { realClock, seededRandom, silentLog } from '../../../../runtime/index.ts';
import { isCollected } from '../../../support/garbage.ts';

const nothing = async () => {};

test.each([true, false])('a write stays in memory only until a sync that will come: %s', async (isSynced) => {
  const disk = { append: async () => ({ write: nothing, sync: nothing, close: nothing }) };
  const runtime = { clock: realClock, random: seededRandom(1), log: silentLog };
  const file = await new RetryingDisk(disk, runtime, nothing).append('file', 0, isSynced);
  const written = new WeakRef(Buffer.alloc(1));
  await file.write([written.deref()!]);
  expect(await isCollected(written)).toBe(!isSynced);
  await file.sync();
  expect(await isCollected(written)).toBe(true);
});
