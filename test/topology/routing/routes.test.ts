import { describe, expect, test } from 'vitest';
import { federation, World } from '../harness.ts';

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

describe('beyond the degree limit', () => {
  test('a broker whose neighbours all die links anew', async () => {
    const world = await federation(20, 1);
    for (const id of world.brokers.n007.topology.neighbours()) world.brokers[id].process.kill();
    await world.run(3000);
    expect(world.whole()).toBe(true);
    expect(world.brokers.n007.topology.neighbours()).toHaveLength(6);
  });
});
