/** Real brokers on small file systems. An alarm must end, and must stay with its broker. Needs root, to mount them. */
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { channelTo, type TestChannel } from '../support/clients.ts';
import { startCluster } from '../support/program.ts';

const MIB = 1024 * 1024;
const MIN_FREE_MIB = 64;
const BODY = Buffer.alloc(50_000);
const ALARM = 'low on disk: publishers are blocked';
const OVER = 'the alarm is over: publishers go on';

/** Each broker has so many MiB before its alarm. */
async function brokersWith(roomMib: Record<string, number>) {
  const flags = () => ['--min-free-disk', `${MIN_FREE_MIB}MiB`];
  const cluster = await startCluster({ names: [], flags });
  for (const [name, mib] of Object.entries(roomMib)) {
    const broker = cluster.add(name);
    execFileSync('mount', [
      '--mkdir',
      '-t',
      'tmpfs',
      '-o',
      `size=${MIN_FREE_MIB + mib}m`,
      'tmpfs',
      broker.directory,
    ]);
    onTestFinished(() => void execFileSync('umount', ['--lazy', broker.directory]));
    await broker.start();
  }
  await cluster.federated();
  return cluster;
}

async function publish(channel: TestChannel, queue: string, count: number) {
  for (let sent = 0; sent < count; sent++) {
    channel.sendToQueue(queue, BODY, { persistent: true });
    if (sent % 50 === 49) await channel.waitForConfirms();
  }
  await channel.waitForConfirms();
}

async function consume(url: string, queue: string, answer: 'ack' | 'reject') {
  const channel = await channelTo(url);
  const got = { count: 0 };
  await channel.prefetch(50);
  await channel.consume(queue, (message) => (got.count++, channel[answer](message, false)));
  return got;
}

test.each([[{ a: 40 }], [{ a: 40, b: 40 }]])('dead letters end the alarm of %j', async (rooms) => {
  const cluster = await brokersWith(rooms);
  const url = cluster.broker('a').amqpUrl;
  const channel = await channelTo(url);
  await channel.assertQueue('failed');
  await channel.assertQueue('jobs', { deadLetterExchange: '', deadLetterRoutingKey: 'failed' });
  await publish(channel, 'jobs', 600);
  for (const { directory } of cluster.brokers) writeFileSync(join(directory, 'hog'), Buffer.alloc(20 * MIB));
  for (const broker of cluster.brokers) await expect.poll(() => broker.timesLogged(ALARM)).toBe(1);

  await consume(url, 'jobs', 'reject');
  await expect.poll(() => channel.count('failed')).toBe(600);
  await consume(url, 'failed', 'ack');
  await publish(channel, 'failed', 1);
  for (const broker of cluster.brokers)
    await expect.poll(() => broker.get('/api/health').catch(() => {})).toEqual({ status: 'ok' });
});

test('one full disk stops no queue of the others, wherever it was declared', async () => {
  const cluster = await brokersWith({ a: 200, b: 40, c: 200 });
  const [a, b, c] = await Promise.all(cluster.brokers.map(({ amqpUrl }) => channelTo(amqpUrl)));
  const queues = [];
  for (const [index, channel] of [a, b, c, a, b, c, a, b, c].entries()) {
    queues.push((await channel.assertQueue(`queue ${index}`)).queue);
    await publish(channel, `queue ${index}`, 10);
  }
  const sick = cluster.broker('b');
  const hog = join(sick.directory, 'hog');
  writeFileSync(hog, Buffer.alloc(60 * MIB));
  await expect.poll(() => sick.timesLogged(ALARM)).toBe(1);

  queues.push((await a.assertQueue('new')).queue);
  for (const queue of queues) {
    for (const channel of [a, c]) await publish(channel, queue, 50);
    await cluster.placed('a', queue, ({ members }) => members.toSorted().join() === 'a,c');
    expect(await b.count(queue)).toBe(queue === 'new' ? 100 : 110);
  }
  rmSync(hog);
  await expect.poll(() => sick.timesLogged(OVER)).toBe(1);
  await publish(b, 'new', 1);
});

test('a backlog is not copied to a broker that has no room for it', async () => {
  const cluster = await brokersWith({ a: 200, c: 30, b: 200 });
  const small = cluster.broker('c');
  await small.kill();
  const channel = await channelTo(cluster.broker('a').amqpUrl);
  await channel.assertQueue('photos');
  await publish(channel, 'photos', 1000);
  await small.start();
  await cluster.federated();

  await cluster.broker('b').kill();
  await cluster.placed('a', 'photos', ({ members }) => members.includes('c'));
  await publish(await channelTo(small.amqpUrl), 'photos', 100);
  await cluster.broker('b').start();
  await cluster.placed('a', 'photos', ({ members }) => members.join() === 'a,b');
  await cluster.broker('a').terminate();
  const got = await consume(small.amqpUrl, 'photos', 'ack');
  await expect.poll(() => got.count).toBeGreaterThanOrEqual(1100);
  expect(small.timesLogged(ALARM)).toBe(0);
});
