/** The counts in a queue's row, the overview and `/metrics`, asked of a broker other than the one that has them. */
import { expect, test } from 'vitest';
import { apiOf, fill, numbered } from '../../../support/api.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { channelTo } from '../../../support/clients.ts';

const brokers = await startTestBrokers(3);
const [a, b] = brokers;
const api = apiOf(a);

test("a queue's counts add up in its row, the overview and the metrics", async () => {
  const channel = await channelTo(b.amqpUrl);
  await channel.assertQueue('count"ed');
  await fill(channel, 'count"ed', numbered(10));
  channel.ack(await channel.get('count"ed'));
  channel.nack(await channel.get('count"ed'));
  await channel.get('count"ed');
  channel.publish('amq.direct', 'nowhere', Buffer.alloc(0));
  await channel.waitForConfirms();

  const counts = { messages: 9, messages_ready: 8, messages_unacknowledged: 1 };
  const stats = { publish: 10, deliver_get: 3, redeliver: 1, ack: 1 };
  await expect
    .poll(() => api.get('queues/%2F/count%22ed'))
    .toMatchObject({ ...counts, node: 'b', copies: 2, message_stats: stats });
  expect(await api.get('overview')).toMatchObject({
    node: 'a',
    queue_totals: counts,
    object_totals: { queues: 1, connections: 1, channels: 1 },
    message_stats: { ...stats, publish: 11 },
  });
  const metrics = async () => (await apiOf(b).get('/metrics')).split('\n');
  expect(await metrics()).toEqual(
    expect.arrayContaining([
      'oigy_queue_messages_ready{vhost="/",queue="count\\"ed"} 8',
      '# TYPE oigy_messages_published_total counter',
      'oigy_messages_unroutable_total 1',
      'oigy_store_settled_ranges 1',
      'oigy_catalog_tombstones 0',
    ]),
  );
  const bounded = await apiOf(b).get('/metrics?queues=0');
  expect(bounded).toContain('\noigy_queues_omitted 1\n');
  expect(bounded).not.toContain('queue="');

  await api.delete('queues/%2F/count%22ed');
  expect(await metrics()).toContain('oigy_messages_delivered_total 3');
  expect(await metrics()).not.toContain('oigy_catalog_tombstones 0');
});

test("a subscription's figures are among its own broker's metrics", async () => {
  const channel = await channelTo(b.amqpUrl);
  await channel.assertQueue('timed');
  const contract = { 'x-qos-deadline': 600_000 };
  await channel.consume('timed', () => {}, { consumerTag: 't', noAck: true, arguments: contract });
  await fill(channel, 'timed', numbered(3));
  await expect
    .poll(() => apiOf(b).get('/metrics'))
    .toContain('\noigy_subscription_delivered_total{vhost="/",queue="timed",consumer_tag="t"} 3\n');
  expect(await api.get('/metrics')).toContain('\noigy_subscriptions{state="admitted"} 0\n');
});

test('subscriptions with one tag share their series: the sum of their counts, and the worse latency', async () => {
  const options = { consumerTag: 'same', noAck: true, arguments: { 'x-qos-deadline': 600_000 } };
  const channels = [await channelTo(b.amqpUrl), await channelTo(b.amqpUrl)];
  await channels[0].assertQueue('shared');
  for (const channel of channels) await channel.consume('shared', () => {}, options);
  const rows = async () => (await api.get('subscriptions')).filter(({ queue }) => queue === 'shared');
  let sent = 0;
  await expect
    .poll(async () => {
      await fill(channels[0], 'shared', [String(sent++)]);
      return (await rows()).filter(({ latency_ms }) => latency_ms.p99 > 0).length;
    })
    .toBe(2);
  const labels = '{vhost="/",queue="shared",consumer_tag="same"}';
  const metrics = () => apiOf(b).get('/metrics');
  await expect.poll(metrics).toContain(`\noigy_subscription_delivered_total${labels} ${sent}\n`);
  const worstMs = Math.max(...(await rows()).map(({ latency_ms }) => latency_ms.p99));
  expect(await metrics()).toContain(`\noigy_subscription_latency_p99_seconds${labels} ${worstMs / 1000}\n`);
});

test("retained messages are no queue's, and count in no total", async () => {
  const before = (await api.get('overview')).queue_totals;
  await api.put('exchanges/%2F/retaining', { type: 'topic', arguments: { 'x-retain': 5 } });
  await api.post('exchanges/%2F/retaining/publish', { routing_key: 'k', payload: '' });
  expect((await api.get('overview')).queue_totals.messages_ready).toBe(before.messages_ready);
});

test('each node reports its own resources', async () => {
  const positive = expect.toSatisfy((value) => value > 0);
  const figures = { uptime: positive, mem_used: positive, mem_limit: positive, disk_free: positive };
  expect(await api.get('nodes')).toMatchObject(
    brokers.map(({ name }) => ({ name, ...figures, disk_free_alarm: false })),
  );
});
