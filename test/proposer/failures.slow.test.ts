import { expect, test } from 'vitest';
import { World } from '../recovery/world.ts';
import { testConcurrentFailures } from './concurrent-failures.ts';

testConcurrentFailures([
  [1, 'abcd'],
  [2, 'abcde'],
  [3, 'abcd'],
  [3, 'abcdef'],
]);

test('any two failures recover however they are staggered, also beyond the degree limit', async () => {
  for (let seed = 1; seed <= 30; seed++) {
    const world = await new World(seed % 5 === 0 ? 'abcdefghijkl' : 'abcde', {}, seed).start();
    await world.populate();
    const { random } = world;
    for (const gapMs of [[1, 3, 6, 450, 560][random.below(5)] * random.float(), 0]) {
      world.fail([world.live[random.below(4)].id], random.below(2) ? 'kill' : 'freeze');
      await world.run(gapMs);
    }
    await expect(world.recovered(2000), `seed ${seed}`).resolves.toBeLessThan(2000);
  }
});
