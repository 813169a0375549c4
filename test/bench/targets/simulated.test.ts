/** Scenarios on virtual time, where times can be asserted. */
import { expect, test } from 'vitest';
import { htmlOf } from '../../../bench/report/index.ts';
import { FAILOVER, fault, ms, runOf, simulate } from './simulate.ts';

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
