/** Queues without messages or clients, and the recovery of a home that has very many. */
import { expect, test } from 'vitest';
import type { SimBroker } from '../../../../bench/sim/broker.ts';
import { declare } from '../../../../bench/sim/queues.ts';
import type { SharedCatalog } from '../../../../broker/federation/catalog/index.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';

const { jobs } = QUEUES;
const named = (name: string) => ({ ...jobs, name });
const copiesOn = ({ run }: SimBroker) => run!.store.copies.size;

test('an unused queue has no copy, through two failures, and is neither stranded nor unknown', async () => {
  const s = await stage({ brokers: 3 });
  await s.declare(s.brokers[0], jobs);
  let [home] = s.brokers;
  for (let failure = 0; failure < 2; failure++) {
    const heir = s.holders(home, 'jobs')[1];
    s.faults.crash(home);
    await s.wait(15_000);
    home = heir;
    const [record, { inspector }] = [s.record(home, 'jobs')!, home.run!.federation];
    expect(record.placement.home).toBe(home.id);
    expect(inspector.strandedOn(record)).toEqual([]);
    expect(inspector.figures(record.key)).toMatchObject({ ready: 0, consumers: 0 });
    expect(copiesOn(home)).toBe(0);
  }
  await s.confirmed(home, jobs, 1);
  await s.settle();
});

test('a standby wakes a new home that lacks its messages, although no client comes', async () => {
  const s = await stage({ brokers: 3 });
  await s.confirmed(s.brokers[0], jobs, 5);
  const [home, standby] = s.holders(s.brokers[0], 'jobs');
  const heir = s.brokers.find((broker) => broker !== home && broker !== standby)!;
  const { key, placement } = s.record(heir, 'jobs')!;
  s.faults.crash(home);
  const catalog = heir.run!.federation.catalog as SharedCatalog;
  const holders = [heir.id, standby.id];
  catalog.place(s.record(heir, 'jobs'), { epoch: placement.epoch + 9, home: heir.id, revision: 0, holders });
  await s.wait(500);
  expect(heir.run!.store.copies.get(key)?.held.size).toBe(5);
  await s.settle();
});

test('an unused queue expires at its new home', async () => {
  const s = await stage({ brokers: 3 });
  await s.declare(s.brokers[0], { ...jobs, arguments: { 'x-expires': 3000 } });
  s.faults.crash(s.brokers[0]);
  await s.until('it has expired', () => s.record(s.brokers[1], 'jobs') === undefined, 5000);
});

test('of many queues the busy one moves first, and one plan moves them all, a few in each turn', async () => {
  const s = await stage({ brokers: 3 });
  const [home, ...survivors] = s.brokers;
  for (let index = 0; index < 1000; index++) declare(home.run!, named(`idle${index}`));
  await s.declare(home, jobs);
  for (const survivor of survivors) s.consume(survivor, 'jobs');
  await s.confirmed(survivors[0], jobs, 1);
  await s.wait(500);
  const { federation, process } = survivors[0].run!;
  const moved: string[] = [];
  let inFirstTurn = 0;
  federation.catalog.queues.changed.on(({ item }) => {
    if (moved.push(item.definition.name) === 1) process.defer(() => (inFirstTurn = moved.length));
  });
  s.faults.crash(home);
  await s.wait(3000);
  expect(moved[0]).toBe('jobs');
  expect(inFirstTurn).toBeLessThan(300);
  expect(moved).toHaveLength(1001);
  expect(s.world.recoveries.map(({ record }) => record.move_count >= 1001)).toEqual([true]);
  expect(survivors.map(copiesOn)).toEqual([1, 1]);
});
