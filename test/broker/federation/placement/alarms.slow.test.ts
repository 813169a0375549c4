/** Brokers that are short of disk or memory, in the simulator. An alarm must end, and must stay with its broker. */
import { describe, expect, test } from 'vitest';
import type { SimBroker } from '../../../../bench/sim/broker.ts';
import type { QueueKind } from '../../../../bench/sim/queues.ts';
import { EXCLUSIVE, QUEUES, stage } from '../../../bench/sim/stage.ts';

type Stage = Awaited<ReturnType<typeof stage>>;
const MB = 1e6;
const LARGE = 50_000;
const SEGMENTS = { segmentBytes: 1 << 20 };
const { jobs, backlog, quorum } = QUEUES;
const DEAD_LETTERS = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'backlog' };
const rejected: QueueKind = { ...jobs, name: 'rejected', dies: true, arguments: DEAD_LETTERS };

const isAlarmed = (broker: SimBroker) => broker.run!.alarm.isOn;
const heldBytes = (broker: SimBroker) => broker.run!.store.heldBytes;

const SICKNESSES = {
  'is low on disk': (s: Stage, broker: SimBroker) => s.faults.fillDisk(broker, broker.minFreeDiskBytes / 2),
  'has no disk left at all': (s: Stage, broker: SimBroker) => s.faults.fillDisk(broker, 0),
  'is low on memory': (s: Stage, broker: SimBroker) => s.faults.useUpMemory(broker),
  'has a disk that hangs': (s: Stage, broker: SimBroker) => s.faults.stallDisk(broker, 60_000),
};

/** Publishes until this broker's own alarm stops its clients. */
async function fill(s: Stage, broker: SimBroker, queue: QueueKind) {
  const messages = [];
  while (!isAlarmed(broker)) {
    messages.push(...s.send(broker, queue, 5, true, LARGE));
    await s.wait(100);
  }
  return messages;
}

async function rejectAll(s: Stage, broker: SimBroker, name: string) {
  const sink = { credit: () => Infinity, deliver: (delivery) => delivery.reject(), cancelled() {} };
  (await s.finish(s.proxy(broker, name).consume(sink, { exclusive: false, priority: 0 }))).wake();
}

describe.each(Object.entries(SICKNESSES))('a broker that %s', (_, sicken) => {
  test.each([
    ['home', 0, jobs],
    ['standby', 1, jobs],
    ['only holder', 0, { ...jobs, copies: 1, arguments: { 'x-copies': 1 } }],
    ['home of a quorum queue', 0, quorum],
  ])('stops no confirms as the %s', async (_role, index, queue) => {
    const s = await stage({ brokers: 3, ...SEGMENTS });
    await s.confirmed(s.brokers[0], queue, 20, true, LARGE);
    const sick = s.holders(s.brokers[0], queue.name)[index];
    const healthy = s.brokers.filter((broker) => broker !== sick);
    const cure = sicken(s, sick);
    for (const broker of [...healthy, ...healthy, ...healthy]) {
      await s.confirmed(broker, queue, 20, true, LARGE);
      await s.wait(1000);
    }
    const holders = s.holders(healthy[0], queue.name);
    expect(holders).toHaveLength(Math.min(2, queue.copies));
    expect(holders).not.toContain(sick);
    for (let count = 0; count < 6; count++) {
      await s.declare(healthy[0], { ...jobs, name: `new ${count}` });
      expect(s.holders(healthy[0], `new ${count}`)).toEqual(healthy);
    }
    cure();
    await s.wait(60_000);
    await s.settle();
  });
});

test('a memory alarm of a moment moves nothing', async () => {
  const s = await stage({ brokers: 3 });
  await s.confirmed(s.brokers[0], jobs, 1);
  const { placement } = s.record(s.brokers[0], 'jobs')!;
  const cures = s.holders(s.brokers[0], 'jobs').map((holder) => s.faults.useUpMemory(holder));
  await s.confirmed(s.brokers[2], jobs, 1);
  await s.wait(1000);
  for (const cure of cures) cure();
  await s.wait(5000);
  expect(s.record(s.brokers[0], 'jobs')!.placement).toBe(placement);
});

test('consumers free the disk of a standby that nobody could replace, and it holds the queue again', async () => {
  const s = await stage({
    brokers: 2,
    ...SEGMENTS,
    each: (index) => ({ diskRoomBytes: [50 * MB, 5 * MB][index] }),
  });
  const [large, small] = s.brokers;
  while (!isAlarmed(small)) await s.confirmed(large, jobs, 5, true, LARGE);
  const filledBytes = heldBytes(small);
  await s.confirmed(large, jobs, 100, true, LARGE);
  expect(heldBytes(small)).toBe(filledBytes);
  s.consume(large, 'jobs');
  await s.until('the alarm is over', () => !isAlarmed(small));
  await s.settle();
});

test('a backlog that cannot move stops growing, and a queue that its consumer keeps empty goes on', async () => {
  const s = await stage({ brokers: 2, ...SEGMENTS });
  const [sick, healthy] = s.brokers;
  const [idle, busy] = ['idle', 'busy'].map((name) => ({ ...EXCLUSIVE, name }));
  for (const queue of [idle, busy]) await s.declare(sick, queue);
  s.consume(sick, 'busy');
  const cure = SICKNESSES['is low on disk'](s, sick);
  const held = s.send(healthy, idle, 20, true, LARGE);
  for (let round = 0; round < 10; round++) await s.confirmed(healthy, busy, 20, true, LARGE);
  expect(held.at(-1)!.confirmed).toBe(false);
  cure();
  await s.until('the rest are confirmed', () => held.every(({ confirmed }) => confirmed));
});

describe.each([
  ['one broker', 1, rejected],
  ['two brokers', 2, rejected],
  [
    'a quorum queue on two brokers',
    2,
    { ...quorum, dies: true, arguments: { ...quorum.arguments, ...DEAD_LETTERS } },
  ],
] as const)('with every disk low, on %s', (_, brokers, queue) => {
  async function filled() {
    const s = await stage({ brokers, ...SEGMENTS, diskRoomBytes: 12 * MB });
    await s.declare(s.brokers.at(-1)!, queue.minCopies > 1 ? { ...quorum, name: 'backlog' } : backlog);
    await s.declare(s.brokers[0], queue);
    const messages = await fill(s, s.brokers[0], queue);
    for (const broker of s.brokers) SICKNESSES['is low on disk'](s, broker);
    await s.wait(1000);
    await rejectAll(s, s.brokers[0], queue.name);
    return { s, messages };
  }

  test('dead letters reach their queue, and consuming them ends the alarm', async () => {
    const { s, messages } = await filled();
    await s.wait(10_000);
    expect((await s.finish(s.proxy(s.brokers[0], 'backlog').status())).ready).toBe(messages.length);
    s.consume(s.brokers[0], 'backlog');
    await s.until('all are acknowledged', () => messages.every(({ acked }) => acked));
    await s.until('the disks are empty', () => s.brokers.every(({ disk }) => disk.usedBytes < MB));
  });
});

describe('on a disk that takes no byte more', () => {
  async function stuck() {
    const s = await stage({ brokers: 1, ...SEGMENTS });
    const [broker] = s.brokers;
    const messages = await s.confirmed(broker, rejected, 400, true, LARGE);
    s.faults.fillDisk(broker, 0);
    await rejectAll(s, broker, 'rejected');
    await s.wait(10_000);
    expect(broker.run!.store.full).toBe(true);
    return { s, broker, messages };
  }

  test('a consumer gets all dead letters, which frees it', async () => {
    const { s, broker, messages } = await stuck();
    s.consume(broker, 'backlog');
    await s.until('all are acknowledged', () => messages.every(({ acked }) => acked));
    await s.until('there is room', () => !broker.run!.store.full && broker.disk.usedBytes < MB);
  });

  test('a purge takes the dead letters that wait, which frees it', async () => {
    const { s, broker } = await stuck();
    s.audit.clear(rejected);
    await s.finish(s.proxy(broker, 'rejected').purge());
    await s.until('there is room', () => !broker.run!.store.full && broker.disk.usedBytes < 10 * MB);
  });
});

describe('repair', () => {
  /** Two large brokers hold the queues, and the third has 6 MB to spare. */
  async function withBacklogs(queues: number, brokers = 3) {
    const each = (index: number) => ({ diskRoomBytes: index === 2 ? 6 * MB : 100 * MB });
    const s = await stage({ brokers, ...SEGMENTS, each });
    const kinds = Array.from({ length: queues }, (_, index) => ({ ...jobs, name: `jobs ${index}` }));
    const restarts = s.brokers.slice(2).map((broker) => s.faults.crash(broker));
    await s.wait(2000);
    for (const kind of kinds) await s.confirmed(s.brokers[0], kind, 200 / queues, true, LARGE);
    for (const restart of restarts) restart();
    await s.world.form();
    await s.wait(6000);
    return { s, kinds };
  }

  test.each([
    [1, 0],
    [1, 1],
    [10, 0],
    [10, 1],
  ])('of %i backlogs leaves room on a small disk while holder %i is away', async (queues, away) => {
    const { s, kinds } = await withBacklogs(queues);
    const small = s.brokers[2];
    const restart = s.faults.crash(s.brokers[away]);
    await s.wait(20_000);
    // The audit requires two disks for these.
    for (const kind of kinds) await s.confirmed(small, kind, 2);
    expect(heldBytes(small)).toBeLessThan(queues === 1 ? 2 * MB : 5.5 * MB);
    restart();
    await s.merged();
    expect(s.faults.history.wasAlarmed(small, 0)).toBe(false);
    await s.settle();
  });

  test('prefers a broker that has room for the backlog', async () => {
    const { s, kinds } = await withBacklogs(1, 4);
    s.faults.crash(s.brokers[1]);
    await s.wait(10_000);
    expect(s.holders(s.brokers[0], kinds[0].name)).toEqual([s.brokers[0], s.brokers[3]]);
    expect(s.brokers.slice(2).map(heldBytes)).toEqual([0, heldBytes(s.brokers[0])]);
  });

  test('a home that has no room for a backlog fetches it only as fast as consumers take it', async () => {
    const { s, kinds } = await withBacklogs(1);
    const [kind] = kinds;
    const small = s.brokers[2];
    await s.confirmed(s.brokers[1], kind, 100, true, LARGE);
    for (const broker of s.brokers.slice(0, 2)) SICKNESSES['is low on disk'](s, broker);
    await s.confirmed(small, kind, 5);
    await s.wait(20_000);
    expect(s.holders(small, kind.name)).toEqual([small]);
    expect(heldBytes(small)).toBeLessThan(3 * MB);
    expect((await s.finish(s.proxy(small, kind.name).status())).ready).toBe(305);
    s.consume(small, kind.name, 1);
    await s.until('all are delivered', () =>
      Array.from(s.audit.messages.values()).every(({ acked }) => acked),
    );
    await s.until('the old holders are empty', () => s.brokers.every((broker) => heldBytes(broker) === 0));
  });
});
