import { describe, expect, test } from 'vitest';
import { Service } from '../../../topology/index.ts';
import { pump, World } from '../harness.ts';
import { testRandomFaults } from './random-faults.ts';

const texts = (end) => end.frames.map(String);

describe.each([
  ['itself', 'a'],
  ['a neighbour', 'b'],
  ['a broker two hops away', 'c'],
])('a lane to %s', (_name, peer) => {
  async function setUp() {
    const world = new World();
    const brokers = await world.form('abc', ['ab', 'bc']);
    return { world, a: brokers.a, far: brokers[peer] };
  }

  test('carries frames both ways, and closes after the last', async () => {
    const { world, a, far } = await setUp();
    const end = a.open(peer);
    await world.run(10);
    far.accepted[0].lane.send(Buffer.from('hello'));
    await world.run(10);
    for (const text of ['one', '', 'three']) end.lane.send(Buffer.from(text));
    end.lane.close();
    end.lane.send(Buffer.from('too late'));
    await world.run(20);
    expect(far.accepted.map(texts)).toEqual([['one', '', 'three']]);
    expect([texts(end), end.closes, far.accepted[0].closes]).toEqual([['hello'], 0, 1]);
    expect(far.accepted[0].lane.peer).toBe('a');
  });

  test('closes at both ends when a handler throws, or when nobody listens', async () => {
    const { world, a, far } = await setUp();
    const [end, unheard] = [a.open(peer), a.open(peer, 'control', Service.landmark)];
    await world.run(10);
    far.accepted[0].onFrame = () => {
      throw new Error('bad frame');
    };
    for (const text of ['one', 'two']) end.lane.send(Buffer.from(text));
    await world.run(20);
    expect([end.closes, far.accepted[0].closes, unheard.closes]).toEqual([1, 1, 1]);
    expect(texts(far.accepted[0])).toEqual(['one']);
  });

  test('costs nothing while idle', async () => {
    const { world, a } = await setUp();
    const sentOver = async (durationMs) => {
      const before = world.network.traffic('a').sentBytes;
      await world.run(durationMs);
      return world.network.traffic('a').sentBytes - before;
    };
    // Pings become fewer 10 s after the last frame.
    await world.run(11_000);
    const bare = await sentOver(15_000);
    for (let count = 0; count < 100; count++) a.open(peer).lane.send(Buffer.from('x'));
    await world.run(11_000);
    expect(await sentOver(15_000)).toBeLessThan(bare * 1.1);
  });
});

test('a lane to an unreachable broker closes in the next turn', async () => {
  const world = new World();
  const end = world.start('a').open('nobody');
  end.lane.send(Buffer.from('x'));
  expect(end.closes).toBe(0);
  await world.run(0);
  expect(end.closes).toBe(1);
});

test('lanes that both ends open on finding each other stay open', async () => {
  const world = new World();
  const { a, c } = await world.form('abc', ['ab', 'bc']);
  const ends = [];
  a.topology.found.on((id) => id === 'c' && ends.push(a.open('c')));
  c.topology.found.on((id) => id === 'a' && ends.push(c.open('a')));
  for (let round = 0; round < 3; round++) {
    world.network.cut('a', 'b');
    await world.run(2000);
    world.network.heal('a', 'b');
    await world.run(1500);
  }
  expect(ends.map(({ closes }) => closes)).toEqual([1, 1, 1, 1, 0, 0]);
  expect([a.accepted.length, c.accepted.length]).toEqual([3, 3]);
});

test('live gets most of a full link, and bulk the rest', async () => {
  const world = new World();
  world.network.quality = () => ({ delayMs: 1, bytesPerSecond: 1e6 });
  const { a, b } = await world.form('ab');
  const frame = Buffer.alloc(10_000);
  for (const urgency of ['live', 'bulk']) pump(a.open('b', urgency), () => frame);
  await world.run(10_000);
  const [bulk, live] = b.accepted.map(({ frames }) => frames.length).sort((x, y) => x - y);
  expect(live / bulk).toBeCloseTo(4, 0);
});

testRandomFaults([1], [1]);
