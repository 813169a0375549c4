import { expect, test } from 'vitest';
import { flood, pair } from './pair.ts';

const LAN = { bytesPerSecond: 2_000_000, rttMs: 1 };
const oneSite = (line) => pair(line, { subnet: 'centre' });

test('a link inside a site is thin at both ends while its round trip is long', async () => {
  const { world, a, b, line } = await oneSite({ ...LAN, rttMs: 60 });
  const areFar = () => [a.topology.isFar('b'), b.topology.isFar('a')];
  expect(areFar()).toEqual([false, false]);
  line.rttMs = 250;
  await world.run(8000);
  expect(areFar()).toEqual([true, true]);
  line.rttMs = 20;
  await world.run(700_000);
  expect(areFar()).toEqual([false, false]);
  expect(world.events()).toEqual([]);
});

test('a narrow link is thin once it has been full, also after a cut, and until a trial finds it wide', async () => {
  const { world, a, b, line } = await oneSite({ ...LAN, bytesPerSecond: 100_000 });
  expect(a.topology.isFar('b')).toBe(false);
  a.open('b').lane.send(Buffer.alloc(600_000));
  await world.run(200_000);
  expect([a.topology.isFar('b'), b.topology.isFar('a')]).toEqual([true, true]);
  world.network.cut('a', 'b');
  await world.run(60_000);
  world.network.heal('a', 'b');
  await world.until(() => world.whole(), 60_000);
  await world.run(5000);
  expect(a.topology.farLinks()).toMatchObject([{ peer: 'b', isThin: true }]);
  line.bytesPerSecond = LAN.bytesPerSecond;
  await world.until(() => !a.topology.isFar('b') && !b.topology.isFar('a'), 200_000);
  b.process.freeze();
  await world.until(() => !a.topology.reachable('b'), 12_000);
});

test('a LAN that is full in both directions is not thin', async () => {
  const { world, a, b } = await oneSite({ ...LAN, bytesPerSecond: 400_000 });
  flood(a, b, 'live', 50_000);
  flood(b, a, 'live', 50_000);
  expect(await world.scheduler.until(() => a.topology.farLinks().length > 0, 30_000)).toBe(false);
});

test.each([
  ['a trickle', 1000],
  ['much', 30_000],
])('brokers that are short of CPU while they send %s are not taken for a thin link', async (_name, bytes) => {
  const { world, a, b } = await oneSite({ rttMs: 1 });
  const lanes = [a.open('b').lane, b.open('a').lane];
  for (let round = 0; round < 300; round++) {
    const { process } = world.random.below(3) === 0 ? a : b;
    for (const lane of lanes) lane.send(Buffer.alloc(bytes));
    process.freeze();
    await world.run(100 + world.random.below(150));
    process.thaw();
    await world.run(world.random.below(3));
    expect(a.topology.farLinks()).toEqual([]);
  }
  expect(world.events()).toEqual([]);
});
