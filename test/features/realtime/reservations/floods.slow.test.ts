/** Reservations keep their deadlines beside floods of other traffic, in the simulator. */
import { describe, expect, test } from 'vitest';
import { ALERT, HALF, hard, MBIT, pair, rig, THIN } from '../rig.ts';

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

  test("a queue proxy's first attach, overtaken behind a flood, doesn't end its second", async () => {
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
