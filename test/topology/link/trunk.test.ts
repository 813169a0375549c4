import { expect, test } from 'vitest';
import { flood, pair, SATELLITE } from './pair.ts';

/** Gives a broker trunk handlers whose frames come from `pull`, and records what they hear. */
function handleTrunks({ topology }, pull = () => undefined) {
  const end = { trunk: undefined, frames: [], closes: 0, onFrame: (frame) => end.frames.push(frame) };
  topology.listenToTrunks((trunk) => {
    end.trunk = trunk;
    return { pull, onFrame: (frame) => end.onFrame(frame), onClose: () => end.closes++ };
  });
  return end;
}

const bytesOf = ({ frames }) => frames.reduce((sum, { length }) => sum + length, 0);

test('a trunk is asked only for what the link can take, and takes turns with a lane', async () => {
  const { world, a, b } = await pair(SATELLITE);
  let pulledBytes = 0;
  const near = handleTrunks(a, (maxBytes) => {
    pulledBytes += maxBytes;
    return Buffer.alloc(maxBytes);
  });
  const far = handleTrunks(b);
  a.topology.trunkTo('b');
  near.trunk.wake();
  const lane = flood(a, b);
  await world.run(60_000);
  expect(pulledBytes - bytesOf(far)).toBeLessThan(SATELLITE.bytesPerSecond);
  for (const bytes of [bytesOf(far), lane.bytes()]) expect(bytes).toBeGreaterThan(170_000);
  expect(near.trunk.bytesPerSecond / SATELLITE.bytesPerSecond).toBeCloseTo(1, 1);
});

test('a frame that is not due rides on a write that is made anyway', async () => {
  const { world, a, b } = await pair(SATELLITE);
  const waiting = [Buffer.from('no hurry')];
  handleTrunks(a, (_maxBytes, isPassing) => (isPassing ? waiting.shift() : undefined));
  const far = handleTrunks(b);
  a.topology.trunkTo('b');
  await world.run(2000);
  expect(far.frames).toEqual([]);
  a.open('b').lane.send(Buffer.from('due'));
  await world.run(500);
  expect(far.frames.map(String)).toEqual(['no hurry']);
});

test('a frame that its handler refuses ends the link and both ends of the trunk', async () => {
  const { world, a, b } = await pair(SATELLITE);
  const waiting = [Buffer.from('nonsense')];
  const [near, far] = [handleTrunks(a, () => waiting.shift()), handleTrunks(b)];
  far.onFrame = () => {
    throw new Error('unreadable');
  };
  a.topology.trunkTo('b');
  near.trunk.wake();
  await world.run(1000);
  expect([near.closes, far.closes]).toEqual([1, 1]);
  expect(b.complaints).toEqual(['closed a link that sent a malformed frame']);
  await world.until(() => world.whole(), 20_000);
});

test('a link of version 1 has no trunk', async () => {
  const { a } = await pair(SATELLITE, { versions: { oldestVersion: 1, newestVersion: 1 } });
  handleTrunks(a);
  expect([a.topology.reachable('b'), a.topology.trunkTo('b')]).toEqual([true, undefined]);
});
