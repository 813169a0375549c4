import { describe, expect, test } from 'vitest';
import { federation } from '../harness.ts';

async function bytesPerBroker(world) {
  const total = () => world.live().reduce((sum, { id }) => sum + world.network.traffic(id).sentBytes, 0);
  const before = total();
  await world.run(5000);
  return (total() - before) / world.live().length;
}

describe('beyond the degree limit', () => {
  const count = Number(process.env.OIGY_BROKERS ?? 100);

  test(`${count} brokers keep few links, send at most twice what 25 do, and all notice a death`, async () => {
    const [small, large] = [await federation(25, 1), await federation(count, 4)];
    expect(await bytesPerBroker(large)).toBeLessThanOrEqual(2 * (await bytesPerBroker(small)));
    const nearLinks = ({ topology }) => topology.neighbours().length - topology.farLinks().length;
    expect(Math.max(...large.live().map(nearLinks))).toBeLessThanOrEqual(6);
    expect(large.live().flatMap(({ topology }) => topology.farLinks())).toHaveLength(2 * 3);
    expect(large.events().filter((event) => !event.includes('found'))).toEqual([]);
    // It is the gateway to all other subnets.
    large.brokers.n000.process.kill();
    await large.run(5000);
    expect(large.whole()).toBe(true);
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
