/** What the map is drawn from, on a simulated network. Ids are lower case, and names upper case. */
import { expect, test } from 'vitest';
import { startCharting } from '../../../../app/http/api/topology.ts';
import { World } from '../../../recovery/world.ts';

const NOTHING = { all: () => [] };

function viewFrom(world, id) {
  const { topology, recovery, process: clock } = world.at(id);
  const links = { absences: () => new Map() };
  const look = startCharting({
    topology,
    recovery,
    clock,
    links,
    catalog: { queues: NOTHING, exchanges: NOTHING },
  });
  return async () => {
    const looking = look();
    await world.run(400);
    const view = await looking;
    const each = (field) => Object.fromEntries(view.brokers.map((broker) => [broker.id, broker[field]]));
    const joined = view.links.map(({ from, to, state }) => `${from}${to} ${state}`).sort();
    return { ...view, each, joined };
  };
}

test('lists each link once, also those between others, and the watchers that really keep each will', async () => {
  const world = await new World('abcd', (id) => ({ proposers: id === 'd' ? 1 : 2 })).start();
  const { self, links, joined, each } = await viewFrom(world, 'b')();
  expect(self).toBe('b');
  expect(joined).toEqual(['ab up', 'ac up', 'ad up', 'bc up', 'bd up', 'cd up']);
  for (const link of links) expect(link.round_trip_ms).toBeGreaterThan(0);
  const keepers = (id) => world.ids.filter((other) => world.at(other).recovery.willOf(id) !== undefined);
  expect(each('watchers')).toEqual(Object.fromEntries(world.ids.map((id) => [id, keepers(id)])));
  expect(each('watchers').d).toHaveLength(1);
  expect(Object.values(each('acting_landmark'))).not.toContain(true);
});

test("names each subnet's landmark, and its successor once it has died", async () => {
  const settings = (id) => ({ mode: 'landmark', subnet: id < 'c' ? 'east' : 'west', landmark: id === 'e' });
  const world = await new World('abcde', settings).start();
  const look = viewFrom(world, 'd');
  const landmarks = (view) => view.brokers.filter((broker) => broker.acting_landmark).map(({ id }) => id);
  expect(landmarks(await look())).toEqual(['a', 'e']);

  await world.populate();
  world.fail('e');
  await world.run(10_000);
  const view = await look();
  expect(landmarks(view)).toEqual(['a', 'c']);
  // The other subnet isn't asked for its watchers.
  expect(view.each('watchers')).toMatchObject({ a: [], b: [], c: ['d'], d: ['c'] });
  expect(view.recoveries.map(({ id }) => id)).toEqual([world.recorded[0].id]);
  for (const ms of [view.recoveries[0].age_ms, view.each('lost_ms_ago').e])
    expect(ms / 1000).toBeCloseTo(10, 0);
});

test('tells an island from a broker that died alone, and forgets both when they are back', async () => {
  const world = await new World('abcde').start();
  const look = viewFrom(world, 'a');
  world.fail('c');
  await world.run(3000);
  for (const near of 'abc') for (const far of 'de') world.network.cut(near, far);
  await world.run(3000);
  const split = await look();
  expect(split.each('island')).toEqual({ a: 0, b: 0, c: 1, d: 2, e: 2 });
  expect(split.joined).toEqual(expect.arrayContaining(['ab up', 'ca down', 'cb down', 'de unknown']));

  for (const near of 'abc') for (const far of 'de') world.network.heal(near, far);
  world.boot('c');
  await world.whole();
  const whole = await look();
  expect(new Set(Object.values(whole.each('island')))).toEqual(new Set([0]));
  expect(new Set(Object.values(whole.each('lost_ms_ago')))).toEqual(new Set([null]));
});
