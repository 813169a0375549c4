import { describe, expect, test } from 'vitest';
import { flood, pair, SATELLITE, slowestFrameMs } from './pair.ts';

const RADIO = { bytesPerSecond: 1200, rttMs: 20 };

describe('a far link that is full', () => {
  test.each([SATELLITE, RADIO, { bytesPerSecond: 50_000, rttMs: 2 }])(
    'outlasts a stall of 4 s every 15 s, at %o',
    async (line) => {
      const { world, a, b } = await pair(line);
      const sent = flood(a, b);
      for (let stall = 0; stall < 6; stall++) {
        await world.run(11_000);
        world.network.cut('a', 'b');
        await world.run(4000);
        world.network.heal('a', 'b');
      }
      expect(world.events()).toEqual([]);
      expect(sent.bytes()).toBeGreaterThan(line.bytesPerSecond * 90 * 0.35);
    },
  );

  describe.each([
    ['field', SATELLITE, 2000],
    ['centre', SATELLITE, 2000],
    ['field', RADIO, 3600],
    ['centre', RADIO, 5000],
    ['centre', { bytesPerSecond: 2400, rttMs: 2 }, 2300],
    ['centre', { bytesPerSecond: 4800, rttMs: 2 }, 1600],
    ['field', { bytesPerSecond: 1200, rttMs: 2000 }, 5000],
    ['field', { bytesPerSecond: 125_000, rttMs: 60 }, 800],
  ])('to the site %s, at %o', (subnet, line, limitMs) => {
    test.each([1, 2])('is kept full in %i directions, and small frames pass the backlog', async (ways) => {
      const { world, a, b } = await pair(line, { subnet });
      const sent = [flood(a, b), ...(ways === 2 ? [flood(b, a)] : [])];
      await world.run(40_000);
      for (const each of sent) expect(each.bytes()).toBeGreaterThan(line.bytesPerSecond * 40 * 0.45);
      expect(await slowestFrameMs(world, a, b)).toBeLessThan(limitMs);
      expect(await slowestFrameMs(world, b, a)).toBeLessThan(limitMs);
      expect(world.events()).toEqual([]);
      const [{ bytesPerSecond, isThin }] = a.topology.farLinks();
      expect(isThin).toBe(true);
      expect(bytesPerSecond / line.bytesPerSecond).toBeCloseTo(1, 0.4);
    });
  });

  test.each([SATELLITE, { bytesPerSecond: 1200, rttMs: 600 }])(
    'and fast is not taken for dead when it slows to %o',
    async (slow) => {
      const { world, a, b, line } = await pair({ bytesPerSecond: 2_000_000, rttMs: 4 });
      const sent = flood(a, b);
      await world.run(2000);
      Object.assign(line, slow);
      await world.run(1000);
      const before = sent.bytes();
      await world.run(900_000);
      expect(world.events()).toEqual([]);
      expect(sent.bytes() - before).toBeGreaterThan(slow.bytesPerSecond * 900 * 0.6);
      expect(await slowestFrameMs(world, a, b)).toBeLessThan(3600);
      for (const { topology } of [a, b]) expect(topology.farLinks()[0].rttMs).toBeGreaterThan(550);
    },
  );

  test('follows a fall and a rise of its speed', async () => {
    const { world, a, b, line } = await pair({ bytesPerSecond: 64_000, rttMs: 600 });
    const sent = flood(a, b);
    await world.run(20_000);
    line.bytesPerSecond = 8000;
    await world.run(25_000);
    expect(await slowestFrameMs(world, a, b)).toBeLessThan(1300);
    line.bytesPerSecond = 64_000;
    await world.run(15_000);
    const before = sent.bytes();
    await world.run(10_000);
    expect(sent.bytes() - before).toBeGreaterThan(64_000 * 10 * 0.8);
    expect(world.events()).toEqual([]);
  });
});
