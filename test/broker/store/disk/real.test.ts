import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { IdSet, MessageFormat } from '../../../../broker/model/index.ts';
import { openRealDisk, openStore } from '../../../../broker/store/index.ts';
import { realClock, realRandom, SetupError, silentLog } from '../../../../runtime/index.ts';
import { temporaryDirectory } from '../../../support/directory.ts';
import { fill, range, read, readable, SOURCE, synced } from '../rig.ts';

async function open(directory: string, sizes = {}) {
  const errors: unknown[] = [];
  const log = { ...silentLog, error: (fields) => errors.push(fields) };
  const runtime = { clock: realClock, random: realRandom, log };
  const store = await openStore({ ...sizes, runtime, disk: await openRealDisk(directory) });
  onTestFinished(() => store.close());
  return { store, errors };
}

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

async function expectRefusal(directory: string, pattern: RegExp) {
  const error = await openRealDisk(directory).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(SetupError);
  expect(error.message.split('\n')).toEqual([expect.stringMatching(pattern)]);
  expect(error.message).toContain(directory);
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

test('of many that open a directory at once, never two get it', async () => {
  const directory = temporaryDirectory();
  const results = await Promise.allSettled(range(0, 6).map(() => openRealDisk(directory)));
  const winners = results.filter((result) => result.status === 'fulfilled');
  expect(winners.length).toBeLessThanOrEqual(1);
  await winners[0]?.value.close();
  await (await openRealDisk(directory)).close();
  expect(readdirSync(directory)).toEqual([]);
});

test('brokers that start at once can make their directories under one new parent', async () => {
  const parent = join(temporaryDirectory(), 'var', 'lib', 'oigy');
  const disks = await Promise.all(['a', 'b', 'c'].map((name) => openRealDisk(join(parent, name))));
  for (const disk of disks) await disk.close();
  expect(readdirSync(parent).sort()).toEqual(['a', 'b', 'c']);
});

test.runIf(process.platform === 'linux')(
  'locks a directory whose path is too long for a socket',
  async () => {
    const directory = join(temporaryDirectory(), 'long'.repeat(40));
    const disk = await openRealDisk(directory);
    await expectRefusal(directory, /in use/);
    await disk.close();
    expect(readdirSync(directory)).toEqual([]);
  },
);

test('a path that cannot be a directory gets one line that says what to do', async () => {
  const file = join(temporaryDirectory(), 'file');
  writeFileSync(file, '');
  await expectRefusal(join(file, 'data'), /ENOTDIR.*--data/);
  await expect(openRealDisk(file)).rejects.toThrow(SetupError);
});

// Never write these files again: every later version must open them as they are.
test('opens a data directory of format 1', async () => {
  const directory = temporaryDirectory();
  cpSync(join(import.meta.dirname, 'format-1'), directory, { recursive: true });
  const { store, errors } = await open(directory);
  expect(Array.from(store.copies.keys()).sort()).toEqual(['empty', 'orders', 'späť']);
  expect(store.meta.entries('')).toEqual([
    ['early', Buffer.from([0, 255])],
    ['late', Buffer.from('value')],
  ]);
  const orders = store.copies.get('orders');
  expect(await readable(orders)).toEqual([20, 21, 22, 23, 26, 27, 28, 29]);
  const settled = IdSet.of(SOURCE, 0, 20);
  settled.add(SOURCE, 24);
  expect(orders.settled.sources).toEqual(settled.sources);
  expect(orders.record).toEqual({ epoch: 2, home: 'b', revision: 1, holders: ['b', 'a'] });
  expect(orders.stamped(SOURCE, 20)).toMatchObject({ epoch: 1, sequence: 20, returns: 3 });
  expect(orders.stamped(SOURCE, 21)).toMatchObject({ epoch: 0, sequence: 77, returns: 0 });
  expect(orders.stamped(SOURCE, 20).ageMs).toBeGreaterThan(20_000);
  const other = store.copies.get('späť');
  expect([other.priority(5, 0), other.ttlMs(5, 0), other.held.size]).toEqual([9, 60_000, 2]);
  for (const counter of [0, 1]) {
    expect(await read(other, 5, counter)).toMatchObject({
      format: MessageFormat.amqp10,
      exchange: 'events',
      routingKey: 'a.b',
      persistent: true,
      priority: 9,
      ttlMs: 60_000,
      properties: Buffer.from('head'),
      body: Buffer.from('shared'),
    });
  }
  expect(errors).toEqual([]);
});
