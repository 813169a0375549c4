/** The failover tests pass when the workload sees nothing wrong, so it must be formatNumber to see what is. */
import { describe, expect, onTestFinished, test } from 'vitest';
import { brokenPromises } from '../../../app/demo/story.ts';
import { receive } from '../../../bench/load/connections.ts';
import { declareDurableQueue, startWorkload } from '../../../bench/index.ts';
import { startTestBrokers } from '../../support/brokers.ts';
import { channelTo } from '../../support/clients.ts';

const queue = 'watched';

async function singleBroker() {
  const [broker] = await startTestBrokers(1);
  await declareDurableQueue(broker.amqpUrl, queue);
  return { ...broker, channel: await channelTo(broker.amqpUrl) };
}

async function workloadOn({ amqpUrl }, consumerProtocol) {
  const load = { perSecond: 100, backlog: 500, prefetch: 10 };
  const workload = await startWorkload({
    ...load,
    queue,
    publishUrl: amqpUrl,
    consumeUrl: amqpUrl,
    consumerProtocol,
  });
  onTestFinished(() => workload.close());
  return workload;
}

test('purged messages are reported as lost, which fails the demo', async () => {
  const broker = await singleBroker();
  const workload = await workloadOn(broker, '0-9-1');
  const { messageCount } = await broker.channel.purgeQueue(queue);
  const report = await workload.finish(200);
  expect(messageCount).toBeGreaterThan(0);
  expect(report.lost).toBeGreaterThanOrEqual(messageCount);
  expect(brokenPromises(report)).toContainEqual(expect.stringMatching(/confirmed messages were lost/));
});

test('a backlog that is not taken says why', async () => {
  const [{ amqpUrl }] = await startTestBrokers(1);
  const channel = await channelTo(amqpUrl);
  await channel.assertQueue(queue, { maxLength: 3, arguments: { 'x-overflow': 'reject-publish' } });
  await expect(workloadOn({ amqpUrl }, '0-9-1')).rejects.toThrow(/refused \d+ messages of the backlog/);
});

describe.each(['0-9-1', '1.0'])('over AMQP %s', (protocol) => {
  test('dropped clients are reported', async () => {
    const broker = await singleBroker();
    const workload = await workloadOn(broker, protocol);
    await broker.stop();
    await expect(workload.advance(1000)).rejects.toThrow('was dropped');
    expect((await workload.finish()).dropped).toEqual([
      expect.stringContaining('the publisher was dropped'),
      expect.stringContaining('the consumer was dropped'),
    ]);
  });

  test('a redelivery is told from a first delivery', async () => {
    const { amqpUrl: url, channel } = await singleBroker();
    channel.sendToQueue(queue, Buffer.from('again'));
    await channel.waitForConfirms();
    const seen = [];
    const onMessage = (body, redelivered) => seen.push([String(body), redelivered]);
    for (const times of [1, 2]) {
      const consumer = await receive(protocol, { url, queue, prefetch: 1, onMessage });
      await expect.poll(() => seen.length).toBe(times);
      await consumer.close();
    }
    expect(seen).toEqual([
      ['again', false],
      ['again', true],
    ]);
  });
});
