/** Bad disks under whole brokers, in the simulator. */
import { describe, expect, test } from 'vitest';
import type { SimBroker } from '../../../bench/sim/broker.ts';
import type { QueueKind } from '../../../bench/sim/queues.ts';
import { silentLog } from '../../../runtime/index.ts';
import { QUEUES, stage } from '../../bench/sim/stage.ts';

const SMALL = { segmentBytes: 16_384, cacheBytes: 16_384 };
const { jobs } = QUEUES;
const TWO_COPIES = { ...jobs, minCopies: 2, arguments: { 'x-min-copies': 2 } };
type Stage = Awaited<ReturnType<typeof stage>>;

function copyOf(s: Stage, broker: SimBroker) {
  return broker.run!.store.copies.get(s.record(broker, 'jobs')!.key)!;
}

/** Two holders with a backlog on disk. What they log as errors is collected, and doesn't end the run. */
async function withBacklog(count = 200, queue: QueueKind = jobs) {
  const s = await stage({ brokers: 2, ...SMALL });
  const errors: string[] = [];
  s.world.logFor = () => ({ ...silentLog, error: (_, text) => errors.push(text) });
  for (const broker of s.brokers) s.faults.crash(broker)();
  await s.world.form();
  await s.declare(s.brokers[0], queue);
  const messages = await s.confirmed(s.brokers[0], queue, count);
  await s.wait(3000);
  return { s, errors, messages, holders: s.holders(s.brokers[0], 'jobs') };
}

function damage(s: Stage, { disk }: SimBroker, text: string, how: 'flip' | 'remove') {
  const [name, found] = Array.from(disk.files()).find(([, bytes]) => bytes.includes(text))!;
  const bytes = Buffer.from(found);
  bytes[bytes.indexOf(text)] ^= 1;
  disk.tamper(name, how === 'flip' ? bytes : undefined);
  // The audit allows a copy to be dropped only for a disk that has failed.
  s.faults.history.disksLost++;
  s.faults.history.change();
  return name;
}

describe.each([
  ['home', 0],
  ['standby', 1],
])('at the %s', (_, index) => {
  test.each(['flip', 'remove'] as const)(
    'damage (%s) that a start finds is repaired from the other',
    async (how) => {
      const { s, errors, messages, holders } = await withBacklog();
      const restart = s.faults.crash(holders[index]);
      const name = damage(s, holders[index], messages[100].name, how);
      restart();
      await s.world.form();
      await s.merged();
      await s.wait(3000);
      expect(errors).toEqual([expect.stringMatching(how === 'flip' ? /damaged/ : /missing/)]);
      expect(holders[index].disk.files().has(`${name}.damaged`)).toBe(how === 'flip');
      s.faults.crash(holders[1 - index]);
      s.consume(holders[index], 'jobs');
      await s.until('all are delivered from the repaired copy', () => messages.every(({ acked }) => acked));
    },
  );

  test.each(['flip', 'remove'] as const)('damage (%s) that a read finds is repaired at once', async (how) => {
    const { s, errors, messages, holders } = await withBacklog();
    const { placement } = s.record(holders[0], 'jobs')!;
    const copy = copyOf(s, holders[index]);
    damage(s, holders[index], messages[100].name, how);
    await s.finish(new Promise<void>((done) => copy.load(copy.held.soleSource, 100, done)));
    expect(copy.held.size).toBeLessThan(200);
    await s.wait(3000);
    expect(errors).toContain('damaged messages were dropped from this disk');
    expect(holders.map((holder) => copyOf(s, holder).held.size)).toEqual([200, 200]);
    expect(holders[index].disk.hasSynced(Buffer.from(messages[100].name))).toBe(true);
    expect(s.record(holders[0], 'jobs')!.placement).toBe(placement);
  });

  test('a full disk withholds the confirms that need it, and consumers drain it and so clear it', async () => {
    const { s, errors, messages, holders } = await withBacklog(200, TWO_COPIES);
    const { disk, run } = holders[index];
    disk.capacityBytes = disk.usedBytes;
    // The first finds the disk full.
    s.send(holders[0], jobs, 1);
    await s.until('the disk is found full', () => run!.store.full);
    const late = s.send(holders[1], jobs, 20);
    await s.wait(30_000);
    expect(late.some(({ confirmed }) => confirmed)).toBe(false);
    s.consume(holders[1], 'jobs');
    await s.until('all are delivered', () => [...messages, ...late].every(({ acked }) => acked));
    await s.until('the confirms come', () => late.every(({ confirmed }) => confirmed));
    await s.confirmed(holders[0], jobs, 20);
    expect([run!.store.full, errors]).toEqual([false, []]);
    disk.capacityBytes = Infinity;
    await s.settle();
  });
});

test('a consumer gets the message that its home finds damaged', async () => {
  const { s, messages, holders } = await withBacklog();
  damage(s, holders[0], messages[100].name, 'flip');
  s.consume(holders[0], 'jobs');
  await s.until('all are delivered', () => messages.every(({ acked }) => acked));
  expect(Math.max(...messages.map(({ deliveries }) => deliveries))).toBe(1);
});

test('a home whose checkpoints are both lost takes nothing from the healthy copy', async () => {
  const { s, messages, holders } = await withBacklog();
  const restart = s.faults.crash(holders[0]);
  const { disk } = holders[0];
  for (const name of ['checkpoint-a', 'checkpoint-b', 'journal-0000000001']) disk.tamper(name, undefined);
  restart();
  await s.world.form();
  await s.merged();
  expect(holders.map((holder) => copyOf(s, holder).held.size)).toEqual([200, 200]);
  s.consume(holders[0], 'jobs');
  await s.until('all are delivered', () => messages.every(({ acked }) => acked));
});

test.each([1, 3])(
  'when all %i brokers lose power at any moment, each confirmed message is kept',
  async (brokers) => {
    let confirmed = 0;
    for (let seed = 1; seed <= 12; seed++) {
      const s = await stage({ brokers, segmentBytes: 4096, cacheBytes: 4096 }, seed);
      await s.declare(s.brokers[0], jobs);
      s.consume(s.brokers[0], 'jobs', 1);
      for (let round = 0; round < seed * 2; round++) {
        s.send(s.world.pick(s.brokers), jobs, 5);
        await s.wait(s.world.between(0, round === seed * 2 - 1 ? 6 : 100));
      }
      const restarts = s.brokers.map((broker) => s.faults.crash(broker));
      for (const { disk } of s.brokers) disk.cutPower();
      confirmed += Array.from(s.audit.messages.values()).filter((tracked) => tracked.confirmed).length;
      for (const restart of restarts) restart();
      await s.settle();
    }
    expect(confirmed).toBeGreaterThan(500);
  },
);

test('syncs that stall for 500 ms change no placement and cause no duplicate', async () => {
  const s = await stage({ brokers: 3 });
  await s.declare(s.brokers[0], jobs);
  const { placement } = s.record(s.brokers[0], 'jobs')!;
  const recoveries: unknown[] = [];
  for (const { run } of s.brokers) run!.recovery.recorded.on((record) => recoveries.push(record));
  s.consume(s.brokers[2], 'jobs');
  for (let round = 0; round < 60; round++) {
    for (const { disk } of s.brokers) if (s.world.chance(0.7)) disk.stall(500);
    s.send(s.world.pick(s.brokers), jobs, 5);
    await s.wait(s.world.between(100, 600));
  }
  const messages = Array.from(s.audit.messages.values());
  await s.until('all are through', () => messages.every(({ confirmed, acked }) => confirmed && acked));
  expect(messages.every(({ deliveries }) => deliveries === 1)).toBe(true);
  expect([recoveries, s.record(s.brokers[0], 'jobs')!.placement]).toEqual([[], placement]);
});

test('each holder writes under twice the payload, and an old unacked message pins no segment', async () => {
  const s = await stage({ brokers: 2, segmentBytes: 256 * 1024 });
  const [home] = s.brokers;
  await s.declare(home, jobs);
  await s.confirmed(home, jobs, 1);
  const proxy = s.proxy(home, 'jobs');
  expect(await s.finish(proxy.get())).toBeDefined();
  s.consume(home, 'jobs');
  for (let sent = 0; sent < 3000; sent++) {
    s.send(home, jobs, 1, true, 1024);
    if (sent % 2 === 0) await s.wait(10);
  }
  await s.wait(3000);
  for (const holder of s.brokers) {
    expect(holder.disk.counts.bytesWritten).toBeLessThan(2 * 3000 * 1024);
    expect(holder.disk.usedBytes).toBeLessThan(256 * 1024);
    expect(copyOf(s, holder).held.size).toBe(1);
  }
});

test('a broker that loses power just after meeting others still knows them', async () => {
  const s = await stage({ brokers: 6 });
  const newcomer = s.brokers[5];
  s.faults.wipe(newcomer)();
  await s.world.scheduler.until(() => (newcomer.run?.topology.members().length ?? 0) > 5, 20_000);
  const met = newcomer.run!.topology.members().length;
  await s.wait(20);
  s.faults.split([newcomer]);
  newcomer.kill();
  newcomer.disk.cutPower();
  newcomer.start();
  await s.wait(1000);
  expect(newcomer.run!.topology.members().length).toBeGreaterThanOrEqual(Math.max(met, 6));
});
