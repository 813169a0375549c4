import { beforeAll, expect, test } from 'vitest';
import { World } from './world.ts';

/** Subnets of 25 brokers. */
async function federation(count) {
  const ids = Array.from({ length: count }, (_, index) => `b${String(index).padStart(3, '0')}`);
  const subnetOf = (id) => Math.floor(Number(id.slice(1)) / 25);
  // Each joins the first of its subnet, and that one the first of all.
  const join = (id) => [ids[ids.indexOf(id) % 25 === 0 ? 0 : 25 * subnetOf(id)]];
  const world = new World(ids, (id) => ({ subnet: `site-${subnetOf(id)}`, join: join(id) }));
  world.network.quality = (a, b) => ({ delayMs: subnetOf(a) === subnetOf(b) ? 0.5 : 10, jitterMs: 0.2 });
  // The subnets settle apart, which takes far less computing than 250 brokers joining at once.
  for (const id of ids.slice(25)) world.network.refuse(id, ids[0]);
  for (const id of ids) world.boot(id);
  await world.run(7000);
  world.network.healAll();
  await world.whole();
  await world.run(8000);
  return world;
}

/** Puts every broker into the mode, and gives the bytes a second that the busiest then sends. */
async function busiestIn(world, mode) {
  for (const broker of world.live) world.startRecovery(broker, { mode });
  await world.run(2000);
  const sent = () => world.live.map(({ id }) => world.network.traffic(id).sentBytes);
  const before = sent();
  await world.run(3000);
  return Math.max(...sent().map((total, index) => (total - before[index]) / 3));
}

// Forming a large federation takes most of the time, so the tests share one.
let small;
let large;
beforeAll(async () => {
  small = await federation(25);
  large = await federation(250);
}, 300_000);

test.each(['proposer', 'landmark'])(
  'in %s mode, the busiest of 250 brokers sends at most twice as much as that of 25',
  async (mode) => {
    expect(await busiestIn(large, mode)).toBeLessThanOrEqual(2 * (await busiestIn(small, mode)));
  },
);

// A subnet's root, which is its landmark too, and two ordinary brokers. The first root is every link's gateway.
test.each([
  ['proposer', ['b000', 'b101', 'b212']],
  ['landmark', ['b050', 'b151', 'b187']],
])('in %s mode, 250 brokers recover from failures in three subnets', async (mode, victims) => {
  for (const broker of large.live) large.startRecovery(broker, { mode });

  large.recorded = [];
  await large.populate(victims);
  large.fail(victims.slice(0, 2));
  large.fail(victims.slice(2), 'freeze');
  const subnets = victims.map((id) => large.at(id).topology.self.subnet);
  for (const subnet of subnets) await large.recovered(1500, subnet);
  await large.recovered(10_000);
  // Each subnet has the records of its own recoveries, and no others.
  const told = subnets.flatMap((subnet) =>
    large.live.findLast(({ topology }) => topology.self.subnet === subnet).recovery.records(),
  );
  expect(told.map(({ failed, mechanism }) => `${failed.toLowerCase()} ${mechanism}`).sort()).toEqual(
    victims.map((id) => `${id} ${mode}`),
  );
  expect(large.recorded).toHaveLength(3);
});
