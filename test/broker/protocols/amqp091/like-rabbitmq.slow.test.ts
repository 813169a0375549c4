/** Corners in which the differential test found RabbitMQ 4.2.5 to answer like this. */
import { once } from 'node:events';
import { beforeAll, expect, test } from 'vitest';
import { Method } from '../../../../broker/protocols/amqp091/methods.ts';
import { channelTo, freshName, outcome, type TestChannel } from '../../../support/clients.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { bare, publish, RawClient } from './raw-client.ts';

let url: string;
let port: number;

beforeAll(async () => {
  [{ amqpUrl: url, amqpPort: port }] = await startTestBrokers(1);
});

async function setUp(table = {}) {
  const channel = await channelTo(url);
  const { queue } = await channel.assertQueue(freshName(), { durable: false, arguments: table });
  const send = (body: string, options = {}) => channel.sendToQueue(queue, Buffer.from(body), options);
  return { channel, queue, send };
}

async function consume(channel: TestChannel, queue: string) {
  const messages = [];
  await channel.consume(queue, (message) => messages.push(message));
  return { messages, bodies: () => messages.map(({ content }) => String(content)) };
}

test('a returned message has lost its BCC header', async () => {
  const channel = await channelTo(url);
  const returned = once(channel, 'return');
  await channel.send('amq.direct', 'nobody', { mandatory: true, CC: ['seen'], BCC: ['hidden'] });
  expect((await returned)[0].properties.headers).toEqual({ CC: ['seen'] });
});

test('a text that is too long for a close ends in dots', async () => {
  const name = 'n'.repeat(255);
  const text = `NOT_FOUND - no queue '${name}`.slice(0, 252);
  expect(await outcome(url, (channel) => channel.checkQueue(name))).toBe(`404 ${text}...`);
});

test('a get takes a name with a line break as it is', async () => {
  const { queue } = await setUp();
  expect(await outcome(url, (channel) => channel.get(`${queue}\n`))).toMatch(/^404/);
});

test('a bad x-priority is refused once the queue is known to exist', async () => {
  const { queue } = await setUp();
  const consumeFrom = (name: string) =>
    outcome(url, (channel) => channel.consume(name, () => {}, { arguments: { 'x-priority': 'high' } }));
  expect(await consumeFrom('missing')).toMatch(/^404/);
  expect(await consumeFrom(queue)).toBe(
    `406 PRECONDITION_FAILED - invalid arg 'x-priority' for queue '${queue}' in vhost '/': "expected integer, got longstr"`,
  );
});

test.each([
  [{ 'x-queue-version': 2 }, /^accepted/],
  [{ 'x-queue-version': 3 }, /^406.*unsupported queue version '3'/],
  [{ 'x-delivery-limit': 1, 'x-queue-version': 3 }, /^406.*unsupported queue version/],
  [{ 'x-max-age': '1D' }, /^406.*of queue type rabbit_classic_queue/],
])('the queue arguments %o', async (table, expected) => {
  expect(await outcome(url, (channel) => channel.assertQueue(freshName(), { arguments: table }))).toMatch(
    expected,
  );
});

test.each([
  ['inner', /^403 ACCESS_REFUSED - cannot publish to internal/],
  ['amq.direct\n', /^404/],
  ['miss\ning', /^404 NOT_FOUND - no exchange 'miss\ning'/],
])('a transaction hears at the publish that it cannot use %j', async (exchange, refusal) => {
  await (await channelTo(url)).assertExchange('inner', 'fanout', { internal: true });
  const client = await RawClient.open(port);
  await client.send(bare(1, Method.txSelect)).expect('tx.select-ok');
  client.send(publish(1, '', 'body', { exchange }), bare(1, Method.txRollback));
  expect(await client.closed('channel')).toMatch(refusal);
});

test('a queue with a single active consumer takes no exclusive one', async () => {
  const { queue } = await setUp({ 'x-single-active-consumer': true });
  const refusal = await outcome(url, (channel) => channel.consume(queue, () => {}, { exclusive: true }));
  expect(refusal).toMatch(/^403.*in exclusive use/);
});

test('priorities reorder only the messages that have to wait', async () => {
  const { channel, queue } = await setUp({ 'x-max-priority': 5 });
  const { bodies } = await consume(channel, queue);
  await channel.count(queue);
  const batch = [0, 5, 1].map((priority) =>
    publish(1, queue, String(priority), { properties: { priority } }),
  );
  (await RawClient.open(port)).send(...batch);
  await expect.poll(bodies).toEqual(['0', '5', '1']);
});

test('a priority queue overflows into its dead-letter queue highest first', async () => {
  const dead = await setUp();
  const route = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': dead.queue };
  const { channel, queue } = await setUp({ ...route, 'x-max-priority': 1, 'x-max-length': 1 });
  const { bodies } = await consume(channel, dead.queue);
  const batch = [0, 1, 0].map((priority, index) =>
    publish(1, queue, `m${index}`, { properties: { priority } }),
  );
  (await RawClient.open(port)).send(...batch);
  await expect.poll(bodies).toEqual(['m1', 'm0']);
});

test('a message behind one of a higher priority is not at the head, and does not expire yet', async () => {
  const { channel, queue, send } = await setUp({ 'x-max-priority': 1 });
  send('first', { priority: 1 });
  send('late', { expiration: 0 });
  expect(await channel.count(queue)).toBe(2);
});

test('a requeued message meets the length limit before it is delivered again', async () => {
  const { channel, queue, send } = await setUp({ 'x-max-length': 1 });
  const { messages, bodies } = await consume(channel, queue);
  await channel.count(queue);
  for (const body of ['a', 'b']) send(body);
  await expect.poll(bodies).toEqual(['a', 'b']);
  channel.nack(messages[1], true, true);
  await expect.poll(bodies).toEqual(['a', 'b', 'b']);
});

test('a message with a TTL of 0 that waited behind another is neither counted nor delivered', async () => {
  const { channel, queue, send } = await setUp();
  for (const body of ['a', 'gone', 'b', 'gone', 'c']) send(body, body === 'gone' ? { expiration: 0 } : {});
  expect(await channel.count(queue)).toBe(5);
  expect(await channel.get(queue)).toMatchObject({ fields: { messageCount: 3 } });
  const { bodies } = await consume(channel, queue);
  await expect.poll(bodies).toEqual(['b', 'c']);
});

test('a dead letter keeps its CC header, which routes no more once the key was replaced', async () => {
  const [last, copied] = [await setUp(), await setUp()];
  const second = await setUp({ 'x-dead-letter-exchange': 'amq.direct', 'x-message-ttl': 0 });
  const route = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': second.queue };
  const { channel, send } = await setUp({ ...route, 'x-message-ttl': 0 });
  await channel.bindQueue(last.queue, 'amq.direct', second.queue);
  await channel.bindQueue(copied.queue, 'amq.direct', 'copy');
  const { messages } = await consume(channel, last.queue);
  send('body', { CC: ['copy'] });
  await expect.poll(() => messages[0]?.properties.headers.CC).toEqual(['copy']);
  expect(await channel.count(copied.queue)).toBe(0);
});

test('a mandatory reply to a requester that has gone is confirmed and not returned', async () => {
  const { channel, queue, send } = await setUp();
  const { consumerTag } = await channel.consume('amq.rabbitmq.reply-to', () => {}, { noAck: true });
  const { messages } = await consume(channel, queue);
  send('request', { replyTo: 'amq.rabbitmq.reply-to' });
  await expect.poll(() => messages).toHaveLength(1);
  await channel.cancel(consumerTag);
  const returns = [];
  channel.on('return', (message) => returns.push(message));
  await channel.send('', messages[0].properties.replyTo, { mandatory: true });
  expect(returns).toEqual([]);
});
