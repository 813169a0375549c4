import { expect, test } from 'vitest';
import { IdSet } from '../../../../broker/model/index.ts';
import { fill, messageOf, Rig, range, SOURCE, stampOf } from '../rig.ts';
import { KB, SIZES } from './sizes.ts';

test('settled space is reclaimed while idle, and all that those segments said is kept', async () => {
  const rig = await Rig.open(SIZES);
  const placement = { epoch: 3, home: 'h', revision: 1, holders: ['h'] };
  rig.store.meta.put('name', Buffer.from('value'));
  rig.store.createCopy('q', true).hold(placement);
  fill(rig.copy(), 0, 500, KB);
  rig.copy().raiseReturns(SOURCE, 0, 4);
  await rig.rest();
  expect(rig.disk.usedBytes).toBeGreaterThan(500 * 1024);
  rig.copy().settle(IdSet.of(SOURCE, 1, 400));
  rig.copy().drop(IdSet.of(SOURCE, 400, 500));
  await rig.rest();
  expect(rig.disk.usedBytes).toBeLessThan(3000);
  await rig.crashAndStart();
  expect(await rig.readable()).toEqual([0]);
  expect(rig.copy().stamped(SOURCE, 0).returns).toBe(4);
  expect(rig.copy().stamped(SOURCE, 0).ageMs).toBeGreaterThan(20_000);
  expect([rig.copy().settled, rig.copy().record]).toEqual([IdSet.of(SOURCE, 1, 400), placement]);
  expect(rig.store.meta.get('name')?.toString()).toBe('value');
});

test('a body is stored once for all its queues, also after a restart and a move', async () => {
  const rig = await Rig.open(SIZES);
  const keys = range(0, 10).map(String);
  const copies = keys.map((key) => rig.store.createCopy(key, true));
  for (const counter of range(0, 300)) {
    const message = messageOf(`<${counter}>`, { bytes: 4096 });
    for (const copy of copies) copy.add(SOURCE, counter, stampOf(counter), message);
  }
  await rig.rest();
  expect(rig.disk.counts.bytesWritten).toBeLessThan(300 * 4096 * 1.1);
  await rig.crashAndStart();
  const kept = range(0, 50).map((index) => index * 6);
  for (const key of keys)
    for (const start of kept) rig.copy(key).settle(IdSet.of(SOURCE, start + 1, start + 6));
  await rig.rest();
  expect(rig.disk.usedBytes).toBeLessThan(50 * 4096 * 1.3);
  await rig.crashAndStart();
  for (const key of keys) expect(await rig.readable(key)).toEqual(kept);
});

test('a backlog is not moved because other queues have let go of its bodies', async () => {
  const rig = await Rig.open(SIZES);
  const copies = range(0, 10).map((key) => rig.store.createCopy(String(key), true));
  for (const counter of range(0, 300)) {
    const message = messageOf(`<${counter}>`, KB);
    for (const copy of copies) copy.add(SOURCE, counter, stampOf(counter), message);
  }
  await rig.sync();
  const before = rig.disk.counts.bytesWritten;
  for (const copy of copies.slice(1)) copy.destroy();
  await rig.rest();
  expect(rig.disk.counts.bytesWritten - before).toBeLessThan(200);
});

test('changes to meta values alone are reclaimed too', async () => {
  const rig = await Rig.open(SIZES);
  for (const round of range(0, 2000)) rig.store.meta.put('members', Buffer.from(`${round}`.padEnd(200)));
  await rig.rest();
  expect(rig.disk.usedBytes).toBeLessThan(1000);
  await rig.crashAndStart();
  expect(rig.store.meta.entries('mem')).toEqual([['members', Buffer.from('1999'.padEnd(200))]]);
  expect(rig.store.meta.entries('other')).toEqual([]);
});
