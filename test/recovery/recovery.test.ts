import { describe, expect, test } from 'vitest';
import { Service } from '../../topology/index.ts';
import { World } from './world.ts';
import { keys } from './helpers.ts';

test('the record tells the story, and every broker has it, also the one that failed', async () => {
  const world = await new World('abcd').start();
  world.declare('alerts', 'bd', 'a');
  await world.run(300);
  world.fail('b', 'freeze');
  const pauseMs = await world.recovered();
  await world.run(1000);
  const proposal = { score: expect.any(Number), move_count: 1, candidates: [{ broker: 'D', move_count: 1 }] };
  const [record] = world.recorded;
  expect(world.recorded).toMatchObject([
    {
      failed: 'B',
      mechanism: 'proposer',
      evidence: { noticed_by: record.winner, cause: 'silent' },
      proposals: [{ ...proposal, proposer: record.winner }, proposal],
      arbitrator: 'A',
      moves: [{ entity: 'queue alerts', to: 'D', has_data: true }],
      links: [],
    },
  ]);
  expect(record.evidence.probes.map(({ from }) => from).sort()).toEqual(['A', 'C', 'D']);
  // The silence began up to a ping interval before the freeze.
  expect(Math.abs(record.total_ms - pauseMs)).toBeLessThan(160);
  world.fail('b');
  world.boot('b');
  await world.run(3000);
  for (const { recovery } of world.live)
    expect(recovery.records()).toEqual([JSON.parse(JSON.stringify(record))]);
});

describe.each(['proposer', 'landmark'])('in %s mode', (mode) => {
  test.each([
    ['cut', (network) => network.cut('a', 'b')],
    ['cut one way', (network) => network.cutOneWay('b', 'a')],
  ])('a link that is %s is no death', async (_name, fault) => {
    const world = await new World('abc', { mode, backstop: true }).start();
    await world.populate();
    fault(world.network);
    await world.run(10_000);
    expect(world.at('a').topology.distance('b').hops).toBe(2);
    expect(world.recorded).toEqual([]);
  });

  test('a broker that thaws accuses nobody', async () => {
    const world = await new World('abc', { mode, backstop: true }).start();
    await world.populate();
    world.fail('a', 'freeze');
    await world.run(5000);
    world.at('a').process.thaw();
    await world.run(5000);
    expect(world.recorded.map(({ failed }) => failed)).toEqual(['A']);
  });

  test('a failure while the watcher is stalled is recovered once it is steady', async () => {
    const world = await new World('ab', { mode }).start();
    await world.populate(['b']);
    world.fail('a', 'freeze');
    world.fail('b');
    await world.run(3000);
    world.at('a').process.thaw();
    await world.until('doubting', () => !world.at('a').topology.reachable('b'));
    await world.until('steady', () => world.at('a').topology.steady || world.recorded.length > 0);
    expect(world.scheduler.now()).toBeGreaterThan(6000);
    await world.recovered(100);
  });

  test.each('ef'.split(''))('the new home is the holder near the user, %s', async (near) => {
    const world = new World('abcdefg', { mode });
    // Only the user and the holders themselves can tell the holders apart.
    world.network.quality = (...ends) => {
      if (ends.includes('g')) return { delayMs: ends.includes(near) ? 16 : 20 };
      return { delayMs: ends.includes('e') || ends.includes('f') ? 10 : 0.5 };
    };
    await world.start();
    world.declare(keys(10), 'bef', 'g');
    await world.run(5000);
    world.fail('b');
    await world.recovered();
    expect(world.at('a').entities.load(near)).toBe(10);
  });

  test('many entities are spread over the holders, but not to one that is draining', async () => {
    const world = await new World('abcde', { mode }).start();
    world.declare(keys(1000), 'bcde');
    world.at('e').topology.setDraining(true);
    await world.run(500);
    world.fail('b');
    await world.recovered(50);
    expect('acde'.split('').map((id) => world.at('a').entities.load(id))).toEqual([0, 500, 500, 0]);
    expect(world.recorded).toMatchObject([{ move_count: 1000, moves: { length: 50 } }]);
  });

  test('an entity declared in the last moment, or moved there too late, is recovered', async () => {
    const world = await new World('abc', { mode }).start();
    world.declare('late', 'ca');
    await world.run(300);
    world.declare('new', 'bc');
    world.fail('b');
    await world.run(2000);
    expect(world.homeOf('new')).toBe('c');
    world.at('c').entities.rehome([{ key: 'late', epoch: 1, to: 'b' }]);
    await world.recovered(100);
  });

  test('placements that do not appear are issued again, and recorded once', async () => {
    const world = await new World('ab', { mode }).start();
    await world.populate();
    world.at('a').entities.rehomesToLose = 2;
    world.fail('b');
    await world.recovered();
    expect(world.recorded).toHaveLength(1);
  });

  test('a broker that is back before the check ends is left alone', async () => {
    const world = new World('abc', { mode });
    world.network.quality = (...ends) => ({ delayMs: ends.includes('b') ? 0.5 : 60 });
    await world.start();
    await world.populate(['b']);
    await world.run(3000);
    world.fail('b');
    world.boot('b');
    await world.run(5000);
    expect([world.homeOf('b-copied'), world.recorded]).toEqual(['b', []]);
  });

  /** Only the given links exist. Any other can be made, but by recovery alone, so the topology can't get there first. */
  async function shaped(ids, pairs) {
    const join = (id) => pairs.filter((pair) => pair[1] === id).map((pair) => pair[0]);
    const world = new World(ids, (id) => ({ mode, join: join(id) }));
    world.allowOnly(pairs);
    await world.start();
    await world.populate();
    for (const { id, topology } of world.live) {
      const link = topology.link.bind(topology);
      topology.link = (other) => {
        world.network.heal(id, other);
        link(other);
      };
    }
    return world;
  }

  test.each('abcdef'.split(''))('a ring is closed again without %s', async (victim) => {
    const pairs = ['ab', 'bc', 'cd', 'de', 'ef', 'fa'];
    const world = await shaped('abcdef', pairs);
    const [left, right] = pairs
      .filter((pair) => pair.includes(victim))
      .map((pair) => pair.replace(victim, ''));
    world.fail(victim);
    await world.recovered(100);
    await world.run(300);
    expect(world.at(left).topology.neighbours()).toContain(right);
    expect(world.recorded).toHaveLength(1);
    const linked = world.recorded[0].links.map(({ from, to }) =>
      [from, to]
        .sort((a, b) => a.localeCompare(b))
        .join('')
        .toLowerCase(),
    );
    expect(linked).toEqual([[left, right].sort((a, b) => a.localeCompare(b)).join('')]);
  });

  test.each('abcde'.split(''))(
    'a line is joined again without %s, and nobody behind it is accused',
    async (victim) => {
      const world = await shaped('abcde', ['ab', 'bc', 'cd', 'de']);
      world.fail(victim);
      await world.recovered(1000);
      await world.run(1000);
      for (const { topology } of world.live) expect(topology.distanceVector().size).toBe(4);
      expect(world.recorded.map(({ failed }) => failed)).toEqual([victim.toUpperCase()]);
      expect(world.homeOf(`${victim}-copied`)).toBe('bcdea'['abcde'.indexOf(victim)]);
    },
  );
});

describe('the backstop', () => {
  test.each([true, false])(
    'when on (%s), serves a need after more failures than the mode survives',
    async (backstop) => {
      const world = await new World('abcde', { proposers: 1, backstop }).start();
      world.declare('jobs', 'ce');
      await world.run(300);
      world.fail('cd');
      world.at('b').entities.want('jobs');
      await world.run(1400);
      expect(world.recorded).toEqual([]);
      await world.run(300);
      expect(world.homeOf('jobs')).toBe(backstop ? 'e' : 'c');
      expect(world.recorded.map(({ mechanism }) => mechanism)).toEqual(backstop ? ['backstop'] : []);
    },
  );

  test("doesn't wait on a broker that is cut off alone, where no watcher can act", async () => {
    const settings = (id) => ({ mode: 'landmark', landmark: id === 'a', backstop: true });
    const world = await new World('abcd', settings).start();
    world.declare('jobs', 'cb');
    await world.run(300);
    world.fail('abc', 'freeze');
    world.at('d').entities.want('jobs');
    expect(await world.until('re-homed', () => world.homeOf('jobs') === 'd')).toBeLessThan(750);
    expect(world.recorded).toMatchObject([{ failed: 'C', mechanism: 'backstop' }]);
  });

  test('covers a broker that stays away after all have restarted', async () => {
    const world = await new World('abc', { backstop: true }).start();
    await world.populate();
    await world.run(3000);
    world.fail('abc');
    for (const id of 'ab') world.boot(id);
    for (const id of 'ab') world.at(id).entities.want('c-copied');
    await world.run(6000);
    expect([world.homeOf('c-copied'), world.homeOf('c-single')]).toEqual(['a', 'c']);
    expect(world.recorded).toMatchObject([{ failed: 'C', mechanism: 'backstop' }]);
  });

  test('covers a broker that was forgotten', async () => {
    const world = await new World('abcde', { proposers: 1, backstop: true }).start();
    await world.populate(['c']);
    world.fail('cd');
    await world.run(100);
    world.at('a').topology.forget('c');
    world.at('b').entities.want('c-single');
    await world.until('re-homed', () => world.homeOf('c-single') === 'b', 2000);
    expect(world.recorded).toHaveLength(1);
  });
});

test('a broker that is cut off takes what it holds or needs, and leaves the rest', async () => {
  const world = await new World('abc', { backstop: true }).start();
  await world.populate();
  world.network.isolate('c');
  await world.run(1000);
  const homes = (seenBy) =>
    ['a-copied', 'a-single', 'b-copied', 'b-single'].map((key) => world.homeOf(key, seenBy));
  expect(homes('c')).toEqual(['a', 'a', 'c', 'b']);
  expect(world.at('a').entities.load('c')).toBe(0);
  world.at('c').entities.want('a-single');
  await world.run(50);
  expect(homes('c')).toEqual(['a', 'c', 'c', 'b']);
  await world.run(14_000);
  world.network.healAll();
  await world.run(10_000);
  expect(homes('a')).toEqual(['a', 'c', 'c', 'b']);
  expect(world.at('a').recovery.records()).toHaveLength(3);
});

test('a watcher that was replaced while it was away lets the will lapse', async () => {
  const world = await new World('abc', { mode: 'landmark' }).start();
  await world.populate(['c']);
  world.fail('a', 'freeze');
  await world.run(2000);
  world.at('a').topology.setDraining(true);
  world.at('a').process.thaw();
  await world.run(10_000);
  world.fail('c');
  await world.run(1000);
  expect(world.recorded).toMatchObject([{ failed: 'C', winner: 'B' }]);
});

test('a frame that cannot be read closes its lane and does no other harm', async () => {
  const world = await new World('ab').start();
  await world.populate();
  let closed = false;
  const handler = { onFrame() {}, onDrain() {}, onClose: () => (closed = true) };
  world
    .at('b')
    .topology.open('a', Service.recovery, 'control', handler)
    .send(Buffer.from([99]));
  await world.until('closed', () => closed);
  expect(world.errors).toMatchObject([{ id: 'a', cause: 'variant 99 is unknown' }]);
  world.fail('b');
  await world.recovered(50);
});

test.each(['proposer', 'landmark'])('stopping %s mode in mid-recovery leaves no timer', async (mode) => {
  const world = await new World('abc', { mode }).start();
  await world.populate();
  for (const { entities } of world.live) entities.rehomesToLose = 1;
  world.fail('b');
  await world.run(20);
  world.declare('unwilled', 'a');
  expect(world.at('a').timers.size).toBeGreaterThan(0);
  for (const { recovery } of world.live) recovery.stop();
  await world.run(0);
  expect(world.live.map(({ timers }) => timers.size)).toEqual([0, 0]);
  await world.run(5000);
  expect(world.recorded).toEqual([]);
});
