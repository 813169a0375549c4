import { once } from 'node:events';
import { type Channel, type ConsumeMessage, type Options } from 'amqplib';
import { beforeAll, describe, expect, test } from 'vitest';
import { seededRandom } from '../../../../runtime/index.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { connectAmqplib, freshName } from '../../../support/clients.ts';

const bodies = (messages: ConsumeMessage[]) => messages.map((message) => message.content.toString());

describe.each([
  ['one broker', 1],
  ['publisher, home and consumer on three brokers', 3],
])('amqplib with %s', (_, count) => {
  let urls: string[];
  beforeAll(async () => {
    urls = (await startTestBrokers(count)).map((broker) => broker.amqpUrl);
  });

  async function open(index: number) {
    const connection = await connectAmqplib(urls[index % count]!);
    return { connection, channel: await connection.createConfirmChannel() };
  }

  /** A new queue that holds these messages. */
  async function setUp(texts: string[] = [], options: Options.AssertQueue = {}) {
    const [home, publisher, consumer] = await Promise.all([open(0), open(1), open(2)]);
    const { queue } = await home.channel.assertQueue(freshName(), options);
    for (const text of texts) publisher.channel.sendToQueue(queue, Buffer.from(text), { persistent: true });
    await publisher.channel.waitForConfirms();
    const ready = async () => (await home.channel.checkQueue(queue)).messageCount;
    return { queue, ready, home: home.channel, publisher, consumer, channel: consumer.channel };
  }

  async function collect(channel: Channel, queue: string, options: Options.Consume = {}) {
    const messages: ConsumeMessage[] = [];
    const { consumerTag } = await channel.consume(
      queue,
      (message) => message && messages.push(message),
      options,
    );
    return { messages, consumerTag };
  }

  test('properties, names and bodies of every size arrive as they were sent', async () => {
    const { queue, home, publisher, channel } = await setUp();
    await home.assertExchange(`größe-${queue}`, 'topic');
    await home.bindExchange(`größe-${queue}`, 'amq.topic', '#');
    await home.bindQueue(queue, `größe-${queue}`, '#');
    const properties = {
      contentType: 'a/b',
      contentEncoding: 'gzip',
      deliveryMode: 2,
      priority: 3,
      correlationId: 'c',
      replyTo: 'r',
      expiration: '600000',
      messageId: 'm',
      timestamp: 1700000000,
      type: 't',
      userId: 'guest',
      appId: 'app',
      headers: {
        text: 'é',
        number: -70000,
        list: [1.5, null, true],
        table: { bytes: Buffer.from([0, 255]) },
      },
    };
    const block = seededRandom(1).bytes(1021);
    const sent = [0, 1, 1000, 4095, 4096, 65536, 131064, 131065, 3_000_000].map((size) =>
      Buffer.alloc(size, block),
    );
    const { messages, consumerTag } = await collect(channel, queue, { noAck: true });
    for (const body of sent) publisher.channel.publish('amq.topic', `温度.${body.length}`, body, properties);
    await expect.poll(() => messages.length).toBe(sent.length);
    expect(consumerTag).toMatch(/^amq\.ctag-/);
    for (const [index, message] of messages.entries()) {
      expect(message.content.equals(sent[index]!)).toBe(true);
      expect(message.properties).toEqual(properties);
      const routingKey = `温度.${sent[index]!.length}`;
      expect(message.fields).toEqual({
        consumerTag,
        deliveryTag: index + 1,
        redelivered: false,
        exchange: 'amq.topic',
        routingKey,
      });
    }
    await home.unbindExchange(`größe-${queue}`, 'amq.topic', '#');
    await home.unbindQueue(queue, `größe-${queue}`, '#');
    await home.deleteExchange(`größe-${queue}`);
  });

  test('a stream is confirmed and delivered once, in order', async () => {
    const texts = Array.from({ length: 5000 }, (_, index) => `${index}`);
    const { queue, channel } = await setUp(texts);
    await channel.prefetch(100);
    const seen: string[] = [];
    await channel.consume(queue, (message) => {
      if (seen.push(message!.content.toString()) % 10 === 0) channel.ack(message!, true);
    });
    await expect.poll(() => seen.length).toBe(texts.length);
    expect(seen).toEqual(texts);
  });

  test('ack, nack and reject settle what they name, and a close requeues the rest', async () => {
    const { queue, channel, home, ready } = await setUp('abcdefg'.split(''));
    const { messages, consumerTag } = await collect(channel, queue);
    await expect.poll(() => messages.length).toBe(7);
    await channel.cancel(consumerTag);
    channel.reject(messages[0]!, true);
    channel.ack(messages[2]!, true);
    channel.nack(messages[4]!, true, false);
    channel.reject(messages[6]!, false);
    await channel.close();
    await expect.poll(ready).toBe(2);
    expect(await home.get(queue)).toMatchObject({
      content: Buffer.from('a'),
      fields: { redelivered: true, messageCount: 1 },
    });
    expect(await home.get(queue, { noAck: true })).toMatchObject({ content: Buffer.from('f') });
    expect(await home.get(queue)).toBe(false);
  });

  test('recover delivers again, in order', async () => {
    const { queue, channel } = await setUp('abc'.split(''));
    await channel.prefetch(2);
    const { messages } = await collect(channel, queue);
    await expect.poll(() => messages.length).toBe(2);
    await channel.recover();
    await expect.poll(() => bodies(messages)).toEqual('abab'.split(''));
    expect(messages.map((message) => message.fields.redelivered)).toEqual([false, false, true, true]);
  });

  test("a consumer's prefetch follows a change, which also lifts the global one", async () => {
    const { queue, channel, ready } = await setUp('abcdef'.split(''));
    await channel.prefetch(1);
    const { messages } = await collect(channel, queue);
    await expect.poll(async () => [messages.length, await ready()]).toEqual([1, 5]);
    await channel.prefetch(2, true);
    await channel.prefetch(3);
    await expect.poll(async () => [messages.length, await ready()]).toEqual([3, 3]);
  });

  test("a global prefetch is shared by a channel's consumers, which take turns", async () => {
    const { queue, channel } = await setUp('abcdefgh'.split(''));
    const other = await setUp('stuvwxyz'.split(''));
    await channel.prefetch(2, true);
    const held: ConsumeMessage[] = [];
    for (const name of [queue, other.queue]) await channel.consume(name, (message) => held.push(message!));
    const seen: string[] = [];
    while (seen.length < 14) {
      await expect.poll(() => held.length).toBeGreaterThanOrEqual(2);
      await channel.checkQueue(queue);
      expect(held).toHaveLength(2);
      seen.push(held[0]!.content.toString());
      channel.ack(held.shift()!);
    }
    expect(seen.filter((text) => text < 'i').join('')).toMatch(/^abcdef/);
    expect(seen.filter((text) => text > 'i').join('')).toMatch(/^stuvwx/);
  });

  test('a purge and a delete count their messages, and the consumer hears of the delete', async () => {
    const { queue, channel, publisher } = await setUp('abc'.split(''));
    expect(await publisher.channel.purgeQueue(queue)).toEqual({ messageCount: 3 });
    const heard: unknown[] = [];
    await channel.consume(queue, (message) => heard.push(message));
    expect(await publisher.channel.deleteQueue(queue)).toEqual({ messageCount: 0 });
    await expect.poll(() => heard).toEqual([null]);
  });

  test('an unroutable mandatory message comes back', async () => {
    const { channel } = await open(1);
    channel.publish('', 'no such queue', Buffer.from('back'), { mandatory: true });
    const [returned] = await once(channel, 'return');
    expect(returned).toMatchObject({ content: Buffer.from('back'), fields: { replyCode: 312 } });
  });

  test('a consumer gets what its channel published or made room for just before its cancel', async () => {
    const { queue, channel, ready } = await setUp();
    await channel.prefetch(2);
    const { messages, consumerTag } = await collect(channel, queue);
    channel.sendToQueue(queue, Buffer.from('a'));
    await expect.poll(() => messages.length).toBe(1);
    for (const text of 'bcd') channel.sendToQueue(queue, Buffer.from(text));
    channel.ack(messages[0]!);
    await channel.cancel(consumerTag);
    expect(bodies(messages)).toEqual(['a', 'b', 'c']);
    expect(await ready()).toBe(1);
  });

  test('a purge spares what was just published to a consumer with room for it', async () => {
    const { queue, channel } = await setUp();
    const { messages } = await collect(channel, queue);
    for (const text of 'abcdefgh') channel.sendToQueue(queue, Buffer.from(text));
    expect(await channel.purgeQueue(queue)).toEqual({ messageCount: 0 });
    expect(bodies(messages).join('')).toBe('abcdefgh');
  });

  test("a consumer without acks waits while the channel's global prefetch is used up", async () => {
    const { queue, channel } = await setUp(['held']);
    const other = await setUp(['waits']);
    await channel.prefetch(1, true);
    const holding = await collect(channel, queue);
    await expect.poll(() => holding.messages.length).toBe(1);
    const waiting = await collect(channel, other.queue, { noAck: true });
    expect(await channel.checkQueue(other.queue)).toMatchObject({ messageCount: 1 });
    channel.ack(holding.messages[0]!);
    await expect.poll(() => bodies(waiting.messages)).toEqual(['waits']);
  });

  test("a direct reply-to address has the shape of RabbitMQ's", async () => {
    const { queue, publisher, channel } = await setUp();
    const replyTo = 'amq.rabbitmq.reply-to';
    await collect(publisher.channel, replyTo, { noAck: true });
    publisher.channel.sendToQueue(queue, Buffer.alloc(0), { replyTo });
    await publisher.channel.waitForConfirms();
    expect(await channel.get(queue)).toMatchObject({
      properties: { replyTo: expect.stringMatching(/^amq\.rabbitmq\.reply-to\.[\w-]+\.[\w-]+==$/) },
    });
  });

  test('each unroutable message has a confirm of its own', async () => {
    const { channel } = await open(0);
    const confirms: unknown[] = [];
    channel.on('ack', ({ deliveryTag, multiple }) => confirms.push([deliveryTag, multiple]));
    for (let index = 0; index < 20; index++) channel.publish('amq.direct', 'nobody', Buffer.alloc(0));
    await channel.waitForConfirms();
    expect(confirms).toEqual(Array.from({ length: 20 }, (_, index) => [index + 1, false]));
  });

  test('what is published just before a close arrives', async () => {
    const { queue, publisher, ready } = await setUp();
    const channel = await publisher.connection.createChannel();
    for (let index = 0; index < 500; index++) channel.sendToQueue(queue, Buffer.alloc(100));
    await channel.close();
    await publisher.connection.close();
    await expect.poll(ready).toBe(500);
  });

  test("a closed connection's messages go to the next consumer", async () => {
    const { queue, consumer, home } = await setUp('abc'.split(''));
    const first = await collect(consumer.channel, queue);
    await expect.poll(() => first.messages.length).toBe(3);
    const second = await collect(home, queue);
    await consumer.connection.close();
    await expect.poll(() => bodies(second.messages)).toEqual('abc'.split(''));
  });
});
