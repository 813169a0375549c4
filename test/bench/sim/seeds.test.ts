import { expect, test } from 'vitest';
import { simulate } from '../../../bench/sim/simulate.ts';
import { benchmarks } from '../../../features/realtime/bench/index.ts';
import { plugins } from './features.ts';

test('the promises hold in a seed with ordinary consumers, and in one with real-time contracts', async () => {
  for (const options of [{ plugins }, { plugins, extension: benchmarks.simulation }]) {
    // A seed's faults change with any change of timing, and some seeds need no recovery.
    let recoveries = 0;
    for (let seed = 1; seed <= 5 && recoveries === 0; seed++)
      ({ recoveries } = await simulate(seed, options));
    expect(recoveries).toBeGreaterThan(0);
  }
});
