/** What real clients were told is kept, through kills and cuts of real processes. */
import { expect, test } from 'vitest';
import { channelTo, outcome } from '../support/clients.ts';
import { startCluster } from '../support/program.ts';

const QUORUM = { arguments: { 'x-queue-type': 'quorum' } };
const numbers = (from: number, count: number) =>
  Array.from({ length: count }, (_, index) => `${from + index}`);

test('a quorum queue keeps messages that are not marked persistent, and is not empty while one is unacked', async () => {
  const broker = (await startCluster({ names: ['a'] })).broker('a');
  const before = await channelTo(broker.amqpUrl);
  await before.assertQueue('orders', QUORUM);
  await before.assertQueue('classic');
  for (const queue of ['orders', 'classic']) await before.bindQueue(queue, 'amq.fanout', '');
  await before.send('amq.fanout', 'order', { deliveryMode: 1 });
  await broker.kill();
  await broker.start();

  const after = await channelTo(broker.amqpUrl);
  expect([await after.count('orders'), await after.count('classic')]).toEqual([1, 0]);
  const message = await after.get('orders');
  expect(message.properties.deliveryMode).toBe(1);
  const deleteIfEmpty = () =>
    outcome(broker.amqpUrl, (channel) => channel.deleteQueue('orders', { ifEmpty: true }));
  expect(await deleteIfEmpty()).toBe("406 PRECONDITION_FAILED - queue 'orders' in vhost '/' not empty");
  after.ack(message);
  await after.count('orders');
  expect(await deleteIfEmpty()).toBe('accepted');
});

test('a subscriber with an exclusive queue gets, in order, all that was confirmed during a cut', async () => {
  const cluster = await startCluster({ names: ['a', 'b'], links: [['a', 'b']] });
  const [subscriber, publisher] = await Promise.all(cluster.brokers.map(({ amqpUrl }) => channelTo(amqpUrl)));
  const { queue } = await subscriber.assertQueue('', { exclusive: true });
  await subscriber.bindQueue(queue, 'amq.fanout', '');
  const got = [];
  await subscriber.consume(queue, ({ content }) => got.push(String(content)), { noAck: true });
  const publish = async (from: number) => {
    for (const key of numbers(from, 50)) await publisher.send('amq.fanout', key);
  };

  await publish(0);
  cluster.network.shape('a', 'b', { cut: true });
  await publish(50);
  expect(got).toHaveLength(50);
  cluster.network.heal('a', 'b');
  await publish(100);
  await cluster.federated();
  await publish(150);
  await expect.poll(() => got).toEqual(numbers(0, 200));
});
