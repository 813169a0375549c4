import { beforeAll, expect, test } from 'vitest';
import { addressOf, declare, QUEUES, World } from '../../../bench/sim/index.ts';
import { plugins } from '../../bench/sim/features.ts';
import { MINUTE_MS, SATELLITE } from '../sites.ts';

const FIELDS = 50;
const DAILY_BYTES = 1_500_000;
const fields = Array.from({ length: FIELDS }, (_, index) => `s${index + 1}`);

// Whole brokers, two to a site. Each field has a queue, and is behind NAT.
const world = new World(1, {
  brokers: 2 * (FIELDS + 1),
  subnets: FIELDS + 1,
  betweenSites: SATELLITE,
  plugins,
  each: (index) => ({ join: ['b0', `b${index - (index % 2)}`].map(addressOf) }),
});
const brokersAt = (site) => world.brokers.filter((broker) => broker.site === site);
const bytesOf = (site) => ['s0', ...fields].reduce((sum, other) => sum + world.bytesBetween(site, other), 0);
const farLinks = () => world.runs.flatMap(({ topology }) => topology.farLinks()).length / 2;

/** What the busiest of the sites would send and receive in a day like the time that `pass` takes. */
async function dailyBytes(sites, pass) {
  const [startMs, before] = [world.nowMs, sites.map(bytesOf)];
  await pass();
  const most = Math.max(...sites.map((site, index) => bytesOf(site) - before[index]));
  return (most * 24 * 60 * MINUTE_MS) / (world.nowMs - startMs);
}

beforeAll(async () => {
  for (const site of fields) {
    const ids = brokersAt(site).map(({ id }) => id);
    for (const id of ids) world.network.dialOutOnly(id, ids);
  }
  await world.form();
  for (const name of fields) declare(brokersAt(name)[0].run, { ...QUEUES.jobs, name });
  await world.scheduler.run(3 * MINUTE_MS);
}, 600_000);

test('fifty sites have one link each, which costs at most 1.5 MB a day', async () => {
  expect(farLinks()).toBe(FIELDS);
  expect(await dailyBytes(fields, () => world.scheduler.run(5 * MINUTE_MS))).toBeLessThan(DAILY_BYTES);
}, 600_000);

test('a site that stays away costs the others no more', async () => {
  const [away, ...rest] = fields;
  for (const broker of brokersAt(away)) {
    world.network.isolate(broker.id);
    broker.kill();
  }
  await world.scheduler.run(2 * MINUTE_MS);
  expect(await dailyBytes(rest, () => world.scheduler.run(5 * MINUTE_MS))).toBeLessThan(DAILY_BYTES);
}, 600_000);
