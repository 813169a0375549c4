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
