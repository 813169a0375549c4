/** Whether the federation knows that a queue's messages are only on brokers out of reach. */
import { expect, test } from 'vitest';
import type { SimBroker } from '../../../../bench/sim/broker.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';

const { jobs } = QUEUES;

async function withBacklog(brokers: number, count = 50) {
  const s = await stage({ brokers });
  await s.declare(s.brokers[0], jobs);
  await s.confirmed(s.brokers[0], jobs, count);
  const holders = s.holders(s.brokers[0], 'jobs');
  const others = s.brokers.filter((broker) => !holders.includes(broker));
  const strandedOn = (broker: SimBroker) =>
    broker.run!.federation.inspector.strandedOn(s.record(broker, 'jobs')!).sort();
  return { s, holders, others, strandedOn, ids: holders.map(({ id }) => id).sort() };
}

test.each([0, 1])(
  'a queue that lost both holders names them, through restarts, until holder %i is back',
  async (back) => {
    const { s, holders, others, strandedOn, ids } = await withBacklog(4);
    const restarts = holders.map((holder) => s.faults.crash(holder));
    await s.confirmed(others[0], jobs, 1);
    await s.wait(2000);
    expect(s.holders(others[0], 'jobs')).toEqual(expect.arrayContaining(others));
    expect(others.map(strandedOn)).toEqual([ids, ids]);
    for (const broker of others) s.faults.crash(broker)();
    await s.wait(10_000);
    expect(others.map(strandedOn)).toEqual([ids, ids]);

    restarts[back]();
    await s.wait(10_000);
    s.faults.crash(holders[back]);
    await s.wait(5000);
    expect(others.map(strandedOn)).toEqual([[], []]);
    expect(await s.finish(s.proxy(others[0], 'jobs').status())).toMatchObject({ ready: 51 });
  },
);

test('holders that die one after the other, with time to copy between, strand nothing', async () => {
  const { s, holders, others, strandedOn } = await withBacklog(3);
  for (const holder of holders) {
    s.faults.crash(holder);
    await s.confirmed(others[0], jobs, 1);
    await s.wait(3000);
    expect(strandedOn(others[0])).toEqual([]);
  }
});

test.each(['a recruit', 'a new home'])(
  '%s that was still copying the backlog knows that it lacks some',
  async (who) => {
    const { s, holders, others, strandedOn } = await withBacklog(3, 2500);
    const [heir] = others;
    const { key } = s.record(heir, 'jobs')!;
    if (who === 'a recruit') s.faults.crash(holders[1]);
    else heir.run!.federation.inspector.takeOver(s.record(heir, 'jobs')!);
    await s.world.scheduler.until(() => (heir.run!.store.copies.get(key)?.held.size ?? 0) > 0, 20_000);
    for (const holder of holders) if (holder.run !== undefined) s.faults.crash(holder);
    s.send(heir, jobs, 1);
    await s.wait(10_000);
    expect(s.holders(heir, 'jobs')).toEqual([heir]);
    expect(heir.run!.store.copies.get(key)!.held.size).toBeLessThan(2500);
    expect(strandedOn(heir)).toContain(holders[0].id);
  },
);
