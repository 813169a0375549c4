import { expect, test } from 'vitest';
import { simulate } from '../../../bench/sim/simulate.ts';
import { benchmarks } from '../../../features/realtime/bench/index.ts';
import { plugins } from './features.ts';

test.for([
  ['ordinary consumers', undefined],
  ['real-time contracts', benchmarks.simulation],
] as const)('the promises hold in two seeds with %s', async ([, extension]) => {
  let recoveries = 0;
  for (const seed of [1, 2]) recoveries += (await simulate(seed, { plugins, extension })).recoveries;
  expect(recoveries).toBeGreaterThan(0);
});

test('a seed replays exactly', async () => {
  const transcript = async () => {
    const lines: string[] = [];
    await simulate(7, { plugins, trace: (line) => lines.push(line) });
    return lines;
  };
  const first = await transcript();
  expect(first.join('\n')).toContain('FAULT');
  expect(await transcript()).toEqual(first);
});
