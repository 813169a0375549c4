import { describe, expect, test } from 'vitest';
import { choices, World } from '../recovery/world.ts';

const cases = (ids, proposers) =>
  choices([...ids], proposers).flatMap((victims) => ['kill', 'freeze'].map((how) => [how, victims.join('')]));

describe.each([
  [1, 'ab'],
  [2, 'ab'],
  [1, 'abcd'],
  [2, 'abc'],
  [2, 'abcde'],
  [3, 'abcd'],
  [3, 'abcdef'],
])('%d proposers among %s', (proposers, ids) => {
  test.each(cases(ids, Math.min(proposers, ids.length - 1)))(
    'recover from a %s of %s',
    async (how, victims) => {
      const world = await new World(ids, { proposers }).start();
      await world.populate();
      world.fail(victims, how);
      // A lone survivor of a silent failure may be the one cut off, and waits with what nobody needs.
      const patient = how === 'freeze' && victims.length * 2 > ids.length;
      await world.recovered(patient ? 32_000 : { kill: 50, freeze: 650 }[how]);
      await world.run(1500);
      for (const victim of victims) {
        const standby = ids[(ids.indexOf(victim) + 1) % ids.length];
        expect(victims.includes(standby) || world.homeOf(`${victim}-copied`) === standby).toBe(true);
      }
      const moves = world.recorded.reduce((sum, record) => sum + record.move_count, 0);
      expect(moves).toBe(2 * victims.length);
      expect(new Set(world.recorded.map((record) => record.mechanism))).toEqual(new Set(['proposer']));
    },
  );
});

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
