import { expect, test } from 'vitest';
import { IdSet } from '../../../../broker/model/index.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';
import { fill, Rig, range, SOURCE } from '../rig.ts';

const KIB = 1024;
const BULK = { bytes: 64 * KIB };
/** The commit under way and the urgent record's own, each with a slice and one message. */
const MOST_BYTES_AHEAD = 2 * (256 + 65) * KIB;

test('an urgent copy is synced past a pile of other messages, which follow whole and in order', async () => {
  const rig = await Rig.open();
  const { store, disk } = rig;
  store.expedite('alerts');
  fill(store.createCopy('q', true), 0, 200, BULK);
  expect(store.congested).toBe(true);
  let isBulkSynced = false;
  store.afterSync(() => (isBulkSynced = true));
  const alerts = store.createCopy('alerts', true);
  for (let counter = 0; counter < 10; counter++) {
    const before = disk.counts.bytesWritten;
    fill(alerts, counter, counter + 1);
    await rig.finish(new Promise<void>((resolve) => store.afterSync(resolve, 'alerts')));
    expect(disk.counts.bytesWritten - before).toBeLessThan(MOST_BYTES_AHEAD);
  }
  expect(isBulkSynced).toBe(false);
  await rig.finish(new Promise((resolve) => store.relieved.on(resolve)));
  await rig.scheduler.until(() => isBulkSynced, 10_000);
  await rig.crashAndStart();
  expect(await rig.readable('alerts')).toEqual(range(0, 10));
  expect(await rig.readable()).toEqual(range(0, 200));
});

test('what happens to a message that waits for the journal outlives a restart', async () => {
  const rig = await Rig.open({ segmentBytes: 512 * KIB, cacheBytes: 1 });
  rig.store.expedite('alerts');
  const copy = rig.store.createCopy('q', true);
  fill(copy, 0, 100, BULK);
  expect(copy.peek(SOURCE, 50)?.body.toString()).toMatch(/^<50>/);
  copy.settle(IdSet.of(SOURCE, 0, 64));
  copy.drop(IdSet.of(SOURCE, 98, 100));
  copy.raiseReturns(SOURCE, 70, 3);
  // These take the slots that were freed.
  fill(copy, 100, 130);
  await rig.sync();
  expect(rig.disk.counts.bytesWritten).toBeLessThan(45 * BULK.bytes);
  await rig.crashAndStart();
  expect(await rig.readable()).toEqual([...range(64, 98), ...range(100, 130)]);
  expect(rig.copy().stamped(SOURCE, 70).returns).toBe(3);
});

test('a copy that becomes urgent does not overtake its own messages, and the last end lets all go', async () => {
  const rig = await Rig.open();
  const { store } = rig;
  const ends = [store.expedite('alerts'), store.expedite('alerts')];
  fill(store.createCopy('q', true), 0, 50, BULK);
  const order: string[] = [];
  store.afterSync(() => order.push('before'), 'q');
  store.expedite('q');
  await rig.finish(new Promise((resolve) => store.afterSync(() => resolve(order.push('after')), 'q')));
  expect(order).toEqual(['before', 'after']);
  ends[0]();
  ends[0]();
  expect(store.isUrgent('alerts')).toBe(true);
  ends[1]();
  expect(store.isUrgent('alerts')).toBe(false);
  await rig.crashAndStart();
  expect(await rig.readable()).toEqual(range(0, 50));
});

test.each([true, false])(
  'a confirm passes a flood on both holders only if it is urgent: %s',
  async (isUrgent) => {
    const s = await stage({ brokers: 2, segmentBytes: 8192 * KIB });
    const [home] = s.brokers;
    const alerts = { ...QUEUES.jobs, name: 'alerts' };
    for (const queue of [QUEUES.jobs, alerts]) await s.declare(home, queue);
    for (const { disk, run } of s.brokers) {
      if (isUrgent) run!.store.expedite(s.record(home, 'alerts')!.key);
      disk.syncMs = 50;
      disk.stall(1000);
    }
    for (let sent = 0; sent < 120; sent++) {
      const { message, name } = s.audit.publish(home.run!, QUEUES.jobs, true);
      Object.assign(message, { body: Buffer.from(name.padEnd(BULK.bytes)) });
      s.proxy(home, 'jobs').publish(message, undefined);
    }
    await s.wait(900);
    const [alert] = s.send(home, alerts, 1);
    await s.world.scheduler.until(() => alert.confirmed, 20_000);
    expect(alert.confirmed).toBe(true);
    const passed = s.brokers.map(({ disk }) => disk.counts.bytesWritten < 2 * MOST_BYTES_AHEAD);
    expect(passed).toEqual([isUrgent, isUrgent]);
  },
);
