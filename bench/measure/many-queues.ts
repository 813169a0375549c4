import { setTimeout as sleep } from 'node:timers/promises';
import { connect091, declareDurableQueue } from '../load/connections.ts';
import { Ledger } from '../load/ledger.ts';
import { poll } from '../wait.ts';
import { demandAllKept, type Fault, strike, type Trial, wiringFor, withThreeBrokers } from './trial.ts';
import { usageOf } from './usage.ts';

/** Declares, and then consumes, go side by side in so many groups. */
const GROUPS = 25;
const REST_MS = 1000;

/** From the failure of their home until each of many queues has confirmed and delivered a new message. */
export function manyQueuesAfter(fault: Fault, count: number): Trial {
  const queues = Array.from({ length: count }, (_, index) => `queue-${index}`);
  const groups = Array.from({ length: GROUPS }, (_, group) =>
    queues.filter((_, at) => at % GROUPS === group),
  );
  return (setting) =>
    withThreeBrokers(setting, wiringFor(fault), async ({ cluster, own }) => {
      const ledger = new Ledger();
      const sender = await connect091(cluster.broker('b').amqpUrl);
      const receiver = await connect091(cluster.broker('c').amqpUrl);
      const clients = [own(sender.watched), own(receiver.watched)];
      const confirming = (await sender.model.createConfirmChannel()).on('error', sender.watched.drop);

      async function serve(group: readonly string[]): Promise<void> {
        await declareDurableQueue(cluster.broker('a').amqpUrl, ...group);
        const channel = (await receiver.model.createChannel()).on('error', receiver.watched.drop);
        for (const queue of group) {
          await channel.consume(queue, (message) => {
            if (message === null) return receiver.watched.drop('the broker cancelled a consumer');
            ledger.deliver(message.content, message.fields.redelivered, performance.now());
            channel.ack(message);
          });
        }
      }

      async function roundMs(sinceMs: number): Promise<number> {
        for (const queue of queues) {
          const { number, body } = ledger.send();
          confirming.sendToQueue(queue, body, { persistent: true }, (error: unknown) => {
            if (!error) ledger.confirm(number);
          });
        }
        await poll(() => ledger.report().confirmed === ledger.report().sent && ledger.report().lost === 0);
        demandAllKept(
          ledger.report(),
          clients.map(({ dropped }) => dropped),
        );
        return performance.now() - sinceMs;
      }

      await Promise.all(groups.map(serve));
      await roundMs(0);
      await sleep(REST_MS);
      const cpuMs = (): number => usageOf(cluster.broker('b')).cpuMs + usageOf(cluster.broker('c')).cpuMs;
      const cpuBeforeMs = cpuMs();
      const struckAtMs = performance.now();
      await strike(cluster, 'a', fault);
      const figures = {
        'until all serve again, ms': await roundMs(struckAtMs),
        'CPU time of the other two meanwhile, ms': cpuMs() - cpuBeforeMs,
      };
      setting.tell(await cluster.broker('b').get('/api/recoveries'));
      return figures;
    });
}
