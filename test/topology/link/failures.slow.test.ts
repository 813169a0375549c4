import { describe, expect, test } from 'vitest';
import { pump, World } from '../harness.ts';

describe('finding failures', () => {
  test('a flapping link loses nobody while another route holds', async () => {
    const world = new World();
    await world.form('abcd', ['ab', 'bc', 'cd', 'da']);
    for (let flap = 0; flap < 40; flap++) {
      world.network.cut('a', 'b');
      await world.run(world.random.below(1200));
      world.network.heal('a', 'b');
      await world.run(world.random.below(1200));
    }
    expect(world.events()).toContain('a: silent b');
    expect(world.events().filter((event) => event.includes('lost'))).toEqual([]);
  });
});

describe('not finding failures that are none', () => {
  test('ten minutes at 200 ± 100 ms of delay, with hardly a change of distance', async () => {
    const world = new World();
    world.network.quality = () => ({ delayMs: 200, jitterMs: 100 });
    const { a } = await world.form('abc');
    let changes = 0;
    a.topology.changed.on(() => changes++);
    await world.run(600_000);
    expect(world.events()).toEqual([]);
    expect(changes).toBeLessThan(20);
    expect(a.topology.distance('b').ms).toBeGreaterThan(200);
  });

  // A slow link's window also covers the wait of its tallies behind the other direction's backlog.
  test.each([
    [8000, 1200],
    [125_000, 200],
    [2_000_000, 200],
  ])(
    'a link of %i B/s is kept full of bulk, and control passes it in %i ms',
    async (bytesPerSecond, limitMs) => {
      const world = new World();
      world.network.quality = () => ({ delayMs: 10, jitterMs: 2, bytesPerSecond });
      const { a, b } = await world.form('ab');
      const frame = Buffer.alloc(64 * 1024);
      pump(a.open('b', 'bulk'), () => frame);
      pump(b.open('a', 'bulk'), () => frame);
      const control = a.open('b', 'control');
      await world.run(20_000);
      const heard = b.accepted.find((end) => end.frames.length === 0);
      control.lane.send(Buffer.from('urgent'));
      await world.until(() => heard.frames.length === 1, limitMs);
      expect(world.events()).toEqual([]);
      expect(world.network.traffic('b').receivedBytes).toBeGreaterThan(bytesPerSecond * 20 * 0.8);
      expect(a.topology.distance('b').ms).toBeLessThan(60);
    },
  );
});
