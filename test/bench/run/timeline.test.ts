import { expect, test } from 'vitest';
import { Timeline } from '../../../bench/run/timeline.ts';
import { readScenario } from '../../../bench/scenario/read.ts';
import { Scheduler } from '../../../bench/sim/scheduler.ts';

const CRASH = expect.stringContaining('broker a ended by itself');

/** The problems of a run of one broker, with these faults, each for a second, at 2 s, 2.5 s and so on. */
async function problemsOf(kinds, crashAtMs) {
  const faults = kinds.map(
    (kind, at) => `[[fault]]\nat = "${2 + at / 2}s"\ndo = "${kind}"\nbroker = "a"\nfor = "1s"\n`,
  );
  const [variant] = readScenario('test', faults.join('')).variants;
  const clock = new Scheduler();
  const becomes = (pid) => async () => Object.assign(machine, { pid });
  const ended = becomes(undefined);
  const machine = { pid: 1, start: becomes(2), kill: ended, terminate: ended, freeze() {}, thaw() {} };
  const nothing = () => {};
  const timeline = new Timeline(variant, { clock, machines: new Map([['a', machine]]) }, nothing, nothing);
  if (crashAtMs !== undefined) clock.after(crashAtMs, () => void ended());
  timeline.start(0);
  await clock.run(variant.durationMs);
  timeline.noteCrashes();
  return timeline.problems;
}

test.each(['kill', 'stop', 'restart', 'wipe', 'freeze'])(
  'a broker that ends by itself, before or after a %s, fails the run',
  async (kind) => {
    expect(await problemsOf([kind], 1000)).toEqual([CRASH]);
    expect(await problemsOf([kind], 5000)).toEqual([CRASH]);
  },
);

test('a broker that faults have ended did not end by itself', async () => {
  expect(await problemsOf(['kill', 'stop', 'wipe', 'freeze', 'restart'])).toEqual([]);
});
