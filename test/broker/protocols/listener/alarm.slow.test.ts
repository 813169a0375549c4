/** Whole brokers and real clients. Only the readings of free space and memory are the test's. */
import { once } from 'node:events';
import { basename } from 'node:path';
import { afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { loadSettings } from '../../../../app/settings/index.ts';
import { ResourceAlarm } from '../../../../app/resources/alarm.ts';
import { MemoryGauge } from '../../../../app/resources/memory.ts';
import { listenForClients } from '../../../../broker/protocols/listener/index.ts';
import { Method } from '../../../../broker/protocols/amqp091/methods.ts';
import { realClock, Signal, silentLog } from '../../../../runtime/index.ts';
import { startScriptedBroker } from '../amqp091/scripted-broker.ts';
import { bare, declare, openChannel, publish, RawClient } from '../amqp091/raw-client.ts';
import { connectAmqplib, freshName } from '../../../support/clients.ts';
import { connectRhea, openReceiver, openSender } from '../amqp10/clients.ts';
import { encode, kindOf, RawClient as RawClient10 } from '../amqp10/raw-client.ts';
import { apiOf } from '../../../support/api.ts';
import { startTestBrokers } from '../../../support/brokers.ts';

const disk = vi.hoisted(() => ({ freeOfA: 300e6, readings: 0 }));
vi.mock('node:fs/promises', async (original) => ({
  ...(await original()),
  async statfs(path) {
    const isA = basename(path) === 'a';
    if (isA) disk.readings++;
    return { bsize: 1000, blocks: 1e6, bavail: (isA ? disk.freeOfA : 1e9) / 1000 };
  },
}));

let a;
let b;

beforeAll(async () => {
  [a, b] = await startTestBrokers(2, { 'max-memory': '100%' });
});

async function setFree(bytes) {
  if (disk.freeOfA === bytes) return;
  disk.freeOfA = bytes;
  const before = disk.readings;
  await expect.poll(() => disk.readings).toBeGreaterThan(before);
}
const fill = () => setFree(255e6);
const free = () => setFree(300e6);
afterEach(free);

async function client(broker) {
  const connection = await connectAmqplib(broker.amqpUrl);
  const events = [];
  connection.on('blocked', (reason) => events.push(reason)).on('unblocked', () => events.push('unblocked'));
  const channel = await connection.createConfirmChannel();
  return { connection, channel, events };
}

async function queueOf({ channel }, messages = 0) {
  const { queue } = await channel.assertQueue(freshName());
  for (let count = 0; count < messages; count++)
    channel.sendToQueue(queue, Buffer.from(`${count}`), { persistent: true });
  await channel.waitForConfirms();
  return queue;
}

const depth = async ({ channel }, queue) => (await channel.checkQueue(queue)).messageCount;

test('a publisher is blocked when it publishes, and goes on in order when there is room again', async () => {
  const [publisher, other] = [await client(a), await client(a)];
  expect(publisher.connection.connection.serverProperties.capabilities['connection.blocked']).toBe(true);
  const queue = await queueOf(publisher);
  await fill();
  await depth(publisher, queue);
  expect(publisher.events).toEqual([]);

  for (const body of 'abc') publisher.channel.sendToQueue(queue, Buffer.from(body));
  await expect.poll(() => publisher.events).toEqual(['low on disk']);
  expect(await depth(other, queue)).toBe(0);
  await free();
  await publisher.channel.waitForConfirms();
  expect([publisher.events, other.events]).toEqual([['low on disk', 'unblocked'], []]);
  for (const body of 'abc') expect(String((await other.channel.get(queue)).content)).toBe(body);
});

test('a publisher that was already waiting for room is told too', async () => {
  const broker = await startScriptedBroker();
  const alarm = { reason: undefined, changed: new Signal() };
  const listener = await listenForClients({ ...broker.options, alarm });
  onTestFinished(() => void listener.close());
  const { connection, channel, events } = await client({ amqpUrl: `amqp://127.0.0.1:${listener.port}` });
  broker.state.congested = true;
  for (const body of 'ab') channel.sendToQueue('q', Buffer.from(body));
  await expect.poll(() => broker.receipts.length).toBe(1);
  await connection.createChannel();
  alarm.reason = 'low on memory';
  alarm.changed.emit();
  await expect.poll(() => events).toEqual(['low on memory']);
  alarm.reason = undefined;
  alarm.changed.emit();
  broker.makeRoom();
  await expect.poll(() => [events.at(-1), broker.receipts.length]).toEqual(['unblocked', 2]);
});

test('consumers drain, on this broker and through another, and queues can be purged and deleted', async () => {
  const [here, there] = [await client(a), await client(b)];
  const queues = [await queueOf(here, 3000), await queueOf(here, 3000), await queueOf(there, 3000)];
  const spare = await queueOf(here, 5);
  await fill();
  for (const [index, { connection }] of [here, there, here].entries()) {
    const channel = await connection.createChannel();
    let got = 0;
    await channel.prefetch(100);
    await channel.consume(queues[index], (message) => (got++, channel.ack(message)));
    await expect.poll(() => got).toBe(3000);
    await channel.close();
    expect(await depth(here, queues[index])).toBe(0);
  }
  expect(await there.channel.purgeQueue(spare)).toEqual({ messageCount: 5 });
  await here.channel.deleteQueue(spare);
  expect(here.events).toEqual([]);
});

test("a client that didn't ask is blocked without being told", async () => {
  const other = await client(a);
  const queue = await queueOf(other);
  const raw = await RawClient.open(a.amqpPort);
  await fill();
  raw.send(publish(1, queue, 'held'), openChannel(2));
  await raw.expect('channel.open-ok');
  expect(await depth(other, queue)).toBe(0);
  await free();
  await raw.send(declare(1, queue, 1)).expect('queue.declare-ok');
  expect(await depth(other, queue)).toBe(1);
});

test('neither hanging up nor an open transaction gets a message past the alarm', async () => {
  const other = await client(a);
  const queue = await queueOf(other);
  const [leaver, committer] = [await RawClient.open(a.amqpPort), await RawClient.open(a.amqpPort)];
  await committer.send(bare(1, Method.txSelect), publish(1, queue, 'kept')).expect('tx.select-ok');
  await committer.sync();
  await fill();
  await leaver.sendAndLeave(publish(1, queue, 'dropped'));
  await committer.send(bare(1, Method.txCommit), openChannel(2)).expect('channel.open-ok');
  expect(await depth(other, queue)).toBe(0);
  await free();
  await committer.expect('tx.commit-ok');
  expect(await depth(other, queue)).toBe(1);
});

test('1.0 senders lose their credit and get it back, while receivers and management go on', async () => {
  const connection = await connectRhea(a);
  const queue = freshName();
  const sender = await openSender(connection, queue);
  await sender.post({ body: 'before' });
  await fill();
  await expect.poll(() => sender.sendable()).toBe(false);
  const late = connection.open_sender(queue);
  const receiver = await openReceiver(connection, queue);
  expect([(await receiver.take()).message.body, late.sendable()]).toEqual(['before', false]);
  const paired = { name: 'pair', target: '/management', source: '/management', properties: { paired: true } };
  await openSender(connection, { ...paired, snd_settle_mode: 1 });

  const posted = sender.post({ body: 'after' });
  await Promise.all([free(), once(late, 'sendable')]);
  expect([await posted, (await receiver.take()).message.body]).toEqual(['accepted', 'after']);
});

test('a 1.0 message that crossed the loss of credit on the wire is kept', async () => {
  const raw = await RawClient10.open(a.amqpPort);
  await raw.sender(0, freshName());
  await fill();
  expect((await raw.next('flow')).link_credit).toBe(0);
  raw.transfer(0, encode('crossed'));
  await free();
  expect(kindOf(await raw.next('disposition'))).toBe('accepted');
});

test("a publisher on another broker is confirmed for this one's queues too", async () => {
  const [here, there] = [await client(a), await client(b)];
  const queue = await queueOf(here, 1);
  await fill();
  there.channel.sendToQueue(queue, Buffer.from('fed'), { persistent: true });
  await there.channel.waitForConfirms();
  expect(there.events).toEqual([]);
  await free();
  await expect.poll(() => depth(there, queue)).toBe(2);
});

test('a store that is full with room on its disk, as under a quota, shows in the health and the metrics', async () => {
  onTestFinished(() => void vi.restoreAllMocks());
  const looks = vi.spyOn(ResourceAlarm.prototype, 'watch').mock.contexts;
  const alarmOfB = () => looks.find(({ settings }) => settings.name === 'b');
  await expect.poll(alarmOfB).toBeDefined();
  const full = vi.spyOn(alarmOfB().store, 'full', 'get').mockReturnValue(true);
  const api = apiOf(b);
  await expect
    .poll(async () => (await api.get('health')).reasons?.map(({ kind }) => kind))
    .toContain('low_disk');
  expect(await api.get('nodes/b')).toMatchObject({ disk_free: 1e9, disk_free_alarm: true, mem_alarm: false });
  expect(await api.get('/metrics')).toContain('\noigy_alarm{resource="disk"} 1\n');
  full.mockRestore();
  await expect.poll(() => api.get('health')).toEqual({ status: 'ok' });
});

test("a share of memory is a share of the control group's limit, and of disk a share of its size", async () => {
  onTestFinished(() => void vi.restoreAllMocks());
  vi.spyOn(process, 'constrainedMemory').mockReturnValue(500e6);
  const rss = vi.fn().mockReturnValue(201e6);
  Object.assign(vi.spyOn(process, 'memoryUsage'), { rss }).mockReturnValue({
    heapTotal: 0,
    heapUsed: 0,
    external: 0,
  });
  const reasonWith = async (flags, full = false) => {
    const settings = await loadSettings({ data: 'a', ...flags }, {});
    const alarm = new ResourceAlarm(
      settings,
      { clock: realClock, log: silentLog },
      { full, fullChanged: new Signal() },
    );
    await alarm.watch();
    alarm.stop();
    return alarm.reason;
  };
  expect(await reasonWith({})).toBe('low on memory');
  expect(await reasonWith({ 'min-free-disk': '31%' })).toBe('low on disk & memory');
  expect(await reasonWith({ 'min-free-disk': '29%', 'max-memory': '0.25GB' })).toBeUndefined();
  rss.mockReturnValue(199e6);
  expect(await reasonWith({})).toBeUndefined();
  expect(await reasonWith({}, true)).toBe('low on disk');
});

test('memory that is free again, or that holds waiting publishes, ends the alarm until more is in use', () => {
  const state = { now: 0, rss: 60e6, heapTotal: 20e6, heapUsed: 20e6, waiting: 0, external: 0 };
  const usage = Object.assign(() => state, { rss: () => state.rss });
  vi.stubGlobal('process', Object.create(process, { memoryUsage: { value: usage } }));
  onTestFinished(() => void vi.unstubAllGlobals());
  const gauge = new MemoryGauge({ now: () => state.now }, 200e6, () => state.waiting);
  const isOver = (changes) => Object.assign(state, changes) && gauge.read().roomBytes < 0;
  expect(isOver({ rss: 210e6, external: 140e6 })).toBe(true);
  expect(isOver({ now: 5000, external: 120e6 })).toBe(true);
  expect(isOver({ now: 10_000, external: 10e6 })).toBe(false);
  expect(isOver({ rss: 220e6 })).toBe(false);
  expect(isOver({ external: 150e6 })).toBe(true);
  expect(isOver({ waiting: 100e6 })).toBe(false);
});

test.each([
  ['1.5GB', { bytes: 1.5e9 }],
  ['512 MiB', { bytes: 512 * 2 ** 20 }],
  ['2g', { bytes: 2e9 }],
  ['12.5%', { percent: 12.5 }],
  ['0', { bytes: 0 }],
])('the amount %s is understood', async (text, amount) => {
  expect((await loadSettings({}, { OIGY_MIN_FREE_DISK: text }))['min-free-disk']).toEqual(amount);
});

test.each(['512', '0.4', '101%', '-1GB', 'lots', '0', '0%'])(
  'a memory limit of %s is refused',
  async (text) => {
    await expect(loadSettings({ 'max-memory': text }, {})).rejects.toThrow(
      /^--max-memory ".*" (is not an amount|would block)/,
    );
  },
);
