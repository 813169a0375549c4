/** Which reservations are admitted, and how a refusal reads, in the simulator. */
import { describe, expect, test } from 'vitest';
import { ALERT, HALF, hard, MBIT, rig, THIN } from '../rig.ts';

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
