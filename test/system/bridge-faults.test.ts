/** Bridges to a real RabbitMQ: on poor links, with messages that can't be carried, and from streams. */
import { once } from 'node:events';
import rhea from 'rhea';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { fromQuorumQueue, restrictedUser, testFaults } from '../features/bridge/support/faults.ts';
import { bridgeAt, fresh, gateTo, PROTOCOLS, reader, subscriber } from '../features/bridge/support/tools.ts';
import { channelTo } from '../support/clients.ts';
import { fill, numbered } from '../support/api.ts';
import { startTestBrokers } from '../support/brokers.ts';
import { startCluster } from '../support/program.ts';
import { startManagedRabbitMq } from './managed-rabbitmq.ts';

let edge;
let far;

beforeAll(async () => {
  [[edge], far] = await Promise.all([
    startTestBrokers(1),
    startManagedRabbitMq({ configuration: ['max_message_size = 33554432'] }),
  ]);
}, 240_000);

testFaults(() => ({ edge, far }));

describe.each(PROTOCOLS)('over AMQP %s', (protocol) => {
  test('the pause grows while no message gets through, and the message comes once the link is well', async () => {
    const sent = ['x'.repeat(10_000)];
    const { gate, row, bodies } = await fromQuorumQueue({ edge, far }, protocol, sent, 20, 5000);
    await expect
      .poll(row)
      .toMatchObject({ reason: expect.stringContaining('6 connections in a row carried no') });
    expect(gate.breaks).toBe(6);
    gate.budgetBytes = Infinity;
    await expect.poll(bodies).toEqual(sent);
  });

  async function around(odd: Buffer, options = {}) {
    const [queue, channel] = [fresh('odd'), await channelTo(far.amqpUrl)];
    await channel.assertQueue(queue, { arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': 0 } });
    await fill(channel, queue, numbered(10));
    channel.sendToQueue(queue, odd, options);
    await fill(channel, queue, numbered(10, 10));
    const { bodies } = await reader(edge, queue);
    const bridge = await bridgeAt(edge, { source: { url: far.amqpUrl, protocol, queue }, target: { queue } });
    await expect.poll(bridge.row).toMatchObject({ state: 'running', forwarded: 20, refused: 1 });
    await expect.poll(bodies).toEqual(numbered(20));
    return (await reader(edge, bridge.refusedQueue)).got;
  }

  test("a message that can't be read is set aside", async () => {
    const nested = numbered(40).reduce((inner) => ({ inner }), {});
    const aside = await around(Buffer.from('too deep'), { headers: { 'x-nested': nested } });
    await expect.poll(() => aside).toHaveLength(1);
    expect(String(aside[0].content)).toContain('too deep');
    expect(aside[0].properties.headers['x-oigy-refused']).toMatch(/nest/);
  });

  test.each([17_000_000, 30_000_000])('a message of %d bytes is set aside in parts', async (bytes) => {
    const body = Buffer.alloc(bytes, 'prime period.');
    const aside = await around(body);
    await expect.poll(() => aside.at(-1)?.properties.headers['x-oigy-last-part']).toBe(true);
    expect(aside.map(({ properties }) => properties.headers['x-oigy-part'])).toEqual(
      aside.map((_, at) => at + 1),
    );
    const joined = Buffer.concat(aside.map(({ content }) => content));
    // Over 1.0, the other sections come first.
    expect(joined.subarray(protocol === '1.0' ? -bytes : 0).equals(body)).toBe(true);
  });

  async function stream(backlog: string[]) {
    const [queue, gate, channel] = [fresh('stream'), await gateTo(far), await channelTo(far.amqpUrl)];
    const declare = () => channel.assertQueue(queue, { arguments: { 'x-queue-type': 'stream' } });
    await declare();
    await fill(channel, queue, backlog);
    return {
      gate,
      queue,
      ends: (offset?: unknown) => ({ source: { url: gate.url, protocol, queue, offset }, target: { queue } }),
      append: (bodies: string[]) => fill(channel, queue, bodies),
      replace: () => channel.deleteQueue(queue).then(declare),
      count: async () => (await channel.checkQueue(queue)).messageCount,
    };
  }

  test.each([0, 300])(
    'a stream of %d is read from its end, and nothing is skipped or repeated',
    async (old) => {
      const { gate, queue, ends, append } = await stream(numbered(old, 1000));
      const { bodies } = await reader(edge, queue);
      const { running, row } = await bridgeAt(edge, ends());
      await running();
      for (const round of [0, 1, 2]) {
        gate.shut();
        await append(numbered(5, 5 * round));
        gate.open();
        await expect.poll(row).toMatchObject({ forwarded: 5 * round + 5 });
      }
      await expect.poll(bodies).toEqual(numbered(15));
    },
  );

  test('a stream that was replaced by a new one is read from its start', async () => {
    const { gate, queue, ends, append, replace, count } = await stream(numbered(10));
    const { bodies } = await reader(edge, queue);
    await bridgeAt(edge, ends(4));
    await expect.poll(bodies).toEqual(numbered(6, 4));
    gate.shut();
    await replace();
    await append(['new']);
    // RabbitMQ counts a stream's messages only every few seconds.
    await expect.poll(count).toBe(1);
    gate.open();
    await expect.poll(bodies).toEqual([...numbered(6, 4), 'new']);
  });

  test("a stream's offset survives a restart of the bridge's broker", async () => {
    const { queue, ends, append } = await stream(numbered(10));
    const [broker] = (await startCluster({ names: ['a'] })).brokers;
    const { row } = await bridgeAt(broker, ends('first'));
    await expect.poll(row).toMatchObject({ forwarded: 10 });
    await broker.terminate();
    await append(numbered(10, 10));
    await broker.start();
    await expect.poll((await reader(broker, queue)).bodies).toEqual(numbered(20));
  });
});

test('over AMQP 1.0, a message with a forbidden subject is set aside, as is one without a body', async () => {
  const [queue, { url }] = [fresh('subjects'), await restrictedUser(far)];
  const there = await subscriber(far, `*.${queue}`);
  const connection = rhea
    .create_container()
    .connect({ host: '127.0.0.1', port: edge.amqpPort, reconnect: false });
  onTestFinished(() => connection.close());
  const sender = connection.open_sender(queue);
  await once(sender, 'sendable');
  const target = { url, protocol: '1.0', address: '/exchange/amq.topic' };
  const { row } = await bridgeAt(edge, { source: { queue }, target });
  for (const n of numbered(21))
    sender.send({
      subject: `${n === '20' ? 'no' : 'ok'}.${queue}`,
      body: rhea.message.data_section(Buffer.from(n)),
    });
  sender.send({ subject: `ok.${queue}`, body: rhea.message.data_section(Buffer.from('20')) });
  // Only properties, with an allowed subject: rhea would add a body.
  const whole = rhea.message.encode({ subject: `ok.${queue}` });
  sender.send(whole.subarray(0, whole.lastIndexOf(Buffer.of(0x00, 0x53, 0x77))), undefined, 0);
  await expect.poll(row).toMatchObject({ forwarded: 21, refused: 2 });
  await expect.poll(there.bodies).toEqual(numbered(21));
});
