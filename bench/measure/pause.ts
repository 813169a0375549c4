import { setTimeout as sleep } from 'node:timers/promises';
import { startWorkload } from '../load/workload.ts';
import {
  demandAllKept,
  type Fault,
  queueOn,
  strike,
  type Trial,
  wiringFor,
  withThreeBrokers,
} from './trial.ts';

const PER_SECOND = 500;
/** A fault falls anywhere between two pings. */
const SPREAD_MS = 200;

/** The pause that clients of the other two brokers see when a queue's home fails. */
export function pauseAfter(fault: Fault, backlog: number): Trial {
  return (setting) =>
    withThreeBrokers(setting, wiringFor(fault), async ({ cluster, own }) => {
      const workload = own(
        await startWorkload({
          queue: await queueOn(cluster, 'a', 'b', 'readings'),
          publishUrl: cluster.broker('b').amqpUrl,
          consumeUrl: cluster.broker('c').amqpUrl,
          consumerProtocol: '0-9-1',
          perSecond: PER_SECOND,
          backlog,
          prefetch: 50,
        }),
      );
      await workload.advance(PER_SECOND);
      await sleep(Math.random() * SPREAD_MS);
      workload.ledger.resetPause();
      workload.confirmGaps.takeMs();

      await strike(cluster, 'a', fault);
      // Long enough to see a second pause, while the new standby is filled.
      await workload.advance(PER_SECOND * (backlog > 0 ? 2 : 1));
      const figures = {
        'pause in deliveries, ms': workload.ledger.report().longestPauseMs,
        'pause in confirms, ms': workload.confirmGaps.takeMs(),
      };
      setting.tell(await cluster.broker('b').get('/api/recoveries'));
      const report = await workload.finish();
      demandAllKept(report, report.dropped);
      return figures;
    });
}
