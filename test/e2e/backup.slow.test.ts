import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { backUp, restore } from '../../app/backup/index.ts';
import { channelTo } from '../support/clients.ts';
import { apiOf, fill, numbered } from '../support/api.ts';
import { temporaryDirectory } from '../support/directory.ts';
import { oigy, ROOT, startCluster } from '../support/program.ts';

const numbersIn = async (broker, queue) =>
  (await apiOf(broker).post(`queues/%2F/${queue}/get`, { count: 1000, truncate: 8 })).map(({ payload }) =>
    payload.trim(),
  );

async function restoreAndStart(broker, file) {
  await broker.kill();
  rmSync(broker.directory, { recursive: true });
  const restored = await oigy(['restore', file, '--data', broker.directory, '--json']).ended;
  expect(restored).toMatchObject({ status: 0, stderr: '' });
  await broker.start();
  return JSON.parse(restored.stdout);
}

test('a backup of a busy broker is of one moment: a message that moves between queues is in one of them', async () => {
  const [a] = (await startCluster({ names: ['a'] })).brokers;
  const channel = await channelTo(a.amqpUrl);
  let moves = 0;
  // They go round for ever, and so segments are written and removed during the backup.
  for (const [from, to] of [
    ['left', 'right'],
    ['right', 'left'],
  ])
    await channel.assertQueue(from, { deadLetterExchange: '', deadLetterRoutingKey: to });
  await fill(
    channel,
    'left',
    numbered(100).map((number) => number.padEnd(64 * 1024)),
  );
  await channel.prefetch(5);
  for (const queue of ['left', 'right'])
    await channel.consume(queue, (message) => {
      moves++;
      try {
        channel.reject(message, false);
      } catch {
        // The broker has been killed.
      }
    });
  await expect.poll(() => moves).toBeGreaterThan(300);
  const file = join(temporaryDirectory(), 'a.backup');
  expect(await oigy(['backup', file, '--data', a.directory]).ended).toMatchObject({ status: 0 });
  expect(statSync(file).mode & 0o777).toBe(0o600);
  const { id } = await a.get('/api/nodes/a');

  expect(await restoreAndStart(a, file)).toMatchObject({ queues: 2, damage: [] });
  expect(new Set([...(await numbersIn(a, 'left')), ...(await numbersIn(a, 'right'))])).toEqual(
    new Set(numbered(100)),
  );
  expect(await a.get('/api/nodes/a')).toMatchObject({ id });
});

test('a broker that is restored from an old backup rejoins, and brings back nothing that was settled or deleted', async () => {
  const cluster = await startCluster({ names: ['a', 'b'] });
  const [a, b] = cluster.brokers;
  for (const queue of ['kept', 'deleted']) await apiOf(a).put(`queues/%2F/${queue}`, { durable: true });
  const channel = await channelTo(b.amqpUrl);
  await fill(channel, 'kept', numbered(20));
  const file = join(temporaryDirectory(), 'a.backup');
  await backUp(a.directory, file);
  await apiOf(b).post('queues/%2F/kept/get', { count: 10, ackmode: 'ack_requeue_false' });
  await fill(channel, 'kept', numbered(10, 20));
  await channel.deleteQueue('deleted');

  expect(await restoreAndStart(a, file)).toMatchObject({ messages: 20 });
  await cluster.federated();
  await fill(await channelTo(a.amqpUrl), 'kept', ['30']);
  await expect.poll(async () => new Set(await numbersIn(a, 'kept'))).toEqual(new Set(numbered(21, 10)));
  await expect.poll(() => a.get('/api/queues')).toMatchObject([{ name: 'kept' }]);
});

/** A backup of the store's sample directory, after `change` has had each of its files. */
async function sample(change = (bytes) => bytes) {
  const directory = temporaryDirectory();
  const from = join(ROOT, 'test/broker/store/format-1');
  mkdirSync(join(directory, 'data/store'), { recursive: true });
  for (const name of readdirSync(from))
    writeFileSync(join(directory, 'data/store', name), change(readFileSync(join(from, name))));
  const file = join(directory, 'sample.backup');
  await backUp(join(directory, 'data'), file);
  return { directory, file, bytes: readFileSync(file) };
}

function rewritten(bytes, from, to) {
  const body = Buffer.from(bytes.toString('latin1', 0, bytes.length - 32).replace(from, to), 'latin1');
  return Buffer.concat([body, createHash('sha256').update(body).digest()]);
}

const flipped = (bytes, at) => bytes.map((byte, index) => (index === at ? byte ^ 2 : byte));

test.each([
  ['a flipped bit', (bytes) => flipped(bytes, bytes.length - 100), 'damaged'],
  ['a flipped version', (bytes) => flipped(bytes, 'oigy backup '.length), 'damaged'],
  ['a missing end', (bytes) => bytes.subarray(0, -1), 'cut short'],
  ['nothing', () => '', 'not a backup'],
  ['a newer version', (bytes) => rewritten(bytes, 'backup 1', 'backup 2'), 'newer oigy'],
  ['a path that leads out', (bytes) => rewritten(bytes, 'store/checkpoint-a', '../outside'), 'damaged'],
])('a backup with %s is refused, and nothing is made', async (_, spoil, reason) => {
  const { directory, file, bytes } = await sample();
  writeFileSync(file, spoil(bytes));
  await expect(restore(file, join(directory, 'new/data'))).rejects.toThrow(reason);
  expect(readdirSync(directory).sort()).toEqual(['data', 'sample.backup']);
});

test('a store of a newer format is refused, and so is a directory that is in use', async () => {
  const { directory, file } = await sample((bytes) => {
    if (bytes.length === 0) return bytes;
    bytes.writeUInt32LE(99, 4);
    bytes.writeUInt32LE(crc32(bytes.subarray(0, 16)), 16);
    return bytes;
  });
  await expect(restore(file, join(directory, 'new/data'))).rejects.toThrow('newer oigy');
  expect(existsSync(join(directory, 'new'))).toBe(false);
  await expect(restore(file, join(directory, 'data'))).rejects.toThrow('not empty');
  await expect(backUp(directory, join(temporaryDirectory(), 'x'))).rejects.toThrow(
    "not a broker's data directory",
  );
});
