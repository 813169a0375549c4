import { expect, test } from 'vitest';
import type { SimBroker } from '../../../../bench/sim/broker.ts';
import { declare } from '../../../../bench/sim/queues.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';

type Stage = Awaited<ReturnType<typeof stage>>;

const stored = ({ run }: SimBroker, name: string) =>
  run!.store.meta.entries('catalog/').filter(([key]) => key.includes(name));
const knowing = (s: Stage, name: string) =>
  s.brokers.filter((broker) => broker.run && s.record(broker, name)).map((broker) => broker.name);
const remove = (s: Stage, broker: SimBroker, name: string) =>
  s.finish(s.proxy(broker, name).delete({ ifUnused: false, ifEmpty: false }));

/** Forgets the absent brokers, and deletes `jobs` so long ago that no tombstone is left. */
async function deleteWithout(s: Stage, absent: SimBroker[]) {
  const present = s.brokers.filter((broker) => !absent.includes(broker));
  await s.wait(10_000);
  for (const { id } of absent) present[0].run!.topology.forget(id);
  await remove(s, present[0], 'jobs');
  const isCollected = () => present.every((broker) => stored(broker, 'jobs').length === 0);
  await s.until('the tombstone has gone', isCollected, 200_000);
}

/** Leaves the collector, which is the first broker, between a round's wave and its collection. */
async function startCollecting(s: Stage) {
  await s.declare(s.brokers[0], QUEUES.churn);
  await remove(s, s.brokers[0], 'churn');
  await s.wait(40_000);
}

test('a collector that died in the middle of a round revives nothing when it returns', async () => {
  const s = await stage({ brokers: 3 });
  await s.declare(s.brokers[1], QUEUES.jobs);
  await startCollecting(s);
  const restart = s.faults.crash(s.brokers[0]);
  await deleteWithout(s, [s.brokers[0]]);
  restart();
  await s.world.form();
  await s.merged();
  expect(knowing(s, 'jobs')).toEqual([]);
});

test('declares on two islands merge, also if the split came in the middle of a collection', async () => {
  const s = await stage({ brokers: 2 });
  await startCollecting(s);
  const heal = s.faults.split([s.brokers[0]]);
  await s.wait(40_000);
  const records = s.brokers.map((broker) => declare(broker.run!, QUEUES.jobs));
  heal();
  await s.merged();
  expect(s.brokers.map((broker, index) => s.record(broker, 'jobs') === records[index])).toEqual([true, true]);
});

test('a forgotten broker that is linked only to another forgotten one takes the catalog too', async () => {
  const s = await stage({ brokers: 3, shape: 'line' });
  const site = s.brokers.slice(1);
  await s.declare(s.brokers[0], QUEUES.jobs);
  const heal = s.faults.split(site);
  await deleteWithout(s, site);
  heal();
  await s.world.form();
  await s.merged();
  expect(knowing(s, 'jobs')).toEqual([]);
});

/** The last broker is back from being forgotten, over slow links, and has begun to take a catalog. */
async function startAdopting() {
  const s = await stage({ brokers: 3 });
  const [a, b, stale] = s.brokers;
  await s.declare(stale, QUEUES.jobs);
  let isAdopting = false;
  const log = s.world.logFor(stale.name);
  const warn = (_: object, text: string) => void (isAdopting ||= text.includes('missed deletions'));
  const restart = s.faults.crash(stale);
  await deleteWithout(s, [stale]);
  s.world.logFor = () => ({ ...log, warn });
  for (const other of [a, b]) s.world.network.setLink(other.id, stale.id, { delayMs: 40, jitterMs: 0 });
  restart();
  for (let waitedMs = 0; !isAdopting && waitedMs < 60_000; waitedMs++) await s.wait(1);
  expect(isAdopting).toBe(true);
  return s;
}

test('a deleted queue that moves while its broker takes the catalog stays deleted', async () => {
  const s = await startAdopting();
  const stale = s.brokers[2];
  const { key, placement } = s.record(stale, 'jobs')!;
  stale.run!.federation.entities.rehome([{ key, epoch: placement.epoch, to: stale.id }]);
  await s.world.form();
  await s.merged();
  expect(knowing(s, 'jobs')).toEqual([]);
});

test("a collection's wave ends, without its own broker, while that takes the catalog", async () => {
  const s = await startAdopting();
  const stale = s.brokers[2];
  const { waves } = stale.run!.federation.catalog.gossiper;
  // As when the wave has no neighbour to wait for.
  const covered = s.brokers.map(({ id }) => id);
  const reached = new Promise((resolve) =>
    waves.spread({ type: 'wave', id: 1, round: 99, covered }, resolve),
  );
  expect(await s.finish(reached)).toEqual([]);
});

test('a broker takes the catalog from another peer if the first dies meanwhile', async () => {
  // Either may be the one that it began with.
  for (const peer of [0, 1]) {
    const s = await startAdopting();
    s.faults.losePower(s.brokers[peer]);
    await s.wait(30_000);
    expect(knowing(s, 'jobs')).toEqual([]);
  }
});
