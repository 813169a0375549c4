import { expect, test } from 'vitest';
import { GAIN_INTERVAL_MS } from '../../../topology/membership/far-feed.ts';
import { packRecord, unpackRecord } from '../../../topology/membership/record-batch.ts';
import { DecodeError } from '../../../runtime/index.ts';
import { MINUTE_MS, Sites } from '../sites.ts';

const TWO_SITES = ['c1', 'c2', 'f1', 'f2'];

test.each([true, false])(
  'room and round trips cost an idle link nothing (subnets: %s)',
  async (hasSubnets) => {
    const world = await new Sites({ hasSubnets }).found(TWO_SITES);
    const [idleBytes] = await world.bytesDuring(5 * MINUTE_MS, ['f']);
    const before = world.bytesOf('f');
    for (let round = 0; round < 10; round++) {
      world.brokers.f2.topology.setRoom({ hasAlarm: false, spareBytes: round });
      world.network.setLink('f1', 'f2', { delayMs: round % 2 === 0 ? 10 : 0.5 });
      await world.run(30_000);
    }
    expect(world.bytesOf('f') - before).toBeLessThan(1.4 * idleBytes);
    expect(world.brokers.c2.topology.member('f2').room?.spareBytes).not.toBe(9);
    world.brokers.c2.open('f2').lane.send(Buffer.from('in use'));
    await world.until(() => world.brokers.c2.topology.member('f2').room?.spareBytes === 9, 3000);
  },
);

test('an alarm, a newcomer and a death cross an idle link at once', async () => {
  const world = await new Sites().found(['c1', 'c2', 'f1']);
  const { topology } = world.brokers.c2;
  world.add('f2', { join: ['f1:7400'] });
  await world.until(() => topology.reachable('f2'), 3000);
  world.brokers.f2.topology.setRoom({ hasAlarm: true, spareBytes: 0 });
  await world.until(() => topology.member('f2').room?.hasAlarm, 3000);
  world.brokers.f2.process.kill();
  await world.run(3000);
  expect(topology.reachable('f2')).toBe(false);
});

test('a broker that dies with a far link of its own is lost at both sites', async () => {
  const world = await new Sites().found(['c1', 'f1', 'f2', 'g1'], (id) =>
    id === 'f2' ? { join: ['f1:7400', 'g1:7400'] } : {},
  );
  expect(world.crossings()).toEqual(['c1 f1', 'c1 g1', 'f2 g1']);
  world.brokers.f2.process.kill();
  await world.run(5000);
  expect(world.live().filter(({ topology }) => topology.reachable('f2'))).toEqual([]);
});

test('a broker in a crash loop costs a bounded share, and is known again when it stays', async () => {
  const world = await new Sites().found(['c1', 'f1']);
  const crashFor = async (durationMs) => {
    const before = world.bytesOf('f');
    for (let ms = 0; ms < durationMs; ms += 6000) {
      world.add('f2', { join: ['f1:7400'] });
      await world.run(3000);
      world.brokers.f2.process.kill();
      await world.run(3000);
    }
    return world.bytesOf('f') - before;
  };
  await crashFor(5 * MINUTE_MS);
  expect((await crashFor(20 * MINUTE_MS)) * 72).toBeLessThan(1_500_000);
  const { topology } = world.add('f2', { join: ['f1:7400'] });
  const isKnown = () => world.brokers.c1.topology.member('f2').boot === topology.self.boot && world.whole();
  await world.until(isKnown, GAIN_INTERVAL_MS + 5000);
});

test('after a cut, only what has changed crosses, however many members there are', async () => {
  const bytesToMeet = async (count) => {
    const centre = Array.from({ length: count }, (_, index) => `c${index + 1}`);
    const world = await new Sites().found([...centre, 'f1']);
    world.cutOff('f');
    await world.run(2 * MINUTE_MS);
    world.brokers.c2.topology.setDraining(true);
    const before = world.network.traffic('f1').receivedBytes;
    world.network.healAll();
    await world.until(() => world.whole(), 15_000);
    expect(world.brokers.f1.topology.member('c2').draining).toBe(true);
    return world.network.traffic('f1').receivedBytes - before;
  };
  expect((await bytesToMeet(9)) - (await bytesToMeet(2))).toBeLessThan(40);
});

test('a change that was on its way when the link was cut comes over the next', async () => {
  const world = await new Sites().found(TWO_SITES);
  world.cutOff('f');
  world.brokers.c2.topology.setDraining(true);
  await world.run(2 * MINUTE_MS);
  world.network.healAll();
  await world.until(() => world.whole(), 15_000);
  expect(world.brokers.f2.topology.member('c2').draining).toBe(true);
});

test('a packed record needs its base, and a damaged one is refused', () => {
  const base = { boot: 7, sequence: 1, body: Buffer.from('the body of a record, first version') };
  const record = { boot: 7, sequence: 4, body: Buffer.from('the body of a record, later version') };
  const packed = packRecord(record, base);
  expect(unpackRecord(packed, (_boot, sequence) => (sequence === 1 ? base : undefined))).toEqual(record);
  expect(unpackRecord(packed, () => undefined)).toBeUndefined();
  expect(() => unpackRecord({ ...packed, packed: Buffer.from([255, 255]) }, () => base)).toThrow(DecodeError);
  const huge = packRecord({ ...record, body: Buffer.alloc(2 ** 21) }, undefined);
  expect(() => unpackRecord(huge, () => undefined)).toThrow(DecodeError);
});
