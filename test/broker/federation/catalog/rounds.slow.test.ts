import { expect, test } from 'vitest';
import { seededRandom } from '../../../../runtime/index.ts';
import { addBinding, addQueue, bindingsAt, catalogOf, sites } from './sites.ts';

type Sites = Awaited<ReturnType<typeof sites>>;

const HOUR_MS = 3_600_000;
const tombstones = (s: Sites) => s.brokers.flatMap((each) => (each.run ? catalogOf(each).tombstones : []));

async function withBindings(brokers: number, count: number) {
  const s = await sites({ brokers, subnets: brokers });
  addQueue(s.brokers[0], 'jobs');
  const bindings = Array.from({ length: count }, (_, index) => addBinding(s.brokers[0], 'jobs', `k${index}`));
  await s.until('all have them', () => s.brokers.every((each) => bindingsAt(each) === count), 600_000);
  return {
    s,
    unbind: (at: number, from = 0, to = count) =>
      bindings.slice(from, to).forEach((each) => catalogOf(s.brokers[at]).unbind(each)),
  };
}

test('a collection costs a thin link the same few bytes however many tombstones it takes', async () => {
  const { s, unbind } = await withBindings(2, 501);
  unbind(1, 0, 1);
  await s.wait(4.2 * HOUR_MS);
  expect(tombstones(s)).toEqual([0, 0]);
  unbind(1, 1);
  await s.wait(60_000);
  expect(tombstones(s)).toEqual([500, 500]);
  const bytes = await s.catalogBytes(() => s.wait(3.2 * HOUR_MS));
  expect(tombstones(s)).toEqual([0, 0]);
  expect(bytes).toBeLessThan(500);
  expect(await s.catalogBytes(() => s.wait(2 * HOUR_MS))).toBe(0);
});

test('a broker that visits two sites in turn carries their changes, and lets them collect', async () => {
  const { s, unbind } = await withBindings(3, 10_000);
  const [west, east, boat] = s.brokers;
  let leave = s.faults.split([east]);
  s.world.network.cut(west.id, east.id);
  unbind(0);
  addQueue(east, 'from-east');
  for (let trip = 0; trip < 16 && (trip < 2 || tombstones(s).some(Boolean)); trip++) {
    leave();
    leave = s.faults.split([trip % 2 === 0 ? east : west]);
    s.world.network.cut(west.id, east.id);
    if (trip % 3 === 2) s.faults.crash(boat)();
    await s.wait(15 * 60_000);
    expect(west.run!.topology.reachable(east.id)).toBe(false);
  }
  expect(tombstones(s)).toEqual([0, 0, 0]);
  expect(s.brokers.map(bindingsAt)).toEqual([0, 0, 0]);
  expect(s.record(west, 'from-east')).toBeDefined();
});

test('tombstones wait for a site that is cut off; once it is forgotten they go, and its return revives nothing', async () => {
  const { s, unbind } = await withBindings(3, 20);
  const [a, , gone] = s.brokers;
  const restart = s.faults.crash(gone);
  unbind(1, 0, 10);
  await s.wait(5 * HOUR_MS);
  expect(tombstones(s)).toEqual([10, 10]);
  a.run!.topology.forget(gone.id);
  await s.wait(4 * HOUR_MS);
  expect(tombstones(s)).toEqual([0, 0]);
  restart();
  await s.wait(300_000);
  expect(s.brokers.map(bindingsAt)).toEqual([10, 10, 10]);
});

test.for([1, 2])(
  'seed %i: with a mobile broker that comes and goes, collections lose and revive nothing',
  async (seed) => {
    const s = await sites({ brokers: 3, subnets: 3, each: (index) => ({ mobile: index === 2 }) });
    const [west, east, boat] = s.brokers;
    const random = seededRandom(seed);
    addQueue(west, 'jobs');
    await s.wait(60_000);
    const bound = new Map<string, ReturnType<typeof addBinding>>();
    let collections = 0;
    for (let step = 0; step < 24; step++) {
      const ends = [s.faults.travel(boat, [west, east, undefined][random.below(3)])];
      if (random.below(3) === 0) ends.push(s.faults.cut([west, east]));
      for (let change = 0; change < 4; change++) {
        // Each key is changed at one broker only, so its last change there decides.
        const at = random.below(3);
        const [broker, key] = [s.brokers[at], `${at}.${random.below(4)}`];
        const binding = bound.get(key);
        if (binding === undefined) bound.set(key, addBinding(broker, 'jobs', key));
        else {
          catalogOf(broker).unbind(binding);
          bound.delete(key);
        }
        await s.timed(() => catalogOf(broker).flush());
      }
      const before = catalogOf(west).collections.round;
      await s.wait(random.below(HOUR_MS));
      if (catalogOf(west).collections.round > before) collections++;
      for (const end of ends) end();
      if (random.below(4) === 0) s.faults.losePower(s.brokers[random.below(3)])();
      await s.wait(5000);
    }
    expect(collections).toBeGreaterThan(0);
    await s.wait(5 * HOUR_MS);
    for (const broker of s.brokers) {
      const keys = Array.from(catalogOf(broker).bindings(), ({ routingKey }) => routingKey);
      expect(keys.sort()).toEqual([...bound.keys()].sort());
    }
    expect(tombstones(s)).toEqual([0, 0, 0]);
  },
);
