/** The built program with the memory limit of a 256 MB device, and real clients. */
import { readFileSync } from 'node:fs';
import rhea from 'rhea';
import { describe, expect, test } from 'vitest';
import { Method } from '../../../../broker/protocols/amqp091/methods.ts';
import { bare, publish, RawClient } from '../amqp091/raw-client.ts';
import { connectRhea, openReceiver, openSender } from '../amqp10/clients.ts';
import { startOverWebSocket } from '../listener/clients.ts';
import { channelTo } from '../../../support/clients.ts';
import { apiOf, fill } from '../../../support/api.ts';
import { startCluster } from '../../../support/program.ts';

const MIB = 1024 * 1024;
const DEVICE_BYTES = 256e6;
const LARGEST_BYTES = 16 * MIB;

/** No two bodies are equal, nor are two blocks of one. */
function bodyOf(number: number, bytes = LARGEST_BYTES) {
  return Buffer.alloc(bytes, `<body ${String(number).padStart(4, '0')}>`);
}
const times = (count, act) => Promise.all(Array.from({ length: count }, (_, index) => act(index)));

async function start(names = ['a'], limit = '102MiB') {
  const cluster = await startCluster({ names, flags: () => ['--max-memory', limit] });
  const brokers = cluster.brokers.map((broker) =>
    Object.assign(broker, { amqpPort: Number(new URL(broker.amqpUrl).port) }),
  );
  const channel = await channelTo(brokers[0].amqpUrl);
  await channel.assertQueue('q');
  return { a: brokers[0], b: brokers[1], channel };
}

function peakBytes({ pid }) {
  return 1024 * Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);
}

async function expectWell(broker, mostBytes = DEVICE_BYTES) {
  await expect.poll(async () => (await apiOf(broker).get(`nodes/${broker.name}`)).mem_alarm).toBe(false);
  expect(peakBytes(broker)).toBeLessThan(mostBytes);
}

/** Takes all messages, checks that each is whole, and gives their numbers. */
async function takeAll(channel, bytes = LARGEST_BYTES) {
  const numbers = [];
  for (
    let got = await channel.get('q', { noAck: true });
    got;
    got = await channel.get('q', { noAck: true })
  ) {
    numbers.push(Number(got.content.toString('latin1', 6, 10)));
    expect(got.content.equals(bodyOf(numbers.at(-1), bytes))).toBe(true);
  }
  return numbers;
}

describe.runIf(process.platform === 'linux')('publishes that wait', () => {
  test('the largest messages are confirmed in order, transient ones too', async () => {
    const { a, channel } = await start();
    for (let number = 0; number < 4; number++)
      channel.sendToQueue('q', bodyOf(number), { persistent: number < 2 });
    await channel.waitForConfirms();
    await expectWell(a);
    expect(await takeAll(channel)).toEqual([0, 1, 2, 3]);
  });

  test('many connections and channels with one each, behind a sender that stops half-way', async () => {
    const { a, channel } = await start();
    const stalled = await RawClient.open(a.amqpPort);
    await new Promise((resolve) =>
      stalled.socket.write(publish(1, 'q', bodyOf(99)).subarray(0, 8 * MIB), resolve),
    );
    // amqplib interleaves the frames of one connection's channels.
    await times(12, async (number) => {
      const own = await (number < 3 ? channel.model.createConfirmChannel() : channelTo(a.amqpUrl));
      await fill(own, 'q', [bodyOf(number)]);
    });
    await expectWell(a);
    expect((await takeAll(channel)).sort((x, y) => x - y)).toEqual(await times(12, (number) => number));
  });

  test('transactions that are open together and larger than the limit commit in order, or roll back', async () => {
    const { a, channel } = await start();
    const clients = await times(3, async (index) => {
      const client = await RawClient.open(a.amqpPort);
      await client.send(bare(1, Method.txSelect)).expect('tx.select-ok');
      for (let number = 0; number < 40; number++)
        client.send(publish(1, 'q', bodyOf(40 * index + number, MIB)));
      await client.sync();
      return client;
    });
    await clients[0].send(bare(1, Method.txCommit)).expect('tx.commit-ok');
    await clients[1].send(bare(1, Method.txCommit)).expect('tx.commit-ok');
    await clients[2]
      .send(bare(1, Method.txRollback), bare(1, Method.txCommit))
      .expect('tx.rollback-ok', 'tx.commit-ok');
    await expectWell(a, 180e6);
    expect(await takeAll(channel, MIB)).toEqual(await times(80, (number) => number));
  });

  test('AMQP 1.0 over TCP and WebSocket, and the HTTP API', async () => {
    const { a, channel } = await start();
    const bytes = 15 * MIB;
    const posts = times(2, async (index) => {
      const json = { routing_key: 'q', payload: bodyOf(4 + index, bytes).toString() };
      // A client tries again after a 503, as it must during an alarm.
      const post = async () =>
        (await apiOf(a).call('POST', 'exchanges/%2F/amq.default/publish', json)).status;
      await expect.poll(post, { timeout: 100_000 }).toBe(200);
    });
    const outcomes = await times(4, async (number) => {
      const body = bodyOf(number, bytes);
      const connection = number < 2 ? await connectRhea(a) : startOverWebSocket(a.httpUrl);
      const sender = await openSender(connection, 'q');
      return sender.post({ durable: true, body: rhea.message.data_section(body) });
    });
    await posts;
    expect(outcomes).toEqual(Array(4).fill('accepted'));
    await expectWell(a);
    expect((await takeAll(channel, bytes)).sort((x, y) => x - y)).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test('two brokers that feed each other', async () => {
    const { a, b, channel } = await start(['a', 'b']);
    const there = await channelTo(b.amqpUrl);
    await there.assertQueue('r');
    await Promise.all([fill(channel, 'r', [bodyOf(0), bodyOf(1)]), fill(there, 'q', [bodyOf(2), bodyOf(3)])]);
    for (const broker of [a, b]) await expectWell(broker);
    expect(await takeAll(channel)).toEqual([2, 3]);
  });

  test('during an alarm that lasts, bodies stay in their sockets, and the HTTP API refuses', async () => {
    const { a } = await start(['a'], '1MB');
    const before = peakBytes(a);
    const frames = publish(1, 'q', bodyOf(0));
    await times(12, async () => {
      const client = await RawClient.open(a.amqpPort, { capabilities: ['connection.blocked'] });
      client.socket.write(frames);
      await client.expect('connection.blocked');
    });
    const json = { routing_key: 'q', payload: 'x'.repeat(LARGEST_BYTES) };
    expect((await apiOf(a).call('POST', 'exchanges/%2F/amq.default/publish', json)).status).toBe(503);
    expect(peakBytes(a) - before).toBeLessThan(3 * LARGEST_BYTES);
  });
});

describe.runIf(process.platform === 'linux')('deliveries that wait for their acks', () => {
  test('their bodies leave memory, however and wherever they were taken, and can be delivered again', async () => {
    const { a, b, channel } = await start(['a', 'b']);
    const [each, bytes] = [24, 4 * MIB];
    for (let number = 0; number < 3 * each; number++) {
      channel.sendToQueue('q', bodyOf(number, bytes), { persistent: number % 2 === 0 });
      if (number % 4 === 3) await channel.waitForConfirms();
    }
    const there = await channelTo(b.amqpUrl);
    for (let count = 0; count < each; count++) await there.get('q');
    const receiver = await openReceiver(await connectRhea(b), {
      source: 'q',
      autoaccept: false,
      credit_window: 0,
    });
    receiver.add_credit(each);
    await expect.poll(() => receiver.got.length).toBe(each);
    let consumed = 0;
    await there.consume('q', () => consumed++);
    await expect.poll(() => consumed).toBe(each);
    for (const broker of [a, b]) await expectWell(broker);
    await there.close();
    await expect.poll(async () => (await channel.checkQueue('q')).messageCount).toBe(2 * each);
    const again = await channel.get('q');
    expect([again.fields.redelivered, again.content.equals(bodyOf(0, bytes))]).toEqual([true, true]);
  });
});
