import { describe, expect, test } from 'vitest';
import { World } from '../harness.ts';

describe('routes', () => {
  test('a line gives hops, summed delays, a chain along the tree, and probes through helpers', async () => {
    const world = new World();
    world.network.quality = () => ({ delayMs: 5 });
    const { a, b, d } = await world.form('abcd', ['ab', 'bc', 'cd']);
    expect([...a.topology.distanceVector()]).toEqual(
      [0, 1, 2, 3].map((hops) => ['abcd'[hops], { hops, ms: 10 * hops }]),
    );
    expect([a, b, d].map(({ topology }) => topology.chain().join(''))).toEqual(['bcd', 'acd', 'cba']);
    const probe = (target, via) => world.scheduler.finish(a.topology.probe(target, via));
    expect(await probe('d')).toEqual({ hops: 3, ms: expect.closeTo(30) });
    expect(await probe('d', 'c')).toEqual({ hops: 1, ms: expect.closeTo(10) });
    expect(await probe('a', 'c')).toEqual({ hops: 2, ms: expect.closeTo(20) });
    expect(await a.topology.probe('a')).toEqual({ hops: 0, ms: 0 });
    expect(await a.topology.probe('nobody')).toBeUndefined();
    d.process.freeze();
    expect([await probe('d', 'c'), await probe('d')]).toEqual([undefined, undefined]);
  });

  test("the chain holds the subnet's members, down ones too, before the others", async () => {
    const world = new World();
    for (const id of 'abcde')
      world.start(id, { subnet: 'bde'.includes(id) ? 'east' : 'west', join: ['a:7400'] });
    await world.run(1000);
    expect(world.brokers.e.topology.chain().join('')).toBe('bdac');
    world.brokers.b.process.kill();
    await world.run(10);
    expect(world.brokers.e.topology.chain().join('')).toBe('dbac');
  });

  test('a route leaves a link that has become slow, but not one that is a little slower', async () => {
    const world = new World();
    const { a } = await world.form('abc');
    world.network.setLink('a', 'b', { delayMs: 4 });
    await world.run(15_000);
    expect(a.topology.distance('b').hops).toBe(1);
    world.network.setLink('a', 'b', { delayMs: 60 });
    await world.until(() => a.topology.distance('b').hops === 2, 15_000);
    expect(world.events()).toEqual([]);
  });
});

async function federation(count, subnets) {
  const world = new World();
  const subnetOf = (id) => `s${Number(id.slice(1)) % subnets}`;
  const [near, far] = [
    { delayMs: 0.5, jitterMs: 0.2 },
    { delayMs: 20, jitterMs: 2 },
  ];
  world.network.quality = (from, to) => (subnetOf(from) === subnetOf(to) ? near : far);
  for (let index = 0; index < count; index++) {
    const id = `n${String(index).padStart(3, '0')}`;
    world.start(id, { subnet: subnetOf(id), join: ['n000:7400'] });
  }
  await world.run(12_000);
  expect(world.whole()).toBe(true);
  return world;
}

async function bytesPerBroker(world) {
  const total = () => world.live().reduce((sum, { id }) => sum + world.network.traffic(id).sentBytes, 0);
  const before = total();
  await world.run(5000);
  return (total() - before) / world.live().length;
}

describe('beyond the degree limit', () => {
  const count = Number(process.env.OIGY_BROKERS ?? 100);

  test(`${count} brokers keep few links, send at most twice what 25 do, and all notice a death`, async () => {
    const [small, large] = [await federation(25, 10), await federation(count, 10)];
    expect(await bytesPerBroker(large)).toBeLessThanOrEqual(2 * (await bytesPerBroker(small)));
    expect(Math.max(...large.live().map(({ topology }) => topology.neighbours().length))).toBeLessThanOrEqual(
      8,
    );
    expect(large.events().filter((event) => !event.includes('found'))).toEqual([]);
    large.brokers.n000.process.kill();
    await large.run(500);
    expect(large.whole()).toBe(true);
  });

  test('a broker whose neighbours all die links anew', async () => {
    const world = await federation(20, 1);
    for (const id of world.brokers.n007.topology.neighbours()) world.brokers[id].process.kill();
    await world.run(3000);
    expect(world.whole()).toBe(true);
    expect(world.brokers.n007.topology.neighbours()).toHaveLength(6);
  });

  test('a link outside the plan is made on request, and kept while nothing else leads there', async () => {
    const world = await federation(20, 1);
    const { topology } = world.brokers.n003;
    expect(topology.neighbours()).not.toContain('n013');
    topology.link('n013');
    await world.until(() => topology.neighbours().includes('n013'), 20);
    for (const { id } of world.live()) if (id !== 'n013') world.network.cut('n003', id);
    await world.run(1000);
    world.clearEvents();
    await world.run(70_000);
    expect([topology.neighbours(), world.events()]).toEqual([['n013'], []]);
  });

  test('islands meet again over the one link that is possible', async () => {
    const world = await federation(20, 1);
    for (const { id } of world.live()) world.network.cut('n003', id);
    await world.run(3000);
    world.network.heal('n003', 'n013');
    await world.run(15_000);
    expect(world.whole()).toBe(true);
  });
});
