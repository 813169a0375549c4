import { expect, test } from 'vitest';
import { QUEUES, stage } from '../../bench/sim/stage.ts';

test.for([0, 1, 2])(
  'with broker %i cut off, both sides confirm and deliver, and merge on meeting',
  async (index) => {
    const s = await stage({ brokers: 3 });
    await s.confirmed(s.brokers[0], QUEUES.backlog, 50);
    await s.declare(s.brokers[0], QUEUES.jobs);
    const sides = [s.brokers[index], s.brokers[(index + 1) % 3]];
    const consumers = sides.map((broker) => s.consume(broker, 'jobs'));
    await s.wait(100);
    const heal = s.faults.split([sides[0]]);
    for (const broker of sides) {
      await s.confirmed(broker, QUEUES.backlog, 50);
      await s.confirmed(broker, QUEUES.jobs, 10);
    }
    await s.wait(10_000);
    expect(consumers.map((consumer) => consumer.received)).toEqual([10, 10]);
    heal();
    await s.merged(2000);
    expect(await s.finish(s.proxy(sides[0], 'backlog').status())).toMatchObject({ ready: 150 });
    await s.settle();
  },
);

test('when two homes meet, the one with most of the messages keeps the queue', async () => {
  const s = await stage({ brokers: 3 });
  const [home] = s.brokers;
  await s.confirmed(home, QUEUES.backlog, 1000);
  const outsider = s.brokers.find((broker) => !s.holders(home, 'backlog').includes(broker))!;
  const heal = s.faults.split([outsider]);
  await s.confirmed(outsider, QUEUES.backlog, 3);
  expect(s.holders(outsider, 'backlog')).toEqual([outsider]);
  heal();
  await s.merged();
  expect(s.holders(outsider, 'backlog')[0]).toBe(home);
  await s.settle();
});

test('a thin link that is up only now and then carries a backlog over, bit by bit', async () => {
  const s = await stage({ brokers: 2 });
  const [ship, shore] = s.brokers;
  await s.declare(shore, QUEUES.jobs);
  const consumer = s.consume(shore, 'jobs');
  let heal = s.faults.split([ship]);
  const messages = await s.confirmed(ship, QUEUES.jobs, 2000);
  const progress: number[] = [];
  while (!messages.every((tracked) => tracked.acked) && progress.length < 40) {
    heal();
    s.world.network.setLink(ship.id, shore.id, { delayMs: 20, bytesPerSecond: 8000 });
    await s.wait(3000);
    heal = s.faults.split([ship]);
    await s.wait(5000);
    progress.push(consumer.received);
  }
  expect(progress.length).toBeGreaterThan(2);
  expect(messages.every((tracked) => tracked.acked)).toBe(true);
  heal();
  await s.settle();
});

test('a quorum queue on a minority neither confirms nor delivers, and goes on when the split heals', async () => {
  const s = await stage({ brokers: 3 });
  const [alone, other] = s.brokers;
  await s.declare(alone, QUEUES.quorum);
  const consumer = s.consume(alone, 'quorum');
  await s.wait(100);
  const heal = s.faults.split([alone]);
  await s.wait(2000);
  const [tracked] = s.send(alone, QUEUES.quorum, 1);
  await s.confirmed(other, QUEUES.quorum, 1);
  await s.wait(5000);
  expect([tracked.confirmed, consumer.received]).toEqual([false, 0]);
  heal();
  await s.until('both are delivered', () => tracked.confirmed && consumer.received === 2);
});

test('with the pause policy a minority confirms but holds deliveries back', async () => {
  const queue = { ...QUEUES.jobs, arguments: { 'x-partition-policy': 'pause' } };
  const s = await stage({ brokers: 3 });
  const [alone] = s.brokers;
  await s.declare(alone, queue);
  const consumer = s.consume(alone, 'jobs');
  const heal = s.faults.split([alone]);
  await s.wait(2000);
  await s.confirmed(alone, queue, 5);
  await s.wait(2000);
  expect(consumer.received).toBe(0);
  heal();
  await s.until('they are delivered', () => consumer.received === 5);
});

test('on a lone broker a quorum queue confirms, and x-min-copies: 2 does not', async () => {
  const s = await stage({ brokers: 1 });
  await s.confirmed(s.brokers[0], { ...QUEUES.quorum, minCopies: 1 }, 1);
  const [tracked] = s.send(
    s.brokers[0],
    { ...QUEUES.jobs, minCopies: 2, arguments: { 'x-min-copies': 2 } },
    1,
  );
  await s.wait(5000);
  expect(tracked.confirmed).toBe(false);
});

test.for([
  { redeclared: false, lands: 'oigy.lost-found' },
  { redeclared: true, lands: 'backlog' },
])(
  'what an island confirmed to a queue that was deleted elsewhere lands in $lands',
  async ({ redeclared, lands }) => {
    const s = await stage({ brokers: 3 });
    const [home] = s.brokers;
    await s.confirmed(home, QUEUES.backlog, 7);
    const island = s.holders(home, 'backlog')[1];
    const heal = s.faults.split([island]);
    await s.wait(2000);
    await s.confirmed(island, QUEUES.backlog, 3);
    s.audit.clear(QUEUES.backlog);
    expect(await s.finish(s.proxy(home, 'backlog').delete({ ifUnused: false, ifEmpty: false }))).toBe(7);
    if (redeclared) await s.declare(home, QUEUES.backlog);
    heal();
    await s.merged();
    expect(await s.finish(s.proxy(home, lands).status())).toMatchObject({ ready: 3 });
  },
);

test.each([
  ['expires', { 'x-message-ttl': 5000 }],
  ['drops from the head', { 'x-max-length': 100 }],
])('a side that may not deliver never %s what the other side has acknowledged', async (_, limit) => {
  const s = await stage({ brokers: 3 });
  const deadLetters = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'backlog' };
  const queue = {
    ...QUEUES.quorum,
    arguments: { ...QUEUES.quorum.arguments, ...deadLetters, ...limit },
  } as const;
  const [home, other] = s.brokers;
  for (const each of [QUEUES.backlog, queue]) await s.declare(home, each);
  const messages = await s.confirmed(home, queue, 100);
  const heal = s.faults.split([home]);
  s.consume(other, 'quorum');
  await s.until('the majority has acknowledged all', () => messages.every(({ acked }) => acked));
  await s.wait(10_000);
  const late = s.send(home, queue, 20);
  await s.wait(1000);
  heal();
  await s.settle();
  expect(late.every(({ acked }) => acked)).toBe(true);
  expect(messages.map(({ deliveries }) => deliveries)).toEqual(messages.map(() => 1));
});
