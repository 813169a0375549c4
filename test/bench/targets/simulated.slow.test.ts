/** Every kind of fault of a scenario, on virtual time. */
import { expect, test } from 'vitest';
import { FAILOVER, fault, runOf, simulate } from './simulate.ts';

let calm;
test.each([
  ['kill', 'broker = "a"'],
  ['stop', 'broker = "a"; for = "1s"'],
  ['restart', 'broker = ["a", "c"]'],
  ['wipe', 'broker = "a"; for = "500ms"'],
  ['cut', 'broker = "a"; for = "1s"'],
  ['cut-one-way', 'link = "a-c"'],
  ['flap', 'broker = "a"; every = "1500ms"'],
])('a %s of %s is felt, and loses nothing', async (kind, more) => {
  const { flows, problems } = await runOf(FAILOVER + fault(kind, more));
  expect([problems, flows[0].delivered]).toEqual([[], 400]);
  // With the same seed, only the fault can make a difference.
  calm ??= await runOf(FAILOVER);
  expect(flows[0].steps.slice(0, 19)).toEqual(calm.flows[0].steps.slice(0, 19));
  expect(flows[0].steps).not.toEqual(calm.flows[0].steps);
});

test('a seed replays a run with random faults, and the next run has the next seed', async () => {
  const text = `${FAILOVER.replace('3', '5\nshape = "ring"')}[random]\ndo = ["kill", "freeze", "cut"]\nevery = "700ms"\nfor = "600ms"`;
  const [first, second] = (await simulate(text, { runs: 2 })).runs;
  expect((await simulate(text, { seed: 2 })).runs).toEqual([second]);
  expect(first.faults).not.toEqual(second.faults);
  expect([first.problems, second.problems]).toEqual([[], []]);
});
