import { describe, expect, test } from 'vitest';
import { hard, MBIT, rig } from './rig.ts';

const THIN = () => ({ bytesPerSecond: 2 * MBIT });
const ALERT = hard(200, 20, { deadlineMs: 50, from: ['b0'] });
const pair = (line = THIN) => rig({ brokers: 2, shape: 'line' }, line);
/** Takes 46% of a thin link. */
const HALF = hard(10_000, 100, { deadlineMs: 200, from: ['b0'] });

describe('on a flooded link', () => {
  test.each([
    ['one hop', 2, THIN],
    ['two hops', 3, THIN],
    ['a thin hop behind a fast one', 3, (a) => ({ bytesPerSecond: a === 0 ? 100 * MBIT : 2 * MBIT })],
  ])('an alert is on time over %s, and the flood gets four fifths of the rest', async (_, count, line) => {
    const r = await rig({ brokers: count, shape: 'line' }, line);
    const [a, z] = [r.brokers[0], r.brokers.at(-1)];
    const photos = await r.flood(a, z, 20_000);
    await r.wait(1000);
    await r.declare(z, 'alerts');
    const alerts = await r.subscribe(z, 'alerts', ALERT);
    const before = photos.length;
    r.every(a, 20, () => r.publish(a, 'alerts', 200));
    await r.wait(5000);
    expect(alerts.late()).toEqual([]);
    expect(alerts.got.length).toBeGreaterThan(245);
    expect(((photos.length - before) * 20_000) / 5).toBeGreaterThanOrEqual(0.8 * (2 * MBIT - 10_000));
  });

  test.each([2, 3])(
    'ten subscriptions take 70 percent of a line of %i, and two that misbehave hurt no other',
    async (count) => {
      const r = await rig({ brokers: count, shape: 'line' }, THIN);
      const [a, z] = [r.brokers[0], r.brokers.at(-1)];
      await r.flood(a, z);
      const all = [];
      for (const periodMs of [20, 25, 40, 50, 80, 100, 125, 160, 200, 250]) {
        const name = `every ${periodMs}`;
        const bytes = Math.floor(17.5 * periodMs - 160 - 144 * Math.ceil((17.5 * periodMs) / 1500));
        await r.declare(a, name);
        const subscribed = await r.subscribe(
          z,
          name,
          hard(bytes, periodMs, {
            deadlineMs: Math.max(50, Math.floor((periodMs * count) / 2)),
            from: ['b0'],
          }),
        );
        all.push({ ...subscribed, name, bytes, periodMs });
      }
      const [greedy, deaf] = all.splice(3, 2);
      deaf.sink.room = 0;
      for (const each of [...all, greedy, deaf])
        r.every(a, each === greedy ? 5 : each.periodMs, () => r.publish(a, each.name, each.bytes));
      await r.wait(3000);
      expect(all.flatMap(({ late }) => late())).toEqual([]);
      expect(all.filter(({ got, periodMs }) => got.length < 3000 / periodMs - 3)).toEqual([]);
      expect(greedy.late().length).toBeGreaterThan(50);
    },
  );

  test('the same alerts without a reservation are late', async () => {
    const r = await pair();
    const [a, b] = r.brokers;
    await r.declare(b, 'alerts');
    const got = await r.consume(b, 'alerts');
    await r.flood(a, b, 20_000);
    r.every(a, 20, () => r.publish(a, 'alerts', 200), 100);
    await r.wait(5000);
    expect(got.length).toBeGreaterThan(10);
    expect(got.filter(({ latencyMs }) => latencyMs <= 50)).toEqual([]);
  });

  test('a queue that is in use moves to its own lanes, and no message is lost, repeated or reordered', async () => {
    const r = await rig({ brokers: 3 }, THIN);
    const [a, b, c] = r.brokers;
    await r.declare(b, 'alerts', 2);
    const other = await r.consume(c, 'alerts');
    await r.flood(a, b);
    await r.flood(b, c);
    let sent = 0;
    const stop = r.every(a, 20, () => (sent++, r.publish(a, 'alerts', 200)));
    await r.wait(1000);
    const soft = await r.subscribe(c, 'alerts', { ...ALERT, class: 'soft' });
    await r.wait(2000);
    stop();
    await r.wait(100);
    const times = [...other, ...soft.got].map(({ sentMs }) => sentMs);
    expect([times.length, new Set(times).size]).toEqual([sent, sent]);
    expect(other.map(({ sentMs }) => sentMs)).toEqual(
      other.map(({ sentMs }) => sentMs).toSorted((x, y) => x - y),
    );
    expect(soft.got.at(-1).latencyMs).toBeLessThan(50);
  });

  test("a door's first attach, overtaken behind a flood, doesn't end its second", async () => {
    const r = await pair();
    const [a, b] = r.brokers;
    await r.declare(b, 'alerts');
    await r.flood(a, b);
    await r.wait(500);
    r.publish(a, 'alerts', 200);
    const { got, late } = await r.subscribe(b, 'alerts', hard(100, 5, { deadlineMs: 20, from: ['b0'] }));
    await r.wait(300);
    const fromMs = r.world.nowMs;
    r.every(a, 5, () => r.publish(a, 'alerts', 100));
    await r.wait(6000);
    expect(late().filter(({ sentMs }) => sentMs >= fromMs)).toEqual([]);
    expect(got.length).toBeGreaterThan(1190);
  });

  test('soft subscriptions share what a hard one leaves in proportion, and best-effort keeps a floor', async () => {
    const r = await pair();
    const [a, b] = r.brokers;
    const photos = await r.flood(a, b, 10_000);
    const terms = {
      hard: HALF,
      one: { ...HALF, class: 'soft' },
      two: { ...HALF, class: 'soft', periodMs: 50 },
    };
    const subscribed = {};
    for (const [name, contract] of Object.entries(terms)) {
      await r.declare(b, name);
      subscribed[name] = await r.subscribe(b, name, contract);
    }
    for (const [name, { bytes, periodMs }] of Object.entries(terms))
      r.every(a, periodMs, () => r.publish(a, name, bytes));
    const before = photos.length;
    await r.wait(8000);
    expect(subscribed.hard.late()).toEqual([]);
    expect(subscribed.two.got.length / subscribed.one.got.length).toBeCloseTo(2, 0);
    expect(photos.length - before).toBeGreaterThanOrEqual(8);
    expect(photos.length - before).toBeLessThan(subscribed.one.got.length);
    const rows = await r.list(a);
    expect(rows.map(({ state }) => state)).toEqual(['admitted', 'degraded', 'degraded']);
    expect(rows[1].reason).toMatch(
      /^the link from b0 to b1 has room for 2\d% of what soft subscriptions ask$/,
    );
    expect(subscribed.one.got.at(-1).marks).toContain('degraded');
  });
});

describe('admission', () => {
  test('of racing requests from three brokers, exactly as many get through as fit', async () => {
    for (const seed of [1, 2, 3]) {
      const r = await rig(
        { brokers: 4, shape: 'line' },
        (a) => ({ bytesPerSecond: (a === 0 ? 2 : 20) * MBIT }),
        seed,
      );
      const names = Array.from({ length: 9 }, (_, index) => `q${index}`);
      for (const name of names) await r.declare(r.brokers[0], name);
      const quarter = hard(4300, 100, { deadlineMs: 500, from: ['b0'] });
      const asked = names.map((name, index) => r.request(r.brokers[1 + (index % 3)], name, quarter));
      const results = await r.finish(Promise.allSettled(asked));
      expect(results.filter(({ status }) => status === 'fulfilled')).toHaveLength(4);
      // The losers hold nothing: with one winner gone, exactly one more fits.
      await r.finish(results.find(({ status }) => status === 'fulfilled').value.subscription.cancel());
      const losers = names.filter((_, index) => results[index].status === 'rejected');
      await r.subscribe(r.brokers[3], losers[0], quarter);
      await expect(r.subscribe(r.brokers[2], losers[1], quarter)).rejects.toThrow('the link from b0 to b1');
    }
  });

  test('a refusal names the bottleneck, what was asked and what is free', async () => {
    const r = await rig({ brokers: 3, shape: 'line' }, (a) => ({
      bytesPerSecond: 2 * MBIT,
      delayMs: 15,
      stated: a === 0 ? 2 * MBIT : 0,
    }));
    const [a, b, c] = r.brokers;
    for (const name of ['p', 'q']) await r.declare(a, name);
    const refusal = (at, contract) => r.subscribe(at, 'q', contract).catch(({ message }) => message);
    await r.subscribe(b, 'p', HALF);
    expect(await refusal(b, HALF)).toBe(
      'the link from b0 to b1 has 99380 B/s free, and 113120 were asked, overhead included',
    );
    expect(await refusal(b, { ...ALERT, deadlineMs: 25 })).toMatch(
      /^a deadline of 25 ms was asked, and the path needs 3\d ms, most of it on the link from b0 to b1$/,
    );
    expect(await refusal(b, hard(30_000, 1000, { deadlineMs: 200, from: ['b0'] }))).toMatch(
      /^within a deadline of 1\d\d ms, the link from b0 to b1 has \d+ B free, and \d+ were asked$/,
    );
    expect(await refusal(c, ALERT)).toMatch(
      /^the capacity of the link from b1 to b2 is unknown: set --link-capacity/,
    );
    const { topology } = a.run;
    for (const [lack, text] of [
      [{ messagesPerSecond: 40 }, 'the message budget of b0 has 30 messages/s free, and 50 were asked'],
      [{ memoryBytes: 300_000 }, 'the memory of b0 has 37856 B free, and 262144 were asked'],
      [{ diskBytes: 6_100_000 }, 'the disk of b0 has 100000 B free, and 600000 were asked'],
    ]) {
      const { capacity } = topology.self;
      topology.setCapacity({ ...capacity, ...lack });
      expect(await refusal(b, ALERT)).toBe(text);
      topology.setCapacity(capacity);
    }
    expect((await r.list(c)).map(({ queue }) => queue)).toEqual(['p']);
  });

  test("best-effort subscriptions with a deadline are limited, and don't crowd out a hard one", async () => {
    const r = await rig({ brokers: 1 }, THIN);
    const [a] = r.brokers;
    for (const name of ['p', 'q']) await r.declare(a, name);
    const timed = hard(0, 100, { class: 'best-effort' });
    await r.finish(Promise.all(Array.from({ length: 256 }, () => r.request(a, 'p', timed))));
    await expect(r.subscribe(a, 'p', timed)).rejects.toThrow('has 256 best-effort subscriptions');
    await r.subscribe(a, 'q', ALERT);
  });

  test("the death of the subscriber's broker frees the path", async () => {
    const r = await rig({ brokers: 3, shape: 'line' }, THIN);
    const [a, b, c] = r.brokers;
    for (const name of ['p', 'q']) await r.declare(a, name);
    await r.subscribe(c, 'p', { ...HALF, deadlineMs: 400 });
    await expect(r.subscribe(b, 'q', HALF)).rejects.toThrow('B/s free');
    c.kill();
    await r.wait(200);
    await r.subscribe(b, 'q', HALF);
    expect((await r.list(a)).map(({ queue }) => queue)).toEqual(['q']);
  });
});

describe('recovery', () => {
  test('after the home is killed, the reservation stands on the new path within a second', async () => {
    const r = await rig({ brokers: 3 }, THIN);
    const [a, b, c] = r.brokers;
    await r.declare(b, 'alerts', 2);
    await r.flood(a, c);
    await r.flood(c, a);
    const alerts = await r.subscribe(c, 'alerts', ALERT);
    let sent = 0;
    const stop = r.every(a, 20, () => (sent++, r.publish(a, 'alerts', 200)));
    await r.wait(1005);
    const killedMs = r.world.nowMs;
    b.kill();
    await r.wait(3000);
    stop();
    await r.wait(50);
    expect(alerts.late().filter(({ sentMs }) => sentMs > killedMs + 1000 || sentMs < killedMs - 50)).toEqual(
      [],
    );
    expect(new Set(alerts.got.map(({ sentMs }) => sentMs)).size).toBe(sent);
    const [row] = await r.list(a);
    expect(row.state).toBe('admitted');
    expect(row.path.map(({ from, to }) => `${from} ${to}`).sort()).toEqual(['b0 b2', 'b2 b0']);
    // What the broker measured, on clocks that start anywhere, is what really happened.
    expect(Math.abs(row.missed - alerts.late().length)).toBeLessThanOrEqual(1);
  });

  test('what no longer fits is degraded, is told so, and is restored when room returns', async () => {
    const r = await rig({ brokers: 3 }, THIN);
    const [a, b, c] = r.brokers;
    await r.declare(c, 'direct');
    await r.declare(b, 'around');
    const direct = await r.subscribe(c, 'direct', HALF);
    const around = await r.subscribe(c, 'around', { ...HALF, deadlineMs: 400 });
    r.every(a, 100, () => r.publish(a, 'around', 10_000));
    b.kill();
    await r.wait(1000);
    expect(await r.list(c)).toMatchObject([
      { queue: 'direct', state: 'admitted' },
      { queue: 'around', state: 'degraded', reason: expect.stringContaining('the link from b0 to b2 has') },
    ]);
    expect(around.got.at(-1).marks).toContain('degraded');
    await r.finish(direct.subscription.cancel());
    await r.wait(500);
    expect(around.got.at(-1).marks).not.toContain('degraded');
    const story = [
      'admitted direct',
      'admitted around',
      'degraded around',
      'released direct',
      'restored around',
    ];
    expect(r.events.filter((event) => !event.startsWith('missed'))).toEqual(story);
  });

  test('a reservation follows its route around a cut link', async () => {
    const r = await rig({ brokers: 3 }, THIN);
    const [a, b, c] = r.brokers;
    await r.declare(c, 'alerts');
    await r.flood(a, b);
    const alerts = await r.subscribe(c, 'alerts', ALERT);
    r.every(a, 20, () => r.publish(a, 'alerts', 200));
    const cutMs = r.world.nowMs + 500;
    await r.wait(500);
    r.world.network.cut(a.id, c.id);
    await r.wait(3000);
    expect(alerts.late().filter(({ sentMs }) => sentMs > cutMs + 1500)).toEqual([]);
    expect(alerts.got.at(-1).sentMs).toBeGreaterThan(cutMs + 2900);
    expect((await r.list(b))[0].path.map(({ from, to }) => `${from} ${to}`)).toContain('b1 b2');
  });

  test('a lost home is replaced by a broker where the reservations fit, also if another is nearer', async () => {
    // Publishers are at b0 and subscribers at b1, and the link between them takes only one of the three.
    const r = await rig({ brokers: 5 }, (a, b) => ({
      bytesPerSecond: (b === 4 ? 20 : 2) * MBIT,
      delayMs: a + b === 1 ? 0.2 : 3,
    }));
    const [, subscriber, , , home] = r.brokers;
    for (const name of ['p', 'q', 'r']) {
      await r.declare(home, name);
      await r.subscribe(subscriber, name, { ...HALF, deadlineMs: 400 });
    }
    home.kill();
    await r.wait(1500);
    expect((await r.list(subscriber)).map(({ state }) => state)).toEqual([
      'admitted',
      'admitted',
      'admitted',
    ]);
    const homes = ['p', 'q', 'r'].map((name) => r.record(subscriber, name).placement.home);
    expect(homes).toEqual(expect.arrayContaining(['b2', 'b3']));
  });
});

describe('deadlines', () => {
  test('a link that is slower than stated makes misses, and each is counted and marked', async () => {
    const r = await pair(() => ({ bytesPerSecond: 0.5 * MBIT, stated: 2 * MBIT }));
    const [a, b] = r.brokers;
    await r.declare(b, 'q');
    const { got, late } = await r.subscribe(b, 'q', hard(8000, 100, { deadlineMs: 300, from: ['b0'] }));
    r.every(a, 100, () => r.publish(a, 'q', 8000));
    await r.wait(3000);
    const marked = got.filter(({ marks }) => marks.includes('x-qos-late'));
    expect(late().length).toBeGreaterThan(10);
    expect(marked).toEqual(late());
    expect((await r.list(b))[0]).toMatchObject({ delivered: got.length, missed: marked.length });
    expect(r.events.filter((event) => event === 'missed q').length).toBeLessThanOrEqual(3);
  });

  test('a late backlog is dropped at the home, and never takes the link', async () => {
    const r = await pair();
    const [a, b] = r.brokers;
    await r.declare(a, 'q');
    for (let count = 0; count < 500; count++) r.publish(a, 'q', 10_000);
    await r.wait(100);
    const sentBefore = r.world.network.traffic(a.id).sentBytes;
    const { got } = await r.subscribe(b, 'q', { ...ALERT, late: 'drop' });
    r.publish(a, 'q', 200);
    await r.wait(50);
    expect(got).toHaveLength(1);
    expect(r.world.network.traffic(a.id).sentBytes - sentBefore).toBeLessThan(5000);
    expect((await r.list(a))[0]).toMatchObject({ delivered: 1, missed: 500, dropped: 500 });
  });

  test('sampling gives the newest of each key once a period, and settles the others', async () => {
    const r = await pair();
    const [a, b] = r.brokers;
    await r.declare(a, 'q');
    const { got, subscription } = await r.subscribe(b, 'q', hard(1000, 100, { sample: true, from: ['b0'] }));
    r.every(a, 5, () => ['x', 'y'].map((key) => r.publish(a, 'q', 100, key)));
    await r.wait(1050);
    expect(got.map(({ key }) => key).join('')).toBe('xy'.repeat(10));
    expect(got.filter(({ latencyMs, marks }) => latencyMs > 10 || marks.includes('late'))).toEqual([]);
    const status = await r.finish(a.run.federation.queue(r.record(a, 'q')).status());
    expect(status).toMatchObject({ ready: 0, unacknowledged: 2 });
    expect((await r.list(a))[0].superseded).toBeGreaterThan(370);
    await r.finish(subscription.cancel());
    expect((await r.finish(a.run.federation.queue(r.record(a, 'q')).status())).unacknowledged).toBe(0);
  });

  test("a sample that comes back from a subscriber that stopped reading doesn't replace a newer one", async () => {
    const r = await pair();
    const [a, b] = r.brokers;
    await r.declare(a, 'q');
    const { sink, got, subscription } = await r.subscribe(b, 'q', hard(1000, 100, { sample: true }));
    await r.wait(10);
    sink.room = 0;
    r.publish(a, 'q', 100);
    await r.wait(200);
    const newestMs = r.world.nowMs;
    r.publish(a, 'q', 100);
    await r.wait(2000);
    sink.room = Infinity;
    subscription.wake();
    await r.wait(500);
    expect(got.map(({ sentMs }) => sentMs)).toEqual([newestMs]);
  });

  test('a sample ages once its period has ended', async () => {
    const r = await pair();
    const [a, b] = r.brokers;
    await r.declare(a, 'q');
    const { sink, got, subscription } = await r.subscribe(b, 'q', hard(1000, 100, { sample: true }));
    sink.room = 0;
    subscription.wake();
    await r.wait(10);
    r.publish(a, 'q', 100);
    await r.wait(2000);
    sink.room = Infinity;
    subscription.wake();
    await r.wait(500);
    expect(got).toMatchObject([{ marks: expect.stringContaining('x-qos-late') }]);
  });
});
