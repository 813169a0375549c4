/** Scenarios on virtual time, where times can be asserted. */
import { expect, test } from 'vitest';
import { htmlOf, textOf } from '../../../bench/report/index.ts';
import { FAILOVER, fault, ms, PAIR, runOf, simulate } from './simulate.ts';

test('a frozen home shows as a pause, a recovery, and missed deadlines until then', async () => {
  const { flows, effects, recoveries, problems } = await runOf(FAILOVER + fault('freeze', 'broker = "a"'));
  const [{ deliveryPauseMs, confirmPauseMs, onTimeAgainMs, isOver }] = effects;
  expect([problems, isOver]).toEqual([[], true]);
  expect(flows[0]).toMatchObject({ sent: 400, delivered: 400, lost: 0 });
  expect(recoveries).toMatchObject([{ record: { failed: 'a' } }]);
  for (const figure of [deliveryPauseMs, confirmPauseMs, onTimeAgainMs])
    expect(Math.abs(figure - (recoveries[0].endMs - 2000))).toBeLessThan(60);
  // One message was due every 10 ms, and 320 after the warm-up.
  expect(Math.abs(flows[0].late - (deliveryPauseMs - 50) / 10)).toBeLessThan(3);
  expect(flows[0].missedPerThousand).toBeCloseTo((1000 * flows[0].late) / 320);
});

test("latency counts from when a message was due, also while the publisher's window is full", async () => {
  const { flows } = await runOf(
    `duration = "4s"\n[[flow]]\nrate = 20\nin-flight = 1\n${fault('freeze', 'broker = "a"; for = "1s"')}`,
  );
  // A third of the messages were due during the freeze, and only one of them was sent then.
  expect(ms(flows[0], 90)).toBeGreaterThan(500);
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

test('the report marks faults and phases, and keeps a title as text', async () => {
  const html = htmlOf(
    await simulate(`title = "<img src=x>"\n${FAILOVER}${fault('freeze', 'broker = "a"')}`),
    '',
  );
  for (const text of [
    '>freeze a</text>',
    '<title>detection for a: ',
    'Latency by percentile',
    'deadline, 50 ms',
  ])
    expect(html).toContain(text);
  expect(html).not.toMatch(/<img|<script|NaN|undefined|Infinity/);
});
