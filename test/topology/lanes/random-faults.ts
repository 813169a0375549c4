/** Lanes under random faults. The quick tier runs the first seed, and the slow tier the others. */
import { expect, test } from 'vitest';
import { World } from '../harness.ts';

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

export function testRandomFaults(seeds, routeSeeds) {
  test.each(seeds)(
    'under random faults, frames come once and in order, and both ends agree what is closed (seed %i)',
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

  test.each(routeSeeds)('under random cuts, no lane closes while a route remains (seed %i)', async (seed) => {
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
  });
}
