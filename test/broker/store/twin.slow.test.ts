import { isDeepStrictEqual } from 'node:util';
import { expect, test } from 'vitest';
import { Run, testTwin } from './twin.ts';

const seeds = Array.from({ length: Number(process.env.OIGY_STORE_SEEDS ?? 48) }, (_, seed) => seed);

testTwin(seeds.slice(1));

test('a run replays exactly from its seed', async () => {
  const [first, second] = [new Run(5), new Run(5)];
  await first.play();
  await second.play();
  expect(second.rig.disk.counts).toEqual(first.rig.disk.counts);
  expect(isDeepStrictEqual(second.rig.disk.files(), first.rig.disk.files())).toBe(true);
});
