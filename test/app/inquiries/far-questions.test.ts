import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { FarQuestions } from '../../../app/inquiries/index.ts';
import { packedAnswer, unpacked } from '../../../app/inquiries/packing.ts';
import { realClock, silentLog } from '../../../runtime/index.ts';

const turn = () => new Promise((resolve) => setImmediate(resolve));

/** Watches three far brokers for a day, once a minute. Returns what that cost, and how often each was asked. */
async function watchForADay({ carriedAMinute = 0, isSpent = false }) {
  const now = { ms: 0, carriedBytes: 0 };
  const clock = Object.assign(Object.create(realClock), { now: () => now.ms });
  const mesh = { members: () => [{ id: 'self' }], isFar: () => false, carriesMessages: () => !isSpent };
  const routes = { linkTo: () => 'site centre', carriedBytes: () => now.carriedBytes };
  const questions = new FarQuestions({ clock, log: silentLog }, mesh, routes);
  const brokers = ['a', 'b', 'c'].map((broker) => ({ broker, answeredMs: -Infinity, asked: 0 }));
  let bytes = 0;
  const ask = async (each, cost) => {
    cost.bytes += 300;
    bytes += cost.bytes;
    Object.assign(each, { answeredMs: now.ms, asked: each.asked + 1 });
  };
  for (; now.ms < 86_400_000; now.ms += 60_000, now.carriedBytes += carriedAMinute) {
    questions.askLater(brokers.map((each) => ({ ...each, name: 'report', ask: (cost) => ask(each, cost) })));
    await turn();
  }
  return { bytes, asked: brokers.map(({ asked }) => asked) };
}

test('watching an idle link keeps to the allowance, and gets round to every broker', async () => {
  const { bytes, asked } = await watchForADay({});
  expect(bytes).toBeLessThan(118_000);
  expect(Math.min(...asked)).toBeGreaterThan(20);
});

test('a link that carries more is asked more, up to a hundredth of that', async () => {
  const { bytes } = await watchForADay({ carriedAMinute: 100_000 });
  expect(bytes).toBeGreaterThan(720_000);
  expect(bytes).toBeLessThan(1_440_000 + 118_000);
});

test('nothing is asked in the background over a link whose budget is spent', async () => {
  expect((await watchForADay({ isSpent: true })).bytes).toBe(0);
});

test("one vhost's rows don't shrink for resembling another's", () => {
  const secret = 'k3Jf9sLq0Zx7Vb2Nm5Tg'.repeat(10);
  const rowsWith = (vhost) => [
    { vhost: 'a', name: secret },
    { vhost, name: secret },
  ];
  expect(unpacked(packedAnswer(rowsWith('b')), 1000)).toEqual({ answer: rowsWith('b') });
  expect(packedAnswer(rowsWith('b')).length).toBeGreaterThan(packedAnswer(rowsWith('a')).length + 40);
});

test('an answer that unpacks to more than its limit is refused', () => {
  expect(() => unpacked(gzipSync(JSON.stringify('x'.repeat(2000))), 1000)).toThrow(/larger than/);
});
