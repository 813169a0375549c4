import type { SimBroker } from '../../../../bench/sim/broker.ts';
import type { QueueKind } from '../../../../bench/sim/queues.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';

/** 64 kbit/s, with a round trip of 600 ms. */
export const SATELLITE = { delayMs: 300, jitterMs: 5, bytesPerSecond: 8000 };
export const LTE = { delayMs: 30, jitterMs: 5, bytesPerSecond: 500_000 };

export const queueWith = (table: QueueKind['arguments'], more: Partial<QueueKind> = {}): QueueKind => ({
  ...QUEUES.jobs,
  arguments: table,
  ...more,
});

/** A federation of sites with so many brokers each. A site named `boat` is mobile. */
export async function sitesOf(
  sizes: Record<string, number>,
  betweenSites = LTE,
  hasSubnets = true,
  plan = {},
) {
  const names = Object.entries(sizes).flatMap(([site, size]) => Array.from({ length: size }, () => site));
  const each = (index: number) => ({
    site: names[index],
    subnet: hasSubnets ? names[index] : 'default',
    mobile: names[index] === 'boat',
  });
  const s = await stage({ brokers: names.length, betweenSites, each, ...plan });
  await s.wait(10_000);
  const at = (site: string) => s.brokers.filter((broker) => broker.site === site);
  return {
    ...s,
    at,
    /** Declares a queue, and waits until every site knows it. */
    async announce(broker: SimBroker, queue: QueueKind) {
      await s.declare(broker, queue);
      await s.until('all know the queue', () => s.brokers.every((each) => s.record(each, queue.name)));
    },
    sitesHolding: (broker: SimBroker, name: string) => s.holders(broker, name).map(({ site }) => site),
    /** How many messages wait in a site's outboxes. */
    waitingAt: (site: string) =>
      at(site)
        .flatMap(({ run }) => run?.federation.inspector.outboxes() ?? [])
        .reduce((sum, { messages }) => sum + messages, 0),
    /** Consumes and acknowledges, and returns the list of what arrives. */
    async collect(broker: SimBroker, name: string) {
      const got: { name: string; redelivered: boolean }[] = [];
      const sink = {
        credit: () => Infinity,
        deliver(delivery) {
          const tracked = s.audit.deliver(delivery);
          got.push({ name: tracked.name, redelivered: delivery.redelivered });
          tracked.acked = true;
          delivery.ack();
        },
        cancelled() {},
      };
      (await s.finish(s.proxy(broker, name).consume(sink, { exclusive: false, priority: 0 }))).wake();
      return got;
    },
  };
}

export const namesOf = (messages: readonly { name: string }[]) => messages.map(({ name }) => name);
