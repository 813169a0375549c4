import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { IdSet } from '../../../../broker/model/index.ts';
import { temporaryDirectory } from '../../../support/directory.ts';
import { fill, range, readable, SOURCE, synced } from '../rig.ts';
import { expectRefusal, open } from './real.ts';

function usedBytes(directory: string) {
  const sizeOf = (name) => statSync(join(directory, name), { throwIfNoEntry: false })?.size ?? 0;
  return readdirSync(directory).reduce((sum, name) => sum + sizeOf(name), 0);
}

async function bundled(name: string) {
  const outfile = join(temporaryDirectory(), 'program.mjs');
  const entryPoints = [join(import.meta.dirname, name)];
  await build({ entryPoints, outfile, bundle: true, format: 'esm', platform: 'node' });
  return outfile;
}

test('makes a private directory, reclaims space in it, and leaves other files alone', async () => {
  const directory = join(temporaryDirectory(), 'new', 'data');
  const { store } = await open(directory, { segmentBytes: 100_000, cacheBytes: 50_000 });
  writeFileSync(join(directory, 'identity'), 'mine');
  const copy = store.createCopy('q', true);
  fill(copy, 0, 500, { bytes: 1000 });
  fill(copy, 500, 1000, { bytes: 1000, persistent: false });
  await synced(store);
  expect(await readable(copy)).toEqual(range(0, 1000));
  copy.settle(IdSet.of(SOURCE, 1, 1000));
  await expect.poll(() => usedBytes(directory)).toBeLessThan(5000);
  await store.close();
  const modeOf = (path) => statSync(path).mode & 0o777;
  expect([modeOf(directory), modeOf(join(directory, 'checkpoint-a'))]).toEqual([0o700, 0o600]);
  const others = readdirSync(directory).filter((name) => !/^(journal|checkpoint)-/.test(name));
  expect(others).toEqual(['identity']);
  expect(await readable((await open(directory)).store.copies.get('q'))).toEqual([0]);
});

test('SIGKILL frees the lock and loses nothing that was synced', async () => {
  const directory = temporaryDirectory();
  const outfile = await bundled('writer-process.ts');
  for (const goal of [30, 70, 120]) {
    const child = spawn(process.execPath, [outfile, directory, String(SOURCE)]);
    onTestFinished(() => void child.kill('SIGKILL'));
    const closed = once(child, 'close');
    let last = -1;
    createInterface(child.stdout).on('line', (line) => (last = Number(line)));
    await expect.poll(() => last).toBeGreaterThan(goal);
    child.kill('SIGSTOP');
    await expectRefusal(directory, /in use by another broker: stop/);
    child.kill('SIGKILL');
    await closed;
    const { store, errors } = await open(directory);
    const served = (await readable(store.copies.get('q'))).filter((counter) => counter <= last);
    expect(served).toEqual(range(0, last + 1).filter((counter) => counter % 5 === 0));
    expect(errors).toEqual([]);
    await store.close();
  }
  expect(readdirSync(directory).filter((name) => name.startsWith('lock'))).toEqual([]);
});

test('a spell without free file descriptors delays the store, and does not stop it', async () => {
  const directory = temporaryDirectory();
  const program = [process.execPath, await bundled('crowded-process.ts'), directory];
  await promisify(execFile)('sh', ['-c', 'ulimit -n 64 && exec "$@"', 'sh', ...program]);
  const { store, errors } = await open(directory);
  expect(store.meta.entries('').map(([name]) => name)).toEqual(['a', 'b', 'c']);
  expect(errors).toEqual([]);
});
