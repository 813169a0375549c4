/** Every kind of fault and of flow that a scenario can have, on virtual time. */
import { expect, test } from 'vitest';
import { textOf } from '../../../bench/report/index.ts';
import { FAILOVER, fault, ms, PAIR, runOf, simulate } from './simulate.ts';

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

test('a delay ends when its time is up', async () => {
  const { flows } = await runOf(
    `${PAIR}rate = 100\n${fault('delay', 'link = "a-b"; delay = "40ms"; for = "1s"')}`,
  );
  const slow = [1500, 2500, 3500].map((atMs) => flows[0].steps.find((step) => step.atMs > atMs).p50Ms >= 40);
  expect(slow).toEqual([false, true, false]);
});

test('a flood gets most of a throttled link, and no more than all', async () => {
  const throttle = '[[fault]]\nat = 0\ndo = "throttle"\nlink = "a-b"\nbandwidth = "2mbit"';
  const { flows, problems } = await runOf(`${PAIR}size = "20KB"\nrate = 30\nmay-lose = true\n${throttle}`);
  expect([problems, flows[0].lost > 0]).toEqual([[], true]);
  expect(flows[0].shareOfCapacityLeft).toBeGreaterThan(0.8);
  expect(flows[0].shareOfCapacityLeft).toBeLessThanOrEqual(1);
});

test('a consumer that stops reading, and a backlog, hold messages back until the end', async () => {
  const text =
    '[[flow]]\nname = "x"\nrate = 10\nstop-reading = "5s"\ndeadline = "20ms"\npersistent = false\n[[flow]]\nrate = 10\nbacklog = 30\nprefetch = 1';
  const [stalled, behind] = (await runOf(text)).flows;
  expect([stalled.delivered, behind.delivered]).toEqual([100, 130]);
  expect(stalled.late).toBeGreaterThanOrEqual(48);
  expect(stalled.late).toBeLessThanOrEqual(50);
  expect(ms(behind, 50)).toBeCloseTo(3000, -2);
});

test('a backlog keeps its length behind several publishers', async () => {
  const { flows } = await runOf(
    '[[flow]]\nfrom = ["a", "a", "a"]\nto = "a"\nrate = 10\nbacklog = 30\nprefetch = 1',
  );
  expect(flows[0].perSecond).toBeCloseTo(30, 0);
  expect(ms(flows[0], 50)).toBeCloseTo(1000, -3);
});

test('wiping both holders of a backlog is a loss', async () => {
  const text = `drain = "3s"\n${FAILOVER.replace('to = "c"', 'to = []')}${fault('wipe', 'broker = ["a", "b"]')}`;
  const report = await simulate(text);
  expect(report.problems).toEqual([
    expect.stringMatching(/messages: (19\d|20\d) confirmed messages were lost/),
  ]);
  expect(textOf(report, '')).toContain('FAILED');
});
