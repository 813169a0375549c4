import { describe, expect, test } from 'vitest';
import { World } from '../recovery/world.ts';

const subnets = { a: 'east', b: 'east', c: 'east', d: 'west', e: 'west' };

describe.each([
  ['two brokers', 'ab', () => ({}), { a: 'B', b: 'A' }],
  ['an elected landmark', 'abcd', () => ({}), { a: 'B', b: 'A', c: 'A', d: 'A' }],
  ['a named landmark', 'abcd', (id) => ({ landmark: id === 'c' }), { a: 'C', b: 'C', c: 'A', d: 'C' }],
  ['subnets', 'abcde', (id) => ({ subnet: subnets[id] }), { a: 'B', b: 'A', c: 'A', d: 'E', e: 'D' }],
])('with %s', (_name, ids, settings, deciders) => {
  const cases = ids.split('').flatMap((victim) => ['kill', 'freeze'].map((how) => [how, victim]));
  test.each(cases)('a %s of %s is recovered', async (how, victim) => {
    const world = await new World(ids, (id) => ({ mode: 'landmark', ...settings(id) })).start();
    await world.populate();
    world.fail(victim, how);
    await world.recovered({ kill: 50, freeze: 650 }[how], settings(victim).subnet);
    await world.recovered(5000);
    await world.run(1500);
    const decider = deciders[victim];
    expect(world.recorded).toMatchObject([
      { mechanism: 'landmark', winner: decider, arbitrator: decider, move_count: 2 },
    ]);
  });
});

test('the successor takes the role, and a named landmark takes it back', async () => {
  const world = await new World('abcde', (id) => ({ mode: 'landmark', landmark: id === 'c' })).start();
  await world.populate();
  for (const id of 'cd') {
    world.fail(id);
    await world.recovered();
    await world.run(200);
  }
  world.boot('c');
  await world.run(3000);
  world.fail('e');
  await world.recovered();
  await world.run(1000);
  expect(world.recorded.map(({ failed, winner }) => [failed, winner].join(' by '))).toEqual([
    'C by A',
    'D by A',
    'E by C',
  ]);
});

test('only the landmark starts pings: one pair a second, in both directions', async () => {
  const world = await new World('abcd', (id) => ({ mode: 'landmark', landmark: id === 'b' })).start();
  const pings = [];
  for (const { id, topology } of world.live) {
    const probe = topology.probe.bind(topology);
    topology.probe = (target, via) => {
      pings.push(`${id}: ${via ?? id}${target}`);
      return probe(target, via);
    };
  }
  await world.run(6000);
  const everyPair = 'abcd'.split('').flatMap((from) =>
    'abcd'
      .replace(from, '')
      .split('')
      .map((to) => `b: ${from}${to}`),
  );
  expect(pings.sort((a, b) => a.localeCompare(b))).toEqual(everyPair);
});

test.each('abcde'.split(''))('in a federation of both modes, %s is recovered in its own', async (victim) => {
  const modeOf = (id) => ('bde'.includes(id) ? 'landmark' : 'proposer');
  const world = await new World('abcde', (id) => ({ mode: modeOf(id) })).start();
  await world.populate();
  world.fail(victim);
  await world.recovered(50);
  await world.run(1500);
  expect(world.recorded).toMatchObject([{ mechanism: modeOf(victim) }]);
});
