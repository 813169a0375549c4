import { describe, expect, test, vi } from 'vitest';
import { IdSet, Message, MessageFormat, NO_TTL } from '../../../broker/model/index.ts';
import { fill, messageOf, Rig, range, read, SOURCE, stampOf } from './rig.ts';

describe('syncing', () => {
  test('calls back in order, after the sync, with one sync for the whole turn', async () => {
    const rig = await Rig.open();
    const copy = rig.store.createCopy('q', true);
    const before = rig.disk.counts.sync;
    const confirmed: [number, boolean][] = [];
    for (const counter of range(0, 50)) {
      fill(copy, counter, counter + 1);
      rig.store.afterSync(() => confirmed.push([counter, rig.disk.hasSynced(Buffer.from(`<${counter}>`))]));
    }
    expect(confirmed).toEqual([]);
    await rig.rest();
    expect(confirmed).toEqual(range(0, 50).map((counter) => [counter, true]));
    expect(rig.disk.counts.sync - before).toBe(1);
  });

  test('with nothing unsynced, calls back later and without I/O', async () => {
    const rig = await Rig.open();
    const before = { ...rig.disk.counts };
    const done = vi.fn();
    rig.store.afterSync(done);
    expect(done).not.toHaveBeenCalled();
    await rig.rest();
    await rig.close();
    expect(done).toHaveBeenCalledOnce();
    expect(rig.disk.counts).toEqual(before);
  });

  test('syncs within a second what nobody waits for', async () => {
    const rig = await Rig.open();
    fill(rig.store.createCopy('q', true), 0, 3);
    await rig.scheduler.run(1000);
    await rig.crashAndStart();
    expect(await rig.readable()).toEqual([0, 1, 2]);
  });

  test('a message that is settled in the turn of its add stays settled', async () => {
    const rig = await Rig.open();
    fill(rig.store.createCopy('q', true), 0, 3);
    rig.copy().settle(IdSet.of(SOURCE, 0, 2));
    await rig.sync();
    await rig.crashAndStart();
    fill(rig.copy(), 0, 3);
    expect(await rig.readable()).toEqual([2]);
  });

  test('is congested while the disk stalls, and relieved after', async () => {
    const rig = await Rig.open({ congestionBytes: 10_000, segmentBytes: 3000 });
    const relieved = vi.fn();
    rig.store.relieved.on(relieved);
    rig.disk.stall(2000);
    fill(rig.store.createCopy('q', true), 0, 8, { bytes: 1000 });
    expect(rig.store.congested).toBe(false);
    fill(rig.copy(), 8, 12, { bytes: 1000 });
    await rig.scheduler.run(1900);
    expect([rig.store.congested, relieved.mock.calls.length]).toEqual([true, 0]);
    await rig.rest();
    expect([rig.store.congested, relieved.mock.calls.length]).toEqual([false, 1]);
  });

  test('a failed sync is never retried into a success, even by the next run', async () => {
    const rig = await Rig.open();
    const [failed, done] = [vi.fn(), vi.fn()];
    rig.store.failed.on(failed);
    fill(rig.store.createCopy('q', true), 0, 2);
    await rig.sync();
    rig.disk.failing.set('sync', 'EIO');
    fill(rig.copy(), 2, 4);
    rig.store.afterSync(done);
    await rig.scheduler.run(100);
    rig.disk.failing.clear();
    rig.store.afterSync(done);
    await rig.rest();
    await rig.close();
    expect(done).not.toHaveBeenCalled();
    expect(failed.mock.calls).toMatchObject([[{ code: 'EIO' }]]);
    await rig.start();
    fill(rig.copy(), 2, 4);
    await rig.sync();
    await rig.crashAndStart();
    expect(await rig.readable()).toEqual([0, 1, 2, 3]);
  });

  test('close syncs, and leaves no timer', async () => {
    const rig = await Rig.open();
    fill(rig.store.createCopy('q', true), 0, 2);
    await rig.close();
    await rig.scheduler.run(0);
    const post = vi.spyOn(rig.process, 'post');
    await rig.rest();
    expect(post).not.toHaveBeenCalled();
    await rig.crashAndStart();
    expect(await rig.readable()).toEqual([0, 1]);
  });
});

describe('a copy', () => {
  test('keeps every field of a message, also at the extremes', async () => {
    const rig = await Rig.open();
    const top = Number.MAX_SAFE_INTEGER - 1;
    const big = Buffer.alloc(600_000, 'ab');
    const messages = [
      new Message(MessageFormat.amqp10, 'é'.repeat(127), '☃', true, 255, top, big.subarray(1, 99), big),
      new Message(MessageFormat.amqp091, '', '', true, 0, NO_TTL, Buffer.alloc(0), Buffer.alloc(0)),
    ];
    const key = '☃'.repeat(20_000);
    const stamp = { epoch: top, sequence: 2 ** 50 - 1, returns: 2 ** 32 + 5, ageMs: 0 };
    const copy = rig.store.createCopy(key, true);
    messages.forEach((message, index) => copy.add(top, top - index, stamp, message));
    await rig.close();
    await rig.start();
    for (const [index, message] of messages.entries()) {
      const found = (await rig.finish(read(rig.copy(key), top, top - index))) as Message;
      expect(found.body.equals(message.body)).toBe(true);
      for (const field of [
        'format',
        'exchange',
        'routingKey',
        'persistent',
        'priority',
        'ttlMs',
        'properties',
      ])
        expect(found[field]).toEqual(message[field]);
      expect({ ...rig.copy(key).stamped(top, top - index), ageMs: 0 }).toEqual(stamp);
    }
  });

  test('reads a sequence or a count of returns above 2^50 as 2^50', async () => {
    const rig = await Rig.open();
    const top = Number.MAX_SAFE_INTEGER;
    const empty = Buffer.alloc(0);
    const message = new Message(MessageFormat.amqp091, '', '', true, 0, NO_TTL, empty, empty);
    rig.store.createCopy('q', true).add(1, 0, { epoch: 1, sequence: top, returns: top, ageMs: 0 }, message);
    await rig.close();
    await rig.start();
    expect(rig.copy('q').stamped(1, 0)).toMatchObject({ sequence: 2 ** 50, returns: 2 ** 50 });
  });

  test('counts age while the store is open, and not while it is off', async () => {
    const rig = await Rig.open();
    rig.store.createCopy('q', true).add(SOURCE, 0, stampOf(0, { ageMs: 700 }), messageOf('old'));
    await rig.scheduler.run(5000);
    expect(rig.copy().stamped(SOURCE, 0).ageMs).toBe(5700);
    await rig.close();
    await rig.scheduler.run(3_600_000);
    await rig.start();
    expect(rig.copy().stamped(SOURCE, 0).ageMs).toBeCloseTo(5700, -2);
    await rig.scheduler.run(2000);
    rig.store.meta.put('tick', Buffer.alloc(1));
    await rig.sync();
    await rig.crashAndStart();
    expect(rig.copy().stamped(SOURCE, 0).ageMs).toBeCloseTo(7700, -2);
  });

  test('refuses numbers that it could not write, and is unchanged', async () => {
    const rig = await Rig.open();
    const copy = rig.store.createCopy('q', true);
    for (const more of [{ ageMs: 0.5 }, { epoch: -1 }, { returns: Number.NaN }])
      expect(() => copy.add(SOURCE, 0, stampOf(0, more), messageOf('x'))).toThrow(/whole numbers/);
    expect(() => copy.hold({ epoch: 1, home: 'h', revision: -1, holders: [] })).toThrow(RangeError);
    expect(() => rig.store.createCopy('q', false)).toThrow(/already has/);
    fill(copy, 0, 1);
    await rig.close();
    await rig.start();
    expect([await rig.readable(), rig.copy().record, rig.errors]).toEqual([[0], undefined, []]);
  });

  test('reads a backlog ahead, in few reads', async () => {
    const rig = await Rig.open();
    fill(rig.store.createCopy('q', true), 0, 10_000, { bytes: 100 });
    await rig.close();
    await rig.start();
    const before = rig.disk.counts.read;
    expect(await rig.readable()).toEqual(range(0, 10_000));
    expect(rig.disk.counts.read - before).toBeLessThan(20);
  });

  test('tries a read again when descriptors run out, and drops nothing', async () => {
    const rig = await Rig.open();
    fill(rig.store.createCopy('q', true), 0, 3);
    await rig.close();
    await rig.start();
    rig.disk.failing.set('read', 'EMFILE');
    rig.scheduler.after(2500, () => rig.disk.failing.clear());
    expect(await rig.readable()).toEqual([0, 1, 2]);
    expect(rig.warnings).toHaveLength(3);
  });
});

describe('transient messages', () => {
  test('touch no disk while they flow, even past a few that stay', async () => {
    const rig = await Rig.open({ cacheBytes: 100_000 });
    const copies = [rig.store.createCopy('q', true), rig.store.createCopy('temporary', false)];
    await rig.sync();
    const before = { ...rig.disk.counts };
    for (let start = 0; start < 5000; start += 10) {
      for (const copy of copies) {
        fill(copy, start, start + 10, { bytes: 100, persistent: !copy.durable });
        copy.settle(IdSet.of(SOURCE, start % 250 === 0 ? start + 1 : start, start + 10));
      }
      await rig.sync();
    }
    await rig.rest();
    expect(await rig.readable('temporary')).toEqual(range(0, 20).map((index) => index * 250));
    expect(rig.disk.counts).toEqual(before);
  });

  test('spill unsynced when they pile up, and the spill goes when they do', async () => {
    const rig = await Rig.open({ cacheBytes: 50_000, segmentBytes: 20_000 });
    const { sync } = rig.disk.counts;
    fill(rig.store.createCopy('q', false), 0, 2000, { bytes: 100 });
    const inMemory = range(0, 2000).filter((counter) => rig.copy().peek(SOURCE, counter));
    expect(inMemory.length).toBeLessThan(50_000 / 400);
    expect(await rig.readable()).toEqual(range(0, 2000));
    await rig.rest();
    expect(rig.names('spill').length).toBeGreaterThan(5);
    rig.copy().settle(IdSet.of(SOURCE, 1, 2000));
    await rig.rest();
    expect(await rig.readable()).toEqual([0]);
    expect(rig.disk.usedBytes).toBeLessThan(1000);
    rig.copy().destroy();
    await rig.rest();
    expect([rig.names('spill'), rig.disk.counts.sync]).toEqual([[], sync]);
  });

  test('stay in memory for longer if they are large, within four times the cache', async () => {
    const rig = await Rig.open({ cacheBytes: 1_000_000 });
    const copy = rig.store.createCopy('q', false);
    const inMemory = () => range(0, 200).filter((counter) => copy.peek(SOURCE, counter)).length;
    fill(copy, 0, 40, { bytes: 40_000 });
    expect(inMemory()).toBe(40);
    fill(copy, 40, 200, { bytes: 40_000 });
    expect(inMemory()).toBeLessThan(4_000_000 / 40_000);
  });

  test('stay in memory while they leave quickly, within a bound, and spill again once they stop leaving', async () => {
    const rig = await Rig.open({ cacheBytes: 100_000, flowingBytes: 2_000_000 });
    const copy = rig.store.createCopy('q', false);
    const inMemory = (from, to) => range(from, to).filter((counter) => copy.peek(SOURCE, counter)).length;
    for (let start = 0; start < 5000; start += 100) {
      fill(copy, start, start + 100, { bytes: 100 });
      copy.settle(IdSet.of(SOURCE, 0, Math.max(0, start - 900)));
      await rig.scheduler.run(20);
    }
    expect([inMemory(4000, 5000), rig.store.hasBusyBacklog]).toEqual([1000, false]);
    fill(copy, 5000, 15_000, { bytes: 100 });
    expect(inMemory(4000, 15_000)).toBeLessThan(2_100_000 / 400);
    expect(rig.store.hasBusyBacklog).toBe(true);
    copy.settle(IdSet.of(SOURCE, 0, 15_000));
    await rig.scheduler.run(10_000);
    fill(copy, 15_000, 16_000, { bytes: 100 });
    expect(inMemory(15_000, 16_000)).toBeLessThan(100_000 / 400);
  });

  test('do not come back from the spill after a restart', async () => {
    const rig = await Rig.open({ cacheBytes: 5000 });
    fill(rig.store.createCopy('q', true), 0, 200, { persistent: false });
    await rig.rest();
    const [[name, bytes]] = Array.from(rig.disk.files()).filter(([each]) => each.startsWith('spill'));
    rig.cutPower();
    rig.disk.tamper(name, bytes);
    await rig.start();
    expect([rig.copy().held.size, rig.names('spill')]).toEqual([0, []]);
  });

  test('leave no gaps in the settled ranges on disk', async () => {
    const rig = await Rig.open();
    const copy = rig.store.createCopy('q', true);
    for (const counter of range(0, 100)) {
      fill(copy, counter, counter + 1, { persistent: counter % 3 === 0 });
      copy.settle(IdSet.of(SOURCE, counter));
    }
    await rig.sync();
    await rig.crashAndStart();
    expect(rig.copy().settled.sources).toEqual(IdSet.of(SOURCE, 0, 100).sources);
  });

  test('let go of the large buffers that they are views of', async () => {
    const rig = await Rig.open({ cacheBytes: 1_000_000 });
    const copy = rig.store.createCopy('q', false);
    for (const counter of range(0, 300)) {
      const chunk = Buffer.alloc(65_536, `<${counter}>`);
      const [properties, body] = [chunk.subarray(0, 0), chunk.subarray(0, `<${counter}>`.length)];
      copy.add(SOURCE, counter, stampOf(counter), new Message(0, '', '', false, 0, NO_TTL, properties, body));
    }
    const buffers = new Set(range(0, 300).map((counter) => copy.peek(SOURCE, counter)?.body.buffer));
    expect(buffers.has(undefined)).toBe(false);
    expect(Array.from(buffers).reduce((sum, buffer) => sum + buffer.byteLength, 0)).toBeLessThan(1_000_000);
    expect(await rig.readable()).toEqual(range(0, 300));
  });
});
