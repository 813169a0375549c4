import { describe, expect, test } from 'vitest';
import { QUEUES, stage } from '../../bench/sim/stage.ts';

const queue = QUEUES.ordered;

describe.for(['proposer', 'landmark'] as const)('in %s mode', (mode) => {
  test.for([
    ['crash', 0],
    ['freeze', 0],
    ['losePower', 0],
    ['drain', 0],
    ['crash', 1],
    ['freeze', 1],
  ] as const)('%s of holder %i under traffic, and its return, cost nothing', async ([fault, holder]) => {
    const s = await stage({ brokers: 4, mode, backstop: false });
    await s.declare(s.brokers[1], queue);
    const holders = s.holders(s.brokers[1], queue.name);
    const [publisher, reader] = s.brokers.filter((broker) => !holders.includes(broker));
    const messages = await s.confirmed(publisher, queue, 200);
    const order: number[] = [];
    const deliver = s.audit.deliver.bind(s.audit);
    s.audit.deliver = (delivery) => {
      const tracked = deliver(delivery);
      order.push(tracked.number);
      return tracked;
    };
    s.consume(reader, queue.name, 1);
    const traffic = async (ms: number) => {
      for (let left = ms; left > 0; left -= 10) {
        messages.push(...s.send(publisher, queue, 1));
        await s.wait(10);
      }
    };
    await traffic(50);
    const undo = s.faults[fault](holders[holder]);
    await traffic(1500);
    expect(s.holders(reader, queue.name)).not.toContain(holders[holder]);
    const home = s.holders(reader, queue.name)[0];
    undo();
    await traffic(1500);
    await s.until('all are acked', () => messages.every((tracked) => tracked.acked));
    expect(order).toEqual(messages.map((tracked) => tracked.number));
    expect(s.holders(reader, queue.name)[0]).toBe(home);
    await s.settle();
  });
});

test('what a consumer has not acknowledged is not given to another by the new home, and its ack still counts', async () => {
  const s = await stage({ brokers: 4 });
  const [home, , first, second] = s.brokers;
  await s.declare(home, queue);
  const [tracked] = await s.confirmed(first, queue, 1);
  const got = await s.finish(s.proxy(first, queue.name).get());
  const other = s.consume(second, queue.name);
  await s.wait(100);
  s.faults.crash(home);
  await s.wait(2000);
  expect(await s.finish(s.proxy(second, queue.name).status())).toEqual({
    ready: 0,
    unacknowledged: 1,
    consumers: 1,
  });
  tracked.acked = true;
  got!.delivery.ack();
  expect(await s.finish(s.proxy(first, queue.name).status())).toMatchObject({ ready: 0, unacknowledged: 0 });
  expect(other.received).toBe(0);
});

test('all brokers lose power at once, and every confirmed message is there when they return', async () => {
  const s = await stage({ brokers: 3 });
  const messages = await s.confirmed(s.brokers[0], queue, 100);
  s.send(s.brokers[1], queue, 20);
  await s.wait(2);
  for (const restart of s.brokers.map((broker) => s.faults.crash(broker))) restart();
  await s.settle();
  expect(messages.every((tracked) => tracked.acked)).toBe(true);
});

test('messages whose holders are all down return with one of them', async () => {
  const s = await stage({ brokers: 5, backstop: false });
  const messages = await s.confirmed(s.brokers[0], queue, 10);
  const holders = s.holders(s.brokers[0], queue.name);
  const survivor = s.brokers.find((broker) => !holders.includes(broker))!;
  const [, restartStandby] = holders.map((broker) => s.faults.crash(broker));
  const consumer = s.consume(survivor, queue.name);
  await s.confirmed(survivor, queue, 1);
  await s.until('the new message is delivered', () => consumer.received === 1);
  restartStandby();
  await s.until('the old ones are delivered', () => messages.every((tracked) => tracked.acked));
  expect(consumer.received).toBe(11);
});

test('a standby whose disk hangs is replaced', async () => {
  const s = await stage({ brokers: 3 });
  await s.declare(s.brokers[0], queue);
  const [home, standby] = s.holders(s.brokers[0], queue.name);
  s.faults.stallDisk(standby, 600_000);
  await s.confirmed(home, queue, 5);
  expect(s.holders(home, queue.name)).toHaveLength(2);
  expect(s.holders(home, queue.name)).not.toContain(standby);
});

test('a drained broker hands over transient messages too', async () => {
  const s = await stage({ brokers: 2 });
  const [leaving, staying] = s.brokers;
  await s.confirmed(leaving, QUEUES.fleeting, 500, false);
  s.faults.drain(leaving);
  await s.until('it has stopped', () => leaving.run === undefined);
  expect(await s.finish(s.proxy(staying, 'fleeting').status())).toMatchObject({ ready: 500 });
});

test('holders are spread over zones, also once a zone comes back', async () => {
  const s = await stage({ brokers: 4, zones: ['north', 'north', 'north', 'south'] });
  const south = s.brokers[3];
  await s.confirmed(s.brokers[0], queue, 5);
  expect(s.holders(s.brokers[0], queue.name)).toEqual([s.brokers[0], south]);
  const restart = s.faults.crash(south);
  await s.confirmed(s.brokers[0], queue, 5);
  restart();
  await s.until('the south holds it again', () => s.holders(s.brokers[0], queue.name).includes(south));
  await s.settle();
});

test.for([1, 2, 3])(
  'with %i proposers, as many homes may die at once, and no backstop is needed',
  async (proposers) => {
    const s = await stage({ brokers: 6, proposers, backstop: false });
    const queues = s.brokers.map(({ name }) => ({ ...QUEUES.triple, name }));
    for (const [index, each] of queues.entries()) await s.confirmed(s.brokers[index], each, 3);
    // The first is the root of the spanning tree, and so the arbitrator of the others.
    const victims = s.brokers.slice(0, proposers);
    const restarts = victims.map((victim) => s.faults.crash(victim));
    const homes = () => queues.map(({ name }) => s.holders(s.brokers[5], name)[0]);
    await s.until('every queue has a live home', () => homes().every((home) => !victims.includes(home)));
    for (const restart of restarts) restart();
    await s.settle();
    expect(Array.from(s.audit.messages.values()).every((tracked) => tracked.acked)).toBe(true);
  },
);

test.for([
  { shape: 'ring', brokers: 4 },
  { shape: 'ring', brokers: 7 },
  { shape: 'mesh', brokers: 5 },
  { shape: 'line', brokers: 4 },
] as const)('a $shape of $brokers delivers one copy of each message to each queue', async (plan) => {
  const s = await stage(plan);
  const queues = s.brokers.map(({ name }) => ({ ...QUEUES.ordered, name }));
  for (const [index, each] of queues.entries()) await s.declare(s.brokers[index], each);
  queues.forEach(({ name }, index) => s.consume(s.brokers[(index + 2) % plan.brokers], name));
  const messages = s.brokers.flatMap((broker) => queues.flatMap((each) => s.send(broker, each, 5)));
  await s.until('all are acked', () => messages.every((tracked) => tracked.acked));
  await s.wait(1000);
  expect(new Set(messages.map((tracked) => tracked.deliveries))).toEqual(new Set([1]));
});
