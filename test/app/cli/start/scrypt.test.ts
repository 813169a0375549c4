import { spawn } from 'node:child_process';
import { scryptSync } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { scryptInChild } from '../../../../app/cli/start/scrypt.ts';
import { scryptInThreadPool } from '../../../../runtime/scrypt.ts';

vi.mock('node:child_process', { spy: true });
vi.mock('../../../../runtime/scrypt.ts', { spy: true });

const JOB = ['pässword', Buffer.from('salt'), 32, { cost: 1024, blockSize: 8, parallelization: 1 }];
const KEY = scryptSync(...JOB);
const children = () => vi.mocked(spawn).mock.results.map(({ value }) => value);

test('hashes in a row share one child, which then ends', async () => {
  vi.clearAllMocks();
  const scrypt = scryptInChild();
  expect([await scrypt(...JOB), await scrypt(...JOB)]).toEqual([KEY, KEY]);
  expect(scryptInThreadPool).not.toHaveBeenCalled();
  await expect.poll(() => children().map(({ signalCode }) => signalCode)).toEqual(['SIGKILL']);
});

test('a hash is computed here if its child dies, and the next gets a new child', async () => {
  vi.clearAllMocks();
  const scrypt = scryptInChild();
  const key = scrypt(...JOB);
  children()[0].kill();
  expect([await key, await scrypt(...JOB)]).toEqual([KEY, KEY]);
  expect(scryptInThreadPool).toHaveBeenCalledOnce();
});

test('a hash is computed here if no child can start', async () => {
  expect(await scryptInChild('/no/such/node')(...JOB)).toEqual(KEY);
});
