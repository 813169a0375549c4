import { expect, test } from 'vitest';
import { Rates } from '../../../app/operator/rates.ts';
import { MessageCounts } from '../../../broker/index.ts';

test('a rate follows its counter, and falls to nothing when that stands still', () => {
  let now = 0;
  let due;
  const clock = { now: () => now, after: (delayMs, run) => (due = { atMs: now + delayMs, run }) };
  const counts = new MessageCounts();
  const rates = new Rates(clock, () => [[counts, counts]]);
  const after = (ms, each) => {
    for (const end = now + ms; now < end; ) {
      now += 100;
      counts.published += each;
      if (now >= due.atMs) due.run();
    }
    return rates.stats(counts, counts).publish_details.rate;
  };
  expect([after(3000, 5), after(6100, 20), after(5000, 0)]).toEqual([50, 200, 0]);
});
