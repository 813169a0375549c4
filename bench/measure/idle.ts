import { setTimeout as sleep } from 'node:timers/promises';
import { Crowd } from '../load/crowd.ts';
import { demandAllKept, type Figures, queueOn, type Setting, withThreeBrokers } from './trial.ts';
import { usageOf, watchUsage } from './usage.ts';

/** Node collects its garbage once more, some seconds after the work has ended. */
const SETTLING_MS = 15_000;
const WATCHING_MS = 20_000;

/** The busiest of three brokers that have carried some messages, and whose clients are connected but silent. */
export function idle(setting: Setting): Promise<Figures> {
  return withThreeBrokers(setting, {}, async ({ cluster, own }) => {
    const crowd = own(new Crowd(await queueOn(cluster, 'a', 'b', 'quiet')));
    await crowd.consumeAt(cluster.broker('c').amqpUrl, 50);
    (await crowd.publishAt(cluster.broker('b').amqpUrl, 0)).burst(100);
    await crowd.drain();
    demandAllKept(crowd.ledger.report(), crowd.dropped);
    if (!(usageOf(cluster.broker('a')).writtenBytes > 0))
      throw new Error(`writes to ${cluster.directory} aren't counted: set TMPDIR to a directory on a disk`);

    await sleep(SETTLING_MS);
    const used = watchUsage(cluster.brokers);
    await sleep(WATCHING_MS);
    const uses = used();
    return {
      'CPU, % of a core': Math.max(...uses.map((use) => use.corePercent)),
      'resident memory, MB': Math.max(...uses.map((use) => use.residentBytes)) / 1e6,
      'written to disk, bytes': Math.max(...uses.map((use) => use.writtenBytes)),
    };
  });
}

/** From the spawn of a process until clients can connect. */
export function startUp(setting: Setting): Promise<Figures> {
  return withThreeBrokers(setting, {}, async ({ cluster }) => {
    const [first, joining] = [cluster.broker('a').startUpMs, cluster.broker('c').startUpMs];
    await cluster.broker('b').kill();
    await cluster.broker('b').start();
    return {
      'a first broker, ms': first,
      'one that joins two, ms': joining,
      'one that returns after a kill, ms': cluster.broker('b').startUpMs,
    };
  });
}
