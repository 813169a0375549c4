/** `oigy bench everyday` as users run it, on real processes. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { WORKLOADS } from '../../../bench/everyday/workloads.ts';
import { temporaryDirectory } from '../../support/directory.ts';
import { oigy, PROGRAM, ROOT } from '../../support/program.ts';

async function everyday(...words: string[]) {
  const { status, stdout, stderr } = await oigy(['bench', 'everyday', '--json', ...words]).ended;
  expect({ status, stderr }).toMatchObject({ status: 0 });
  return JSON.parse(stdout).figures;
}

test('every workload passes its checks on three brokers, and is in the manual', {
  timeout: 300_000,
}, async () => {
  const rows = await everyday('--brokers', '3', '--duration', '10ms');
  const manual = readFileSync(join(ROOT, 'docs/operating/bench.md'), 'utf8');
  for (const [at, { name }] of WORKLOADS.entries()) {
    expect(rows[at].workload).toBe(name);
    expect(rows[at].measured.oigy.operations).toBeGreaterThan(0);
    expect(manual).toContain(`\`${name}\``);
  }
});

test('a baseline takes turns with this build, and both are profiled', async () => {
  const directory = temporaryDirectory();
  const flags = ['--brokers', '1', '--duration', '100ms', '--baseline', PROGRAM, '--profile', directory];
  const [{ measured }] = await everyday('rpc', ...flags);
  expect(Object.keys(measured)).toEqual(['oigy', 'baseline']);
  const files = readdirSync(directory).sort();
  expect(files).toEqual(['rpc-1-warm-baseline-a.cpuprofile', 'rpc-1-warm-oigy-a.cpuprofile']);
  expect(JSON.parse(readFileSync(join(directory, files[1]), 'utf8')).samples.length).toBeGreaterThan(0);
});
