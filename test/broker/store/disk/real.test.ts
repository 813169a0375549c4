import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { IdSet, MessageFormat } from '../../../../broker/model/index.ts';
import { openRealDisk } from '../../../../broker/store/index.ts';
import { SetupError } from '../../../../runtime/index.ts';
import { temporaryDirectory } from '../../../support/directory.ts';
import { range, read, readable, SOURCE } from '../rig.ts';
import { expectRefusal, open } from './real.ts';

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
  cpSync(join(import.meta.dirname, '../format-1'), directory, { recursive: true });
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
