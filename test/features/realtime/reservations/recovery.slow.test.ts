/** Reservations through the loss of brokers and links, in the simulator. */
import { describe, expect, test } from 'vitest';
import { ALERT, HALF, MBIT, rig, THIN } from '../rig.ts';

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
