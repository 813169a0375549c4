import { expect, test } from 'vitest';
import { Rates } from '../../../app/operator/rates.ts';
import { Tally } from '../../../broker/index.ts';

test('a rate follows its counter, and falls to nothing when that stands still', () => {
  let now = 0;
  let due;
  const clock = { now: () => now, after: (delayMs, run) => (due = { atMs: now + delayMs, run }) };
  const tally = new Tally();
  const rates = new Rates(clock, () => [[tally, tally]]);
  const after = (ms, each) => {
    for (const end = now + ms; now < end; ) {
      now += 100;
      tally.published += each;
      if (now >= due.atMs) due.run();
    }
    return rates.stats(tally, tally).publish_details.rate;
  };
  expect([after(3000, 5), after(6100, 20), after(5000, 0)]).toEqual([50, 200, 0]);
});
