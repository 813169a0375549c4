import { describe, expect, test } from 'vitest';
import { MAX_FRAME_BYTES, Service } from '../../../topology/index.ts';
import { pump, World } from '../harness.ts';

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

  test('takes the largest frame, asks for a pause, and drains', async () => {
    const { world, a, far } = await setUp();
    const end = a.open(peer);
    const frame = Buffer.alloc(MAX_FRAME_BYTES, 'pattern');
    expect(end.lane.send(frame)).toBe(false);
    expect(() => end.lane.send(Buffer.allocUnsafe(MAX_FRAME_BYTES + 1))).toThrow(/over the limit/);
    await world.until(() => end.drains === 1 && far.accepted[0].frames.length === 1, 1000);
    expect(far.accepted[0].frames[0].equals(frame)).toBe(true);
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
    const bare = await sentOver(15_000);
    for (let count = 0; count < 100; count++) a.open(peer).lane.send(Buffer.from('x'));
    await world.run(1000);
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

describe('under random faults', () => {
  const IDS = ['a', 'b', 'c', 'd', 'e'];
  const SHAPES = [undefined, ['ab', 'bc', 'cd', 'de', 'ea'], ['ab', 'ac', 'bd', 'cd', 'de']];

  /** Both ends number their frames. The opener's first frame names the lane. */
  function sendNext(end, random) {
    const frame = Buffer.alloc(
      8 + (random.below(10) === 0 ? random.below(150_000) : random.below(200)),
      end.sent,
    );
    frame.writeUInt32BE(end.name ?? 0);
    frame.writeUInt32BE(end.sent++, 4);
    end.lane.send(frame);
  }

  async function storm(seed, inflict) {
    const world = new World(seed);
    const { random } = world;
    const pick = (items) => items[random.below(items.length)];
    const delayMs = pick([0.5, 5, 40]);
    world.network.quality = () => ({ delayMs, jitterMs: delayMs / 2, bytesPerSecond: 5e6 });
    await world.form(IDS, inflict.shape ?? pick(SHAPES));
    const opened = [];
    const accepted = () => IDS.flatMap((id) => world.brokers[id].accepted);
    for (let step = 0; step < 150; step++) {
      const [from, to] = [pick(IDS), pick(IDS)];
      if (random.below(6) === 0) {
        const end = world.brokers[from].open(to, pick(['control', 'live', 'bulk']));
        opened.push(Object.assign(end, { name: opened.length, sent: 0 }));
        sendNext(end, random);
      }
      for (const end of [...opened, ...accepted()]) {
        end.sent ??= 0;
        if (!end.closed && random.below(8) === 0) sendNext(end, random);
      }
      const closing = random.below(25) === 0 && pick(opened);
      if (closing) Object.assign(closing, { closed: true }).lane.close();
      inflict(world, step, from, to);
      await world.run(random.below(120));
    }
    world.network.healAll();
    for (const { process } of world.live()) process.thaw();
    await world.run(10_000);
    expect(world.whole()).toBe(true);
    return { opened, accepted: accepted() };
  }

  function check({ opened, accepted }) {
    for (const { frames } of [...opened, ...accepted]) {
      const intact = (frame, index) =>
        frame.readUInt32BE(4) === index && frame.subarray(8).equals(Buffer.alloc(frame.length - 8, index));
      expect(frames.every(intact)).toBe(true);
    }
    for (const near of opened) {
      const [far, ...twins] = accepted.filter(({ frames }) => frames[0]?.readUInt32BE(0) === near.name);
      expect(twins).toHaveLength(0);
      const ended = near.closed || near.closes > 0;
      const seen = ended ? [far?.closes ?? 1] : [far.closes, far.frames.length, near.frames.length];
      expect(seen).toEqual(ended ? [1] : [0, near.sent, far.sent ?? 0]);
    }
    expect(accepted.filter(({ frames, closes }) => frames.length === 0 && closes !== 1)).toHaveLength(0);
  }

  const seeds = Array.from({ length: Number(process.env.OIGY_SEEDS ?? 25) }, (_, index) => index + 1);

  test.each(seeds)(
    'frames come once and in order, and both ends agree what is closed (seed %i)',
    async (seed) => {
      const outcome = await storm(seed, ({ network, random, brokers }, _step, from, to) => {
        const faults = [
          () => network.cut(from, to),
          () => network.cutOneWay(from, to),
          () => network.heal(from, to),
          () => network.heal(from, to),
          () => brokers[from].process.freeze(),
          () => IDS.forEach((id) => brokers[id].process.thaw()),
          () => IDS.forEach((id) => brokers[id].process.thaw()),
        ];
        faults[random.below(12)]?.();
      });
      expect(outcome.opened.length).toBeGreaterThan(5);
      check(outcome);
    },
  );

  test.each(seeds.slice(0, seeds.length / 2))(
    'no lane closes while a route remains (seed %i)',
    async (seed) => {
      const cutOne = ({ network }, step, from, to) => {
        if (step % 50 === 0 || step % 50 === 3) network.cut(from, to);
        if (step % 50 === 25) network.healAll();
      };
      const outcome = await storm(
        seed,
        Object.assign(cutOne, { shape: IDS.flatMap((a) => IDS.map((b) => a + b)) }),
      );
      check(outcome);
      expect(outcome.opened.filter(({ closes }) => closes > 0)).toHaveLength(0);
    },
  );
});
