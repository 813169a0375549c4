import { expect, test } from 'vitest';
import { simulate } from '../../../bench/sim/simulate.ts';
import { benchmarks } from '../../../features/realtime/bench/index.ts';
import { plugins } from './features.ts';

test('the promises hold in a seed with ordinary consumers, and in one with real-time contracts', async () => {
  expect((await simulate(1, { plugins })).recoveries).toBeGreaterThan(0);
  expect((await simulate(2, { plugins, extension: benchmarks.simulation })).recoveries).toBeGreaterThan(0);
});
