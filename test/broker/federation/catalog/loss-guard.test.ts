/** A broker that has lost part of its store starts before the healthy ones, and is used while it is alone. */
import { describe, expect, test } from 'vitest';
import type { SimBroker } from '../../../../bench/sim/broker.ts';
import { declare, type QueueKind } from '../../../../bench/sim/queues.ts';
import { silentLog } from '../../../../runtime/index.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';

const { jobs, churn } = QUEUES;
const FIRST = 'journal-0000000001';
const MINUTE = 60_000;

/** What each kind of damage removes. */
const LOSSES: Record<string, (name: string) => boolean> = {
  'its first segment': (name) => name === FIRST,
  'its first segment and the mirror': (name) => [FIRST, 'values'].includes(name),
  'all but its later segments': (name) => name === FIRST || !name.startsWith('journal'),
};

/** Three brokers with a backlog in the second generation of a queue. All are down, and one holder is damaged. */
async function damaged(index: number, loses: (name: string) => boolean) {
  const s = await stage({ brokers: 3, segmentBytes: 16_384 });
  const [first] = s.brokers;
  await s.declare(first, jobs);
  await s.finish(s.proxy(first, 'jobs').delete({ ifEmpty: false, ifUnused: false }));
  await s.wait(100);
  await s.declare(first, jobs);
  const messages = await s.confirmed(first, jobs, 200);
  await s.wait(3000);
  const { key, definition } = s.record(first, 'jobs')!;
  const victim = s.holders(first, 'jobs')[index];
  const restarts = new Map(s.brokers.map((broker) => [broker, s.faults.crash(broker)]));
  const lost = Array.from(victim.disk.files().keys()).filter(loses);
  expect(lost).toContain(FIRST);
  for (const name of lost) victim.disk.tamper(name, undefined);
  s.faults.history.disksLost++;
  s.world.logFor = () => silentLog;
  restarts.get(victim)!();
  await s.wait(20_000);
  async function expectWhole(more: number) {
    for (const [broker, restart] of restarts) if (broker !== victim) restart();
    await s.world.form();
    await s.merged();
    expect(s.record(first, 'jobs')).toMatchObject({ key, definition });
    expect(await s.finish(s.proxy(first, 'jobs').status())).toMatchObject({ ready: messages.length + more });
  }
  const lostAndFound = (broker: SimBroker) => s.record(broker, 'oigy.lost-found');
  return { s, victim, expectWhole, lostAndFound };
}

describe.each([
  ['home', 0],
  ['standby', 1],
])('a %s', (_, index) => {
  test.each(Object.keys(LOSSES))('that lost %s takes nothing from the queue', async (loss) => {
    const { s, victim, expectWhole, lostAndFound } = await damaged(index, LOSSES[loss]);
    const careless: QueueKind = { ...jobs, arguments: { 'x-expires': 1000 } };
    declare(victim.run!, careless);
    await s.confirmed(victim, jobs, 5);
    // Long enough to expire the queue, and to collect a tombstone and so raise the floor of generations.
    victim.run!.federation.discard(declare(victim.run!, churn));
    await s.wait(2 * MINUTE);
    await expectWhole(5);
    await s.wait(5000);
    expect(lostAndFound(victim)).toBeUndefined();
    expect(victim.run!.store.meta.get('loss')).toBeUndefined();
  });
});

test('a broker that lost one segment knows its queues, the other members, and who has what it lacks', async () => {
  const { s, victim } = await damaged(0, LOSSES['its first segment']);
  expect(victim.run!.federation.inspector.strandedOn(s.record(victim, 'jobs')!)).toHaveLength(1);
  expect(victim.run!.topology.members()).toHaveLength(3);
});

test('a broker that stays alone salvages in the end, and even that takes nothing from the queue', async () => {
  const { s, victim, expectWhole, lostAndFound } = await damaged(0, LOSSES['all but its later segments']);
  expect(lostAndFound(victim)).toBeUndefined();
  await s.wait(11 * MINUTE);
  expect((await s.finish(s.proxy(victim, 'oigy.lost-found').status())).ready).toBeGreaterThan(100);
  await expectWhole(0);
});
