import { onTestFinished } from 'vitest';
import { declareDurableQueue, startWorkload } from '../../../bench/index.ts';
import { startTestBrokers } from '../../support/brokers.ts';
import { channelTo } from '../../support/clients.ts';

export const queue = 'watched';

export async function singleBroker() {
  const [broker] = await startTestBrokers(1);
  await declareDurableQueue(broker.amqpUrl, queue);
  return { ...broker, channel: await channelTo(broker.amqpUrl) };
}

export async function workloadOn({ amqpUrl }, consumerProtocol) {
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
