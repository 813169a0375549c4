import { expect, test } from 'vitest';
import { Service } from '../../../topology/index.ts';
import { profileOf, World } from '../harness.ts';

const named = (world, id, name, options = {}) =>
  world.start(id, { ...options, profile: profileOf(name, [`${id}:7400`]) });

/** The names of all members in id order, on which every live broker must agree. */
async function namesIn(world) {
  await world.until(() => world.whole(), 20_000);
  await world.run(3000);
  const [names, ...others] = world.live().map(({ topology }) => topology.members().map(({ name }) => name));
  for (const other of others) expect(other).toEqual(names);
  return names;
}

test.each([
  ['a', 'b', ['pump', 'pump-b']],
  ['b', 'a', ['pump-a', 'pump']],
])(
  '%s keeps its name when %s joins under it, and the newcomer says why it has another',
  async (first, second, names) => {
    const world = new World();
    const old = named(world, first, 'pump');
    await world.run(5000);
    const newcomer = named(world, second, 'pump', { join: [`${first}:7400`] });
    expect(await namesIn(world)).toEqual(names);
    expect([old.complaints, newcomer.complaints]).toEqual([[], [expect.stringContaining('--name')]]);
  },
);

test.each([1, 2, 3, 4, 5])(
  'of brokers that start at once under one name, exactly one keeps it (seed %i)',
  async (seed) => {
    const world = new World(seed);
    for (const id of 'abcde') named(world, id, 'box', { join: ['c:7400'] });
    const names = await namesIn(world);
    expect(names).toContain('box');
    expect(new Set(names).size).toBe(5);
  },
);

test('islands that each have a broker of one name merge, though those two have no link', async () => {
  const world = new World();
  for (const [one, other] of ['ac', 'ad', 'bc', 'bd']) world.network.cut(one, other);
  named(world, 'a', 'pump');
  named(world, 'b', 'gate', { join: ['a:7400', 'c:7400'] });
  await world.run(5000);
  named(world, 'c', 'tank');
  named(world, 'd', 'pump', { join: ['c:7400'] });
  await world.run(5000);
  world.network.heal('b', 'c');
  expect(await namesIn(world)).toEqual(['pump', 'gate', 'tank', 'pump-d']);
});

test('names stay with their brokers through a power cut, until the holder is forgotten', async () => {
  const world = new World();
  named(world, 'a', 'pump');
  await world.run(5000);
  named(world, 'b', 'pump', { join: ['a:7400'] });
  await namesIn(world);
  for (const { process } of world.live()) process.kill();
  named(world, 'b', 'pump');
  await world.run(5000);
  named(world, 'a', 'pump');
  expect(await namesIn(world)).toEqual(['pump', 'pump-b']);

  world.brokers.a.process.kill();
  await world.run(3000);
  world.brokers.b.topology.forget('a');
  await world.run(3000);
  world.brokers.b.process.kill();
  expect(named(world, 'b', 'pump').topology.self.name).toBe('pump');
});

test('a box that is rebuilt has its old name while its former self is down', async () => {
  const world = new World();
  const { b } = await world.form('ab');
  b.process.kill();
  named(world, 'c', 'b', { join: ['a:7400'] });
  expect(await namesIn(world)).toEqual(['a', 'b', 'b']);
});

test('a broker gives way to a namesake that is too old to settle names', async () => {
  const world = new World();
  named(world, 'a', 'pump');
  await world.run(5000);
  const { topology } = named(world, 'b', 'pump', { join: ['a:7400'] });
  topology.names.review = () => {};
  topology.sessions.acceptors.delete(Service.names);
  expect(await namesIn(world)).toEqual(['pump-a', 'pump']);
});
