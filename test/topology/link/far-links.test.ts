import { describe, expect, test } from 'vitest';
import { flood, pair, SATELLITE, slowestFrameMs } from './pair.ts';

const SHARE = { tag: 1, hard: true, bytes: 100, periodMs: 1000, deadlineMs: 1000 };

describe('a far link that is idle', () => {
  test.each(['field', 'centre'])(
    'to the site %s carries one probe and its answer every 41 s',
    async (subnet) => {
      const { world, a, b, bytesIn } = await pair(SATELLITE, { subnet });
      for (const end of [a.open('b'), b.open('a', 'control')]) end.lane.send(Buffer.from('once'));
      await world.run(10_000);
      const perDay = (await bytesIn(1_800_000)) * 48;
      expect(perDay).toBeGreaterThan(600_000);
      expect(perDay).toBeLessThan(750_000);
      expect(world.events()).toEqual([]);
    },
  );

  test('is found dead by both ends within a minute', async () => {
    const { world } = await pair(SATELLITE);
    world.network.cut('a', 'b');
    await world.run(60_000);
    expect(world.events().filter((event) => event.includes('lost'))).toEqual(['a: lost b', 'b: lost a']);
  });

  test('pings quickly while a share crosses it, and no longer', async () => {
    const { world, a, b, bytesIn } = await pair({ bytesPerSecond: 1e6, rttMs: 20 });
    a.topology.setShares(new Map([['b', [SHARE]]]));
    await world.run(5000);
    a.topology.setShares(new Map());
    await world.run(5000);
    expect(await bytesIn(30_000)).toBeLessThan(400);
    a.topology.setShares(new Map([['b', [SHARE]]]));
    await world.run(5000);
    expect(world.events()).toEqual([]);
    a.process.freeze();
    await world.until(() => !b.topology.reachable('a'), 600);
  });

  test('is not waited for by a broker that thaws, or that restarts while it is down', async () => {
    const { world, a } = await pair(SATELLITE);
    world.network.cut('a', 'b');
    a.process.freeze();
    await world.run(3000);
    a.process.thaw();
    await world.until(() => a.topology.steady, 250);
    a.process.kill();
    const { topology } = world.start('a', { subnet: 'centre' });
    expect([topology.members().length, topology.steady]).toEqual([2, true]);
  });

  test('to a broker of version 1 pings as that expects', async () => {
    const { world, a, b } = await pair({ rttMs: 200 }, { versions: { oldestVersion: 1, newestVersion: 1 } });
    const sent = flood(a, b, 'live', 20_000);
    await world.run(2000);
    expect([world.events(), a.topology.farLinks()]).toEqual([[], []]);
    expect(sent.bytes()).toBeGreaterThan(500_000);
    b.process.freeze();
    await world.until(() => !a.topology.reachable('b'), 1000);
  });
});

describe("a far link's round trip", () => {
  const FIBRE = { bytesPerSecond: 500_000, rttMs: 4 };

  test.each([
    ['idle', 60_000, 0],
    ['lightly used', 10_000, 300],
  ])('is followed up and down by both ends while the link is %s', async (_, withinMs, bytes) => {
    const { world, a, b, line } = await pair(FIBRE);
    const { lane } = a.open('b');
    for (const rttMs of [600, 4]) {
      line.rttMs = rttMs;
      for (let ms = 0; ms < withinMs; ms += 200) {
        if (bytes > 0) lane.send(Buffer.alloc(bytes));
        await world.run(200);
      }
      for (const { topology } of [a, b]) {
        const [link] = topology.farLinks();
        expect(Math.abs(link.rttMs - rttMs)).toBeLessThan(2 + rttMs / 10);
        expect(Math.abs(topology.distance(link.peer).ms - rttMs)).toBeLessThan(2 + rttMs / 10);
        expect(link.isThin).toBe(rttMs === 600);
      }
    }
    expect(world.events()).toEqual([]);
  });

  test("is not lengthened by the link's own backlog, for routes", async () => {
    const { world, a, b } = await pair(FIBRE);
    flood(a, b);
    await world.run(20_000);
    expect([a.topology.distance('b').ms, b.topology.distance('a').ms].map((ms) => ms < 10)).toEqual([
      true,
      true,
    ]);
  });

  test('is not lengthened by a modem that sleeps between probes, and few more are sent', async () => {
    const { world, a, b, bytesIn } = await pair({ ...FIBRE, rttMs: 40 });
    const { quality } = world.network;
    let usedMs = 0;
    world.network.quality = (from, to) => {
      const sleptMs = world.scheduler.now() - usedMs;
      usedMs += sleptMs;
      return { ...quality(from, to), delayMs: sleptMs > 10_000 ? 400 : 20 };
    };
    expect((await bytesIn(1_800_000)) * 48).toBeLessThan(850_000);
    for (const { topology } of [a, b]) expect(topology.farLinks()[0].isThin).toBe(false);
  });
});

describe('a far link that is in use', () => {
  test('is found dead in 10 s by an end that sends', async () => {
    const { world, a } = await pair(SATELLITE);
    world.network.cut('a', 'b');
    a.open('b').lane.send(Buffer.from('lost'));
    await world.until(() => !a.topology.reachable('b'), 10_500);
  });

  test('is found dead by an end that only receives a backlog', async () => {
    const { world, a, b } = await pair(SATELLITE);
    flood(a, b);
    await world.run(10_000);
    world.network.cut('a', 'b');
    await world.until(() => !b.topology.reachable('a'), 15_000);
  });

  test('keeps a backlog out of the way of small frames', async () => {
    const { world, a, b } = await pair(SATELLITE);
    const sent = flood(a, b);
    await world.run(20_000);
    expect(sent.bytes()).toBeGreaterThan(SATELLITE.bytesPerSecond * 20 * 0.8);
    expect(await slowestFrameMs(world, a, b)).toBeLessThan(1300);
    expect(await slowestFrameMs(world, b, a)).toBeLessThan(400);
  });

  test('gives a backlog of control frames a fifth', async () => {
    const { world, a, b } = await pair(SATELLITE);
    const [control, live] = [flood(a, b, 'control'), flood(a, b)];
    await world.run(60_000);
    expect(control.bytes() / (control.bytes() + live.bytes())).toBeCloseTo(0.2, 1);
  });

  test('counts its bytes as the line does, also over the links before it', async () => {
    const { world, a, b, bytesIn } = await pair(SATELLITE);
    const counted = () => Object.values(a.topology.wireBytes().get('b')).reduce((sum, bytes) => sum + bytes);
    let before = counted();
    const idle = await bytesIn(300_000);
    expect((counted() - before) / idle).toBeCloseTo(1, 1);
    flood(b, a);
    before = counted();
    const busy = await bytesIn(30_000);
    expect((counted() - before) / busy).toBeCloseTo(1, 1);
    before = counted();
    b.process.kill();
    await world.until(() => a.topology.farLinks().length === 0, 5000);
    expect(counted()).toBeGreaterThanOrEqual(before);
  });
});
