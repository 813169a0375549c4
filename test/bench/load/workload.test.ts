/** The failover tests pass when the workload sees nothing wrong, so it must be formatNumber to see what is. */
import { expect, test } from 'vitest';
import { brokenPromises } from '../../../app/demo/story.ts';
import { startTestBrokers } from '../../support/brokers.ts';
import { channelTo } from '../../support/clients.ts';
import { queue, singleBroker, workloadOn } from './rig.ts';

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
