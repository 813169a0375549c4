import { describe, expect, test } from 'vitest';
import { World } from './world.ts';
import { keys } from './helpers.ts';

describe.each(['proposer', 'landmark'])('in %s mode', (mode) => {
  test('links of 200 ± 100 ms cause no recovery, and a real failure does once a client needs the entity', async () => {
    const world = new World('abc', { mode, backstop: true });
    world.network.quality = () => ({ delayMs: 200, jitterMs: 100 });
    await world.start();
    await world.populate();
    await world.run(600_000);
    expect(world.recorded).toEqual([]);
    world.fail('b', 'freeze');
    // Links this slow are thin, so each broker is a site of its own, and has no watcher.
    world.at('a').entities.want('b-copied');
    await world.run(90_000);
    expect(world.recorded).toMatchObject([{ failed: 'B', mechanism: 'backstop', move_count: 1 }]);
  });
});

test('a will costs nothing while idle, and little for a change among 10,000 entities', async () => {
  const world = await new World('abc').start();
  world.declare(keys(10_000), 'ab', 'c');
  await world.run(5000);
  const a = world.at('a');
  expect(a.recoveryBytes).toBeGreaterThan(100_000);
  for (const broker of world.live) broker.recoveryBytes = 0;
  await world.run(60_000);
  expect(world.live.map((broker) => broker.recoveryBytes)).toEqual([0, 0, 0]);
  world.declare('one more', 'a', 'c');
  await world.run(2000);
  expect(a.recoveryBytes).toBeLessThan(100);
  world.fail('a');
  await world.recovered();
  expect(world.homeOf('one more')).toBe('c');
});
