import { join } from 'node:path';
import { expect, test } from 'vitest';
import { launch, ROOT } from '../support/program.ts';
import { TARGETS } from './targets/index.ts';

const fuzz = (...words: string[]) =>
  launch([process.execPath, join(ROOT, 'scripts/run-source.js'), 'test/fuzz/main.ts', ...words]).ended;

test('a quick share of every target finds nothing, and has cases on both sides of its checks', async () => {
  const { status, stdout, stderr } = await fuzz();
  expect(stdout.trim().split('\n')).toEqual(
    Object.keys(TARGETS).map((name) =>
      expect.stringMatching(
        new RegExp(`^${name}: \\d+ cases, [1-9]\\d+ taken, [1-9]\\d+ refused, 0 failures$`),
      ),
    ),
  );
  expect([status, stderr]).toEqual([0, '']);
}, 300_000);

test.for([
  ['store', '70000373', 'a counter whose range would end at 2^53'],
  ['store', '70004696', 'a time that would grow past 2^53'],
  ['store', '70048688', 'an age that would grow past 2^53'],
  ['store', '71280708', 'a time that would grow past what can be read'],
])('%s passes seed %s: %s', async ([target, seed]) => {
  const { status, stdout } = await fuzz(target, '--cases', '1', '--seed', seed);
  expect([status, stdout]).toEqual([0, expect.stringContaining(' 0 failures')]);
});

test('the harness notices each kind of failure, and names the seed of its case', async () => {
  const { status, stdout } = await fuzz('faulty-throw', 'faulty-buffer', 'faulty-wait', 'faulty-heap');
  expect(stdout).toMatch(/SyntaxError.*a buffer of 1073741824 bytes.*never comes.*(memory limit|grew past)/s);
  const seeds = new Set(stdout.match(/(?<=--cases 1 --seed )\d+/g));
  expect([status, seeds.size]).toEqual([1, 1]);
  const replay = await fuzz('faulty-loop', '--cases', '1', '--work-ms', '300', '--seed', ...seeds);
  expect(replay.stdout).toContain('a case took over 300 ms');
});
