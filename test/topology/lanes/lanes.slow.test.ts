import { describe, expect, test } from 'vitest';
import { MAX_FRAME_BYTES } from '../../../topology/index.ts';
import { pump, World } from '../harness.ts';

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

  test('takes the largest frame, asks for a pause, and drains', async () => {
    const { world, a, far } = await setUp();
    const end = a.open(peer);
    const frame = Buffer.alloc(MAX_FRAME_BYTES, 'pattern');
    expect(end.lane.send(frame)).toBe(false);
    expect(() => end.lane.send(Buffer.allocUnsafe(MAX_FRAME_BYTES + 1))).toThrow(/over the limit/);
    await world.until(() => end.drains === 1 && far.accepted[0].frames.length === 1, 1000);
    expect(far.accepted[0].frames[0].equals(frame)).toBe(true);
  });
});

test('lanes that overrun a relay lose nothing, and waste little of its slow link', async () => {
  const world = new World();
  world.network.setLink('b', 'c', { delayMs: 5, bytesPerSecond: 2e6 });
  const { a, c } = await world.form('abc', ['ab', 'bc']);
  const frames = Array.from({ length: 60 }, (_, index) => Buffer.alloc(50_000, index));
  for (let count = 0; count < 12; count++) {
    const rest = [...frames];
    pump(a.open('c', 'bulk'), () => rest.shift());
  }
  await world.until(
    () => c.accepted.length === 12 && c.accepted.every((end) => end.frames.length === 60),
    30_000,
  );
  expect(c.accepted.every((end) => end.frames.every((frame, index) => frame.equals(frames[index])))).toBe(
    true,
  );
  expect(world.network.traffic('c').receivedBytes).toBeLessThan(1.5 * 12 * 60 * 50_000);
  expect(world.events()).toEqual([]);
});
