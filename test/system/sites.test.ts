/** The main cases of `oigy bench sites`, in a short form. Needs root, iproute2, nftables and Mosquitto. */
import { expect, test } from 'vitest';
import { oigy } from '../support/program.ts';

const CASES = [
  'reading',
  'local',
  'cut',
  'resume',
  'mobile',
  'subscriber',
  'reading-bridge',
  'reading-mosquitto',
];

test('a link between sites carries few bytes, and loses nothing to cuts', { timeout: 600_000 }, async () => {
  const { status, stdout, stderr } = await oigy(['bench', 'sites', ...CASES, '--duration', '12s', '--json'])
    .ended;
  expect({ status, stderr }).toMatchObject({ status: 0 });
  const { figures } = JSON.parse(stdout);
  const valuesOf = (name, measure) =>
    figures
      .filter((each) => each.case === name && each.measure.startsWith(measure))
      .map(({ value }) => value);
  const within = (least, most) => expect.toSatisfy((value) => value >= least && value < most);

  // A reading's UUID alone has 16 random bytes. A bridge sends all 200, in a packet of their own.
  expect(valuesOf('reading', 'Bytes a reading')).toEqual([within(16, 200), within(16, 200)]);
  expect(valuesOf('local', 'Bytes a reading')).toEqual([within(0, 5.01), within(0, 5.01)]);
  for (const baseline of ['reading-bridge', 'reading-mosquitto'])
    expect(valuesOf(baseline, 'Bytes a reading')).toEqual([within(266, 1000)]);
  expect(['cut', 'resume', 'mobile'].flatMap((name) => valuesOf(name, 'Delivered'))).toEqual([
    41, 11, 10, 10,
  ]);
});
