/** Random federations and random requests, on virtual time. QOS_SEEDS=200 runs more of them. */
import { expect, test } from 'vitest';
import { AdmissionRefusal } from '../../../../features/realtime/subscriptions/index.ts';
import { seededRandom } from '../../../../runtime/index.ts';
import { hard, MBIT, rig } from '../rig.ts';

const SEEDS = Array.from({ length: Number(process.env.QOS_SEEDS ?? 8) }, (_, index) => index + 1);

async function randomLine(seed: number) {
  const random = seededRandom(seed);
  const pick = <T>(items: readonly T[]) => items[random.below(items.length)];
  const count = 2 + random.below(3);
  const lines = Array.from({ length: count - 1 }, () => ({
    bytesPerSecond: pick([0.25, 0.5, 1, 2, 2, 4]) * MBIT,
    delayMs: pick([0.2, 1, 5, 20]),
  }));
  const world = await rig({ brokers: count, shape: 'line' }, (a) => lines[a], seed);
  return { ...world, lines, random, pick };
}

test.each(SEEDS)(
  'no admitted set misses a deadline, under floods and an over-sender (seed %i)',
  async (seed) => {
    const r = await randomLine(seed);
    const { brokers, pick, random } = r;
    const slowest = Math.min(...r.lines.map((line) => line.bytesPerSecond));
    await r.flood(brokers[0], brokers.at(-1));
    await r.flood(brokers.at(-1), brokers[0]);
    await r.wait(500);

    const admitted = [];
    let refused = 0;
    for (let index = 0; refused < 12 && index < 80; index++) {
      const [origin, home, subscriber] = [pick(brokers), pick(brokers), pick(brokers)];
      if (origin === home && home === subscriber) continue;
      const periodMs = pick([20, 30, 50, 100, 250, 500]);
      const bytes = 8 + random.below((slowest * periodMs) / 5000);
      const deadlineMs = Math.ceil(periodMs * pick([0.5, 1, 1, 2, 5]));
      const name = `q${index}`;
      await r.declare(home, name, pick([1, 1, 2]));
      try {
        const subscribed = await r.subscribe(
          subscriber,
          name,
          hard(bytes, periodMs, { deadlineMs, from: [origin.name] }),
        );
        admitted.push({ ...subscribed, origin, name, bytes, periodMs, deadlineMs });
      } catch (error) {
        if (!(error instanceof AdmissionRefusal)) throw error;
        refused++;
      }
    }
    expect(admitted.length).toBeGreaterThan(1);
    expect(refused).toBeGreaterThan(0);

    // All at once is the worst case. The longest key that the reservation allows for makes it worse.
    const together = random.below(2) === 0;
    const [greedy, ...orderly] = admitted;
    const stops = admitted.map((each) => {
      const send = () => r.publish(each.origin, each.name, each.bytes, 'k'.repeat(94));
      const periodMs = each === greedy ? each.periodMs / 10 : each.periodMs;
      return r.every(each.origin, periodMs, send, together ? 0 : random.below(each.periodMs));
    });
    await r.wait(1999);
    for (const stop of stops) stop();
    await r.wait(Math.max(...orderly.map(({ deadlineMs }) => deadlineMs)));
    for (const { name, got, late, periodMs } of orderly) {
      expect({ name, late: late().map(({ latencyMs }) => Math.round(latencyMs)) }).toEqual({
        name,
        late: [],
      });
      expect(got.length).toBeGreaterThanOrEqual(Math.floor(1999 / periodMs));
    }
  },
);

/**
 * The test's own, simple notion of a deadline that the path can meet: each link has a whole period, and 12 ms for
 * a chunk in the way and the broker, beside its delay. A message costs 160 bytes, and 150 for each chunk.
 */
test.each(SEEDS)('every set within seven tenths of the capacity is admitted (seed %i)', async (seed) => {
  const r = await randomLine(seed);
  const { brokers, lines, pick, random } = r;
  const [first, last] = [brokers[0], brokers.at(-1)];
  const slowest = Math.min(...lines.map((line) => line.bytesPerSecond));
  const chunkBytes = Math.max(256, slowest * 0.006 - 150);
  const count = 1 + random.below(12);
  let share = 0;
  for (let index = 0; index < count; index++) {
    const periodMs = pick([250, 400, 1000, 2000, ...(slowest >= 2 * MBIT ? [40, 50, 100] : [])]);
    const allowedBytes = (0.7 * slowest * periodMs) / 1000 / count;
    const costOf = (bytes: number) =>
      bytes + 160 + 150 * lines.length * Math.ceil((bytes + 160) / chunkBytes);
    let bytes = Math.floor(allowedBytes);
    while (bytes > 1 && costOf(bytes) > allowedBytes) bytes--;
    share += (1000 * costOf(bytes)) / periodMs / slowest;
    if (share > 0.7) break;
    const deadlineMs = Math.ceil(
      lines.reduce((sum, { delayMs }) => sum + periodMs + 12 + 2 * delayMs + (1000 * 400) / slowest, 2),
    );
    await r.declare(pick([first, last]), `q${index}`);
    await r.subscribe(last, `q${index}`, hard(bytes, periodMs, { deadlineMs, from: [first.name] }));
  }
  expect(share).toBeGreaterThan(0.5);
  expect((await r.list(first)).every(({ state }) => state === 'admitted')).toBe(true);
});
