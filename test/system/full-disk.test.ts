/** A real broker on a small file system that really fills up. Needs root, to mount it. */
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { channelTo } from '../support/clients.ts';
import { startCluster } from '../support/program.ts';

const MIB = 1024 * 1024;
const MESSAGE_BYTES = 64 * 1024;

async function brokerOnSmallDisk() {
  // Without a limit, so that no alarm comes before the failed write.
  const cluster = await startCluster({ names: ['a'], flags: () => ['--min-free-disk', '0'] });
  const broker = cluster.broker('a');
  await broker.kill();
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=48m', 'tmpfs', broker.directory]);
  onTestFinished(() => void execFileSync('umount', ['--lazy', broker.directory]));
  await broker.start();
  return broker;
}

/** Publishes numbered messages, eight at a time, until it is stopped or its connection ends. */
async function publisher(url: string) {
  const channel = await channelTo(url);
  await channel.assertQueue('photos');
  const state = { sent: 0, confirmed: [] as number[], isBlocked: false, isStopped: false };
  channel.connection.on('blocked', () => (state.isBlocked = true));
  channel.connection.on('unblocked', () => (state.isBlocked = false));
  const next = () => {
    if (state.isStopped) return;
    const number = state.sent++;
    const body = Buffer.alloc(MESSAGE_BYTES, `${number},`);
    channel.sendToQueue('photos', body, { persistent: true }, (error) => {
      if (error) return;
      state.confirmed.push(number);
      next();
    });
  };
  for (let started = 0; started < 8; started++) next();
  return Object.assign(state, { next });
}

async function consumer(url: string) {
  const channel = await channelTo(url);
  const received = new Set<number>();
  await channel.assertQueue('photos');
  await channel.prefetch(16);
  await channel.consume('photos', (message) => {
    const number = Number.parseInt(message.content.toString('latin1', 0, 12), 10);
    if (message.content.equals(Buffer.alloc(MESSAGE_BYTES, `${number},`))) received.add(number);
    channel.ack(message);
  });
  return received;
}

const FULL = 'the disk is full: confirms wait until consumers or an operator make room';

test('a disk that its own backlog fills blocks publishers, until consumers drain it', async () => {
  const broker = await brokerOnSmallDisk();
  const sending = await publisher(broker.amqpUrl);
  await expect.poll(() => broker.timesLogged('low on disk: publishers are blocked')).toBeGreaterThan(0);
  sending.next();
  await expect.poll(() => sending.isBlocked).toBe(true);
  expect(sending.confirmed.length).toBeLessThan((48 * MIB) / MESSAGE_BYTES);

  sending.isStopped = true;
  const received = await consumer(broker.amqpUrl);
  await expect.poll(() => [sending.confirmed.length, received.size]).toEqual([sending.sent, sending.sent]);
  await expect.poll(() => sending.isBlocked).toBe(false);
  const again = await publisher(broker.amqpUrl);
  await expect.poll(() => again.confirmed.length).toBeGreaterThan(100);
  again.isStopped = true;
  await expect.poll(() => again.confirmed.length).toBe(again.sent);
});

test('on a disk that another program fills, a broker waits for room, and it starts and delivers without any', async () => {
  const broker = await brokerOnSmallDisk();
  const hog = join(broker.directory, 'hog');
  writeFileSync(hog, Buffer.alloc(44 * MIB));
  const sending = await publisher(broker.amqpUrl);
  await expect.poll(() => broker.timesLogged(FULL)).toBeGreaterThan(0);
  sending.isStopped = true;
  expect(sending.confirmed.length).toBeLessThan((4 * MIB) / MESSAGE_BYTES);
  rmSync(hog);
  await expect.poll(() => sending.confirmed.length).toBe(sending.sent);

  await broker.kill();
  expect(() => writeFileSync(hog, Buffer.alloc(48 * MIB))).toThrow(/ENOSPC/);
  await broker.start();
  const received = await consumer(broker.amqpUrl);
  await expect.poll(() => received.size).toBe(sending.sent);
});
