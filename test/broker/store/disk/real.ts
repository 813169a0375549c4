import { expect, onTestFinished } from 'vitest';
import { openRealDisk, openStore } from '../../../../broker/store/index.ts';
import { realClock, realRandom, SetupError, silentLog } from '../../../../runtime/index.ts';

export async function open(directory: string, sizes = {}) {
  const errors: unknown[] = [];
  const log = { ...silentLog, error: (fields) => errors.push(fields) };
  const runtime = { clock: realClock, random: realRandom, log };
  const store = await openStore({ ...sizes, runtime, disk: await openRealDisk(directory) });
  onTestFinished(() => store.close());
  return { store, errors };
}

export async function expectRefusal(directory: string, pattern: RegExp) {
  const error = await openRealDisk(directory).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(SetupError);
  expect(error.message.split('\n')).toEqual([expect.stringMatching(pattern)]);
  expect(error.message).toContain(directory);
}
