import { expect, test } from 'vitest';
import { World } from '../recovery/world.ts';
import { testConcurrentFailures } from './concurrent-failures.ts';

testConcurrentFailures([
  [1, 'ab'],
  [2, 'ab'],
  [2, 'abc'],
]);

test('a frozen arbitrator is passed over and recovered in its turn', async () => {
  const world = await new World('abcde').start();
  await world.populate();
  world.fail('a', 'freeze');
  world.fail('c');
  await world.recovered();
  expect(Object.fromEntries(world.recorded.map(({ failed, arbitrator }) => [failed, arbitrator]))).toEqual({
    A: 'B',
    C: 'B',
  });
});

test('an arbitrator that died with its only watcher is recovered by a proposer that needed it', async () => {
  const world = await new World('abcdefg', { proposers: 1 }).start();
  await world.populate(['a', 'd']);
  world.fail('abd');
  await world.recovered();
  expect(world.recorded.find(({ failed }) => failed === 'A')).toMatchObject({
    winner: 'E',
    mechanism: 'proposer',
  });
});

test('a proposer that wins and dies is followed by the other', async () => {
  const world = await new World('abcde').start();
  await world.populate(['b']);
  for (const id of 'cd') {
    world.at(id).entities.rehome = () => {
      for (const each of 'cd') delete world.at(each).entities.rehome;
      world.fail(id);
    };
  }
  world.fail('b');
  await world.recovered(500);
  expect(world.live).toHaveLength(3);
});

test('the scopes follow as brokers fail one after another', async () => {
  const world = await new World('abcdef', { proposers: 1 }).start();
  await world.populate();
  for (const id of 'cdbae') {
    world.fail(id);
    await world.recovered(100);
    await world.run(200);
  }
  expect(world.at('f').entities.load('f')).toBe(12);
});

test('a watcher that restarted is given the will again', async () => {
  const world = await new World('abc', { proposers: 1 }).start();
  await world.populate(['b']);
  world.fail('c');
  world.boot('c');
  await world.run(3000);
  world.fail('b');
  await world.recovered(100);
  expect(world.recorded).toMatchObject([{ failed: 'B', winner: 'C' }]);
});
