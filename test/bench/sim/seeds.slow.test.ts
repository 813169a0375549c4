import { expect, test } from 'vitest';
import { simulate } from '../../../bench/sim/simulate.ts';
import { benchmarks } from '../../../features/realtime/bench/index.ts';
import { plugins } from './features.ts';

const SEEDS_PER_TEST = 25;

test.for([1, 26, 51, 76, 101, 126, 151, 176])('the promises hold in the seeds from %i', async (first) => {
  let recoveries = 0;
  for (let seed = first; seed < first + SEEDS_PER_TEST; seed++)
    recoveries += (await simulate(seed, { plugins })).recoveries;
  expect(recoveries).toBeGreaterThan(0);
});

test('the promises hold for consumers with real-time contracts, and no reservation is left behind', async () => {
  let recoveries = 0;
  for (let seed = 1; seed <= 15; seed++)
    recoveries += (await simulate(seed, { plugins, extension: benchmarks.simulation })).recoveries;
  expect(recoveries).toBeGreaterThan(0);
});

test.for([1, 11])('the promises hold between sites, in the seeds from %i', async (first) => {
  let recoveries = 0;
  for (let seed = first; seed < first + 10; seed++)
    recoveries += (await simulate(seed, { plugins, hasSites: true })).recoveries;
  expect(recoveries).toBeGreaterThan(0);
});

test('the promises hold through phases of faults that come while tombstones are collected', async () => {
  for (const seed of [1, 2])
    expect((await simulate(seed, { plugins, faultPhases: 6 })).virtualMs).toBeGreaterThan(120_000);
});

test.for([
  { seed: 7, hasSites: false },
  { seed: 192, hasSites: true },
])('seed $seed replays exactly', async ({ seed, hasSites }) => {
  const transcript = async () => {
    const lines: string[] = [];
    await simulate(seed, { plugins, hasSites, trace: (line) => lines.push(line) });
    return lines;
  };
  const first = await transcript();
  expect(first.join('\n')).toContain('FAULT');
  expect(await transcript()).toEqual(first);
});
