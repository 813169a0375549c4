import { randomBytes } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { declareDurableQueue, Ledger, startConsumer, startPublisher, waitFor } from '../../bench/index.ts';
import { channelTo } from '../support/clients.ts';
import { startCluster } from '../support/program.ts';

const EXACTLY_ONCE = { lost: 0, duplicates: 0, reordered: 0, corrupt: 0 };

async function publishConfirmed(broker, queue, ledger, count) {
  const publisher = await startPublisher(broker.amqpUrl, queue, ledger);
  const wanted = ledger.report().confirmed + count;
  publisher.burst(count);
  await expect.poll(() => ledger.report().confirmed).toBe(wanted);
  await publisher.close();
}

async function consumeAll(cluster, name, queue, ledger) {
  const options = { protocol: '0-9-1', prefetch: 100 };
  const consumer = await startConsumer(cluster.broker(name).amqpUrl, queue, ledger, options);
  onTestFinished(() => consumer.close());
  await expect.poll(() => ledger.report().lost).toBe(0);
  await cluster.placed(name, queue, (row) => row.messages === 0);
  return ledger.report();
}

test('all three are killed at once in mid-flow, and deliver every confirmed message after a restart', async () => {
  const cluster = await startCluster({ names: ['a', 'b', 'c'] });
  await declareDurableQueue(cluster.broker('a').amqpUrl, 'kept');
  const ledger = new Ledger();
  const publisher = await startPublisher(cluster.broker('b').amqpUrl, 'kept', ledger);
  onTestFinished(() => publisher.close());
  publisher.setRate(2000);
  await waitFor('confirms', () => ledger.report().confirmed >= 1000);

  await Promise.all(cluster.brokers.map((broker) => broker.kill()));
  await waitFor('the publisher to be dropped', () => publisher.dropped);
  expect(ledger.report().lost).toBeGreaterThanOrEqual(1000);
  await Promise.all(cluster.brokers.map((broker) => broker.start()));
  await cluster.federated();

  expect(await consumeAll(cluster, 'c', 'kept', ledger)).toMatchObject({
    corrupt: 0,
    unflaggedDuplicates: 0,
  });
});

test('all three get SIGTERM at once, stop cleanly, and keep their messages', async () => {
  const cluster = await startCluster({ names: ['a', 'b', 'c'] });
  await declareDurableQueue(cluster.broker('a').amqpUrl, 'kept');
  const ledger = new Ledger();
  await publishConfirmed(cluster.broker('b'), 'kept', ledger, 1000);

  expect(await Promise.all(cluster.brokers.map((broker) => broker.terminate()))).toEqual([0, 0, 0]);
  await Promise.all(cluster.brokers.map((broker) => broker.start()));
  await cluster.federated();

  expect(await consumeAll(cluster, 'c', 'kept', ledger)).toMatchObject({ delivered: 1000, corrupt: 0 });
});

test('a binding made on one broker routes the very next publish on another', async () => {
  const cluster = await startCluster({
    names: ['a', 'b', 'c'],
    links: [
      ['a', 'b'],
      ['b', 'c'],
      ['a', 'c'],
    ],
  });
  // Slow links make the binding lose any race that bind-ok doesn't wait for.
  for (const [from, to] of ['ab', 'bc', 'ac']) cluster.network.shape(from, to, { delayMs: 10 });
  const channels = await Promise.all(cluster.brokers.map(({ amqpUrl }) => channelTo(amqpUrl)));
  await channels[0].assertExchange('alerts', 'topic');
  await channels[1].assertQueue('inbox');
  const keys = Array.from({ length: 12 }, (_, index) => `area.${index}`);
  for (const [index, key] of keys.entries()) {
    await channels[index % 3].bindQueue('inbox', 'alerts', key);
    const publisher = channels[(index + 1) % 3];
    publisher.publish('alerts', key, Buffer.from(key));
    await publisher.waitForConfirms();
  }
  const received = [];
  await channels[2].consume('inbox', (message) => received.push(String(message.content)), { noAck: true });
  await expect.poll(() => received).toEqual(keys);
});

test('a line a–b–c delivers from a to c exactly once', async () => {
  const cluster = await startCluster({
    names: ['a', 'b', 'c'],
    links: [
      ['a', 'b'],
      ['b', 'c'],
    ],
  });
  await declareDurableQueue(cluster.broker('c').amqpUrl, 'far');
  const ledger = new Ledger();
  await publishConfirmed(cluster.broker('a'), 'far', ledger, 1000);
  expect(await consumeAll(cluster, 'c', 'far', ledger)).toMatchObject({ delivered: 1000, ...EXACTLY_ONCE });
  expect(await cluster.broker('a').get('/api/nodes/c')).toMatchObject({ running: true, hops: 2 });
});

test('both sides of a cut link confirm, and merge with nothing lost', async () => {
  const cluster = await startCluster({ names: ['a', 'b'], links: [['a', 'b']] });
  await declareDurableQueue(cluster.broker('a').amqpUrl, 'split');
  const ledger = new Ledger();
  await publishConfirmed(cluster.broker('a'), 'split', ledger, 100);

  cluster.network.shape('a', 'b', { cut: true });
  await expect.poll(() => cluster.broker('a').get('/api/nodes/b')).toMatchObject({ running: false });
  for (const broker of cluster.brokers) await publishConfirmed(broker, 'split', ledger, 100);
  cluster.network.heal('a', 'b');
  await cluster.federated();

  expect(await consumeAll(cluster, 'b', 'split', ledger)).toMatchObject({ delivered: 300, corrupt: 0 });
});

test('a broker with the wrong key gets no link and sees no data, and its log says why', async () => {
  const cluster = await startCluster({ names: ['a'] });
  const member = cluster.broker('a');
  await declareDurableQueue(member.amqpUrl, 'private');
  await publishConfirmed(member, 'private', new Ledger(), 10);

  const stranger = cluster.add('stranger', undefined, randomBytes(32).toString('hex'));
  await stranger.start();
  await expect.poll(() => stranger.log.join('\n')).toMatch(/federation key/);

  for (const broker of [member, stranger])
    expect(await broker.get('/api/nodes')).toMatchObject([{ name: broker.name }]);
  expect(await stranger.get('/api/queues')).toEqual([]);
  const channel = await channelTo(stranger.amqpUrl);
  channel.on('error', () => {});
  await expect(channel.get('private')).rejects.toThrow(/NOT_FOUND/);
});
