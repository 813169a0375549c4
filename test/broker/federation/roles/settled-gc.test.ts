/** What a broker remembers of things that are gone must not grow with the faults that it has seen. */
import { expect, test } from 'vitest';
import type { SimBroker } from '../../../../bench/sim/broker.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';

type Stage = Awaited<ReturnType<typeof stage>>;

const holdings = ({ run }: SimBroker) => run!.federation.inspector.holdings();
const most = (brokers: SimBroker[], figure: 'settledRanges' | 'tombstones') =>
  Math.max(...brokers.map((broker) => holdings(broker)[figure]));

async function restart(s: Stage, broker: SimBroker) {
  s.faults.crash(broker)();
  await s.until('it is back', () => broker.run !== undefined && s.record(broker, 'jobs') !== undefined);
}

/** Each start of the broker is another source of ids. */
async function publishFromStarts(s: Stage, origin: SimBroker, starts: number) {
  const messages = [];
  for (let start = 0; start < starts; start++) {
    messages.push(...(await s.confirmed(origin, QUEUES.jobs, 2)));
    await restart(s, origin);
  }
  return messages;
}

test('tombstones go although all members are never there at two moments 30 s apart', async () => {
  const s = await stage({ brokers: 2 });
  const [a, b] = s.brokers;
  await s.declare(a, QUEUES.churn);
  await s.finish(s.proxy(a, 'churn').delete({ ifUnused: false, ifEmpty: false }));
  for (let cut = 0; cut < 4; cut++) {
    const heal = s.faults.split([b]);
    await s.wait(33_000);
    heal();
    await s.wait(12_000);
  }
  expect(most(s.brokers, 'tombstones')).toBe(0);
});

test("the settled ids of a publisher's earlier starts are forgotten, and its backlog is kept", async () => {
  const s = await stage({ brokers: 3 });
  const [home] = s.brokers;
  await s.declare(home, QUEUES.jobs);
  const holders = s.holders(home, 'jobs');
  const origin = s.brokers.find((broker) => !holders.includes(broker))!;
  await publishFromStarts(s, origin, 6);
  for (let taken = 0; taken < 9; taken++) {
    const { delivery } = (await s.finish(s.proxy(home, 'jobs').get()))!;
    s.audit.deliver(delivery).acked = true;
    delivery.ack();
  }
  await s.wait(1000);
  expect(holders.map((holder) => holdings(holder).settledRanges)).toEqual([5, 5]);
  await s.until('they are forgotten', () => most(holders, 'settledRanges') <= 1, 150_000);
  await s.wait(1000);
  await restart(s, home);
  await s.merged();
  expect(most(s.brokers, 'settledRanges')).toBeLessThanOrEqual(1);
  expect(await s.finish(s.proxy(origin, 'jobs').status())).toMatchObject({ ready: 3 });
});

test('settled ids are not forgotten while a member that is down still holds their messages', async () => {
  const s = await stage({ brokers: 3 });
  const [home] = s.brokers;
  await s.declare(home, QUEUES.jobs);
  const [, standby] = s.holders(home, 'jobs');
  const origin = s.brokers.find((broker) => broker !== home && broker !== standby)!;
  const messages = await publishFromStarts(s, origin, 5);
  const revive = s.faults.crash(standby);
  s.consume(home, 'jobs');
  await s.wait(100_000);
  expect(holdings(home).settledRanges).toBe(5);
  revive();
  await s.until('they are forgotten', () => holdings(home).settledRanges === 0, 150_000);
  await s.merged();
  expect(messages.map((tracked) => tracked.deliveries)).toEqual(messages.map(() => 1));
});

test('the gaps that lost transient messages leave among the settled ids are forgotten', async () => {
  const s = await stage({ brokers: 3 });
  const [origin, other] = s.brokers;
  await s.declare(other, QUEUES.jobs);
  const proxy = s.proxy(origin, 'jobs');
  for (let loss = 0; loss < 6; loss++) {
    other.run!.federation.inspector.takeOver(s.record(other, 'jobs')!);
    await s.merged();
    await s.confirmed(origin, QUEUES.jobs, 1);
    await s.confirmed(origin, QUEUES.jobs, 1, false);
    const { delivery } = (await s.finish(proxy.get()))!;
    s.audit.deliver(delivery).acked = true;
    delivery.ack();
    await s.wait(500);
    await restart(s, other);
    await s.merged();
  }
  expect(most(s.brokers, 'settledRanges')).toBeGreaterThan(4);
  await s.until('they are forgotten', () => most(s.brokers, 'settledRanges') <= 1, 150_000);
});
