/** Publishing, and looking at or taking messages, through a broker that is not the queue's home. */
import { expect, test } from 'vitest';
import { apiOf } from '../../../support/api.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { channelTo } from '../../../support/clients.ts';

const [a, b] = await startTestBrokers(2);
const api = apiOf(a);

const look = (queue, more = {}) =>
  api.post(`queues/%2F/${queue}/get`, { ackmode: 'ack_requeue_true', count: 1000, ...more });
const payloads = (messages) => messages.map(({ payload }) => payload);

test('a look shows the order of delivery, and changes neither it nor a flag', async () => {
  const channel = await channelTo(b.amqpUrl);
  await channel.assertQueue('looked', { maxPriority: 5 });
  for (const [body, priority] of [
    ['low', 0],
    ['held', 5],
    ['high', 4],
    ['middle', 2],
  ])
    channel.sendToQueue('looked', Buffer.from(body), { priority, BCC: 'secret' });
  await channel.waitForConfirms();
  await channel.get('looked');

  const seen = await look('looked');
  expect(payloads(seen)).toEqual(['high', 'middle', 'low']);
  expect(seen[0]).toMatchObject({ message_count: 2, routing_key: 'looked', properties: { priority: 4 } });
  expect(JSON.stringify(seen)).not.toContain('secret');
  expect(await look('looked', { count: 1, truncate: 2, encoding: 'base64' })).toMatchObject([
    { payload: 'aGk=', payload_bytes: 4 },
  ]);
  for (const body of payloads(seen)) {
    const { content, fields } = await channel.get('looked');
    expect([String(content), fields.redelivered]).toEqual([body, false]);
  }
});

test('what is published over HTTP reaches a consumer whole, and get can take or reject it', async () => {
  for (const status of [201, 204])
    expect(await api.call('PUT', 'queues/%2F/dead', { durable: true })).toMatchObject({ status });
  await api.put('queues/%2F/posted', {
    durable: true,
    arguments: { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' },
  });
  const properties = { delivery_mode: 2, message_id: 'm', timestamp: 5, headers: { n: [1, 'two'] } };
  const publish = (json) => api.post('exchanges/%2F/amq.default/publish', { routing_key: 'posted', ...json });
  for (const json of [{ payload: '/w==', payload_encoding: 'base64' }, { payload: 'é' }, { payload: 'bad' }])
    expect(await publish({ properties, ...json })).toEqual({ routed: true });
  expect(await publish({ routing_key: 'absent', payload: '' })).toEqual({ routed: false });

  expect(await (await channelTo(b.amqpUrl)).get('posted', { noAck: true })).toMatchObject({
    content: Buffer.of(255),
    properties: { deliveryMode: 2, messageId: 'm', timestamp: 5, headers: { n: [1, 'two'] } },
  });
  expect(await look('posted', { count: 1, ackmode: 'ack_requeue_false' })).toMatchObject([
    { payload: 'é', properties },
  ]);
  expect(payloads(await look('posted', { ackmode: 'reject_requeue_false' }))).toEqual(['bad']);
  await expect.poll(async () => payloads(await look('dead'))).toEqual(['bad']);
  await expect.poll(() => api.get('queues/%2F/posted')).toMatchObject({ messages: 0 });
});
