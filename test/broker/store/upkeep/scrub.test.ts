/** Damage to files that nothing reads. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openRealDisk } from '../../../../broker/store/index.ts';
import { temporaryDirectory } from '../../../support/directory.ts';
import { fill, Rig, range } from '../rig.ts';

const PASS_MS = 6 * 60_000;

/** A backlog over several segments, with none of it in memory unless the cache is large. */
async function resting(cacheBytes = 2000) {
  const rig = await Rig.open({ segmentBytes: 400_000, cacheBytes });
  rig.store.meta.put('name', Buffer.from('value'));
  fill(rig.store.createCopy('q', true), 0, 1000, { bytes: 1000 });
  await rig.rest();
  return rig;
}

function rot(rig: Rig, name: string, at: (bytes: Buffer) => number) {
  const bytes = Buffer.from(rig.disk.files().get(name)!);
  bytes[at(bytes)] ^= 1;
  rig.disk.tamper(name, bytes);
}

test('a sound store is read whole, and nothing is written or reported', async () => {
  const rig = await resting();
  const { read, write } = rig.disk.counts;
  await rig.scheduler.run(PASS_MS);
  expect(rig.disk.counts.read).toBeGreaterThan(read + 5);
  expect([rig.disk.counts.write, rig.errors]).toEqual([write, []]);
});

test.each([0, 350])(
  'rot in resting message %i is found and announced, so that it can be fetched again',
  async (counter) => {
    const rig = await resting();
    const damaged = vi.fn();
    rig.store.damaged.on(damaged);
    rot(rig, 'journal-0000000001', (bytes) => bytes.indexOf(`<${counter}>`));
    await rig.scheduler.run(PASS_MS);
    expect(damaged.mock.calls).toEqual([['q']]);
    expect(rig.names('journal')).toContain('journal-0000000001.damaged');
    const kept = await rig.readable();
    expect([kept.includes(counter), kept.length > 980]).toEqual([false, true]);
  },
);

test('a rotten message that is still in memory is written again', async () => {
  const rig = await resting(16_000_000);
  rot(rig, 'journal-0000000001', (bytes) => bytes.indexOf('<100>'));
  await rig.scheduler.run(PASS_MS);
  await rig.crashAndStart();
  expect(await rig.readable()).toEqual(range(0, 1000));
});

test.each(['checkpoint-a', 'checkpoint-b', 'values'])('a rotten %s is written again', async (file) => {
  const rig = await resting();
  rot(rig, file, (bytes) => bytes.length - 1);
  await rig.scheduler.run(PASS_MS);
  await rig.crashAndStart();
  expect(rig.errors).toMatchObject([{ file }]);
});

test('an uncached read of a real file gives its bytes, at any offset and length', async () => {
  const directory = temporaryDirectory();
  const bytes = Buffer.from(range(0, 200_000).map((index) => index % 251));
  writeFileSync(join(directory, 'file'), bytes);
  const disk = await openRealDisk(directory);
  onTestFinished(() => disk.close());
  for (const [offset, length] of [
    [0, 20],
    [4097, 150_000],
    [199_000, 5000],
    [300_000, 10],
  ]) {
    const read = await disk.read('file', offset, Buffer.alloc(length), 'uncached');
    expect(read.equals(bytes.subarray(offset, offset + length))).toBe(true);
  }
});
