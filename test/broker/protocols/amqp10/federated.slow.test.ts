/** Publisher, home and consumer on three brokers, and on different protocols. */
import { once } from 'node:events';
import rhea from 'rhea';
import { beforeAll, expect, test } from 'vitest';
import { startTestBrokers } from '../../../support/brokers.ts';
import { channelTo, freshName } from '../../../support/clients.ts';
import { connectRhea, openReceiver, openSender } from './clients.ts';

let a, b, c;
beforeAll(async () => {
  [a, b, c] = await startTestBrokers(3);
});

async function queueAtB() {
  const queue = freshName();
  await (await channelTo(b.amqpUrl)).assertQueue(queue);
  return queue;
}

test('a 0-9-1 message reaches a 1.0 consumer', async () => {
  const queue = await queueAtB();
  const ids = { messageId: 'id', correlationId: 'corr', replyTo: 'my queue', contentType: 'text/plain' };
  const headers = { plain: 'p', 'x-note': 7, nested: { a: 1 } };
  const options = {
    ...ids,
    headers,
    persistent: true,
    expiration: '600000',
    timestamp: 1_700_000_000,
    priority: 3,
  };
  (await channelTo(a.amqpUrl)).sendToQueue(queue, Buffer.from('body'), options);
  const { message } = await (await openReceiver(await connectRhea(c), `/queues/${queue}`)).take();
  expect(message).toMatchObject({
    durable: true,
    priority: 3,
    ttl: 600_000,
    message_id: 'id',
    correlation_id: 'corr',
  });
  expect(message).toMatchObject({
    reply_to: '/queues/my%20queue',
    creation_time: new Date(1_700_000_000_000),
  });
  expect(message.application_properties).toEqual({ plain: 'p' });
  expect(message.message_annotations).toEqual({ 'x-note': 7, 'x-exchange': '', 'x-routing-key': queue });
  expect(message.body.content).toEqual(Buffer.from('body'));
});

test('a 1.0 message reaches a 0-9-1 consumer', async () => {
  const queue = await queueAtB();
  const sender = await openSender(await connectRhea(a), `/queues/${queue}`);
  await sender.post({
    durable: true,
    ttl: 600_000,
    reply_to: '/queues/my%20queue',
    creation_time: new Date(1_700_000_000_999),
    message_annotations: { 'x-note': 7 },
    application_properties: { plain: 'p' },
    body: rhea.message.data_section(Buffer.from('body')),
  });
  await sender.post({ body: 'a value' });
  const channel = await channelTo(c.amqpUrl);
  const data = await channel.get(queue);
  expect(data.content.toString()).toBe('body');
  expect(data.properties).toMatchObject({ deliveryMode: 2, expiration: '600000', replyTo: 'my queue' });
  expect(data.properties).toMatchObject({ timestamp: 1_700_000_000, headers: { 'x-note': 7, plain: 'p' } });
  const value = await channel.get(queue);
  expect([value.properties.type, rhea.message.decode(value.content).body]).toEqual(['amqp-1.0', 'a value']);
});

test('a 0-9-1 server answers a 1.0 client at its dynamic source', async () => {
  const queue = await queueAtB();
  const server = await channelTo(c.amqpUrl);
  await server.consume(queue, ({ properties: { replyTo, correlationId } }) =>
    server.sendToQueue(replyTo, Buffer.from('pong'), { correlationId }),
  );
  const connection = await connectRhea(a);
  const replies = await openReceiver(connection, { source: { dynamic: true } });
  const sender = await openSender(connection, `/queues/${queue}`);
  await sender.post({ reply_to: replies.source.address, correlation_id: 'call', body: 'ping' });
  expect((await replies.take()).message.correlation_id).toBe('call');
});

test('a drain gets what a distant home has', async () => {
  const queue = await queueAtB();
  const sender = await openSender(await connectRhea(a), queue);
  await Promise.all([1, 2, 3].map((body) => sender.post({ body })));
  const receiver = await openReceiver(await connectRhea(c), { source: queue, credit_window: 0 });
  receiver.add_credit(10);
  receiver.drain_credit();
  await once(receiver, 'receiver_drained');
  expect(receiver.got.map(({ message }) => message.body)).toEqual([1, 2, 3]);
});

test("links outlive their queue's home, and every accepted message arrives, first in order", async () => {
  const count = 3000;
  const queue = await queueAtB();
  const receiver = await openReceiver(await connectRhea(c), {
    source: `/queues/${queue}`,
    credit_window: 100,
  });
  const sender = await openSender(await connectRhea(a), `/queues/${queue}`);
  let stopped;
  for (let start = 0; start < count; start += 500) {
    const batch = Array.from({ length: 500 }, (_, index) =>
      sender.post({ durable: true, body: start + index }),
    );
    if (start === 1000) stopped = batch[0].then(() => b.stop());
    expect(new Set(await Promise.all(batch))).toEqual(new Set(['accepted']));
  }
  await stopped;
  const bodies = () => [...new Set(receiver.got.map(({ message }) => message.body))];
  await expect.poll(() => bodies().length).toBe(count);
  expect(bodies()).toEqual(Array.from({ length: count }, (_, index) => index));
  const unflagged = receiver.got
    .filter(({ message }) => message.first_acquirer)
    .map(({ message }) => message.body);
  expect(new Set(unflagged).size).toBe(unflagged.length);
});
