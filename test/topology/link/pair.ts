import { pump, World } from '../harness.ts';

export const SATELLITE = { bytesPerSecond: 8000, rttMs: 600 };

/**
 * Two brokers, at two sites unless `subnet` is 'centre', on a line that charges for headers. Changes to the returned
 * `line` take effect at once.
 */
export async function pair(quality, { subnet = 'field', ...options } = {}) {
  const world = new World();
  const line = { ...quality };
  const uplinks = { a: { busyUntilMs: 0, bytes: 0 }, b: { busyUntilMs: 0, bytes: 0 } };
  world.network.quality = (from) => ({
    delayMs: line.rttMs / 2,
    jitterMs: line.rttMs / 40,
    bytesPerSecond: line.bytesPerSecond,
    uplink: uplinks[from],
  });
  const a = world.start('a', { subnet: 'centre' });
  const b = world.start('b', { subnet, join: ['a:7400'], ...options });
  await world.until(() => world.whole(), 40_000);
  await world.run(30_000);
  world.clearEvents();
  /** What the line carries in that time, both ways. */
  const bytesIn = async (durationMs) => {
    const before = uplinks.a.bytes + uplinks.b.bytes;
    await world.run(durationMs);
    return uplinks.a.bytes + uplinks.b.bytes - before;
  };
  return { world, a, b, line, bytesIn };
}

/** Keeps a lane full. `bytes` is how much of it has arrived. */
export function flood(from, to, urgency = 'live', frameBytes = 1000) {
  const frame = Buffer.alloc(frameBytes, urgency);
  const end = from.open(to.id, urgency);
  pump(end, () => frame);
  return {
    bytes: () =>
      frameBytes * (to.accepted.find(({ frames }) => frames[0]?.equals(frame))?.frames.length ?? 0),
  };
}

/** The longest that one of some small frames takes on a lane of its own. */
export async function slowestFrameMs(world, from, to) {
  const frame = Buffer.from('a small message');
  const { lane } = from.open(to.id);
  const arrived = () => to.accepted.find(({ frames }) => frames[0]?.equals(frame))?.frames.length;
  let slowestMs = 0;
  for (let count = 1; count <= 10; count++) {
    const startMs = world.scheduler.now();
    lane.send(frame);
    await world.until(() => arrived() === count, 30_000);
    slowestMs = Math.max(slowestMs, world.scheduler.now() - startMs);
    await world.run(1370);
  }
  return slowestMs;
}
