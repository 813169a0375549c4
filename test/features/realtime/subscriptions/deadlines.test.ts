/** What happens to late and sampled messages, in the simulator. */
import { describe, expect, test } from 'vitest';
import { ALERT, hard, MBIT, pair } from '../rig.ts';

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
