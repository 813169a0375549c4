/** Nothing fails in these measurements, so every recovery is a false one. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../cluster/cluster.ts';
import type { Link } from '../cluster/network.ts';
import { declareDurableQueue } from '../load/connections.ts';
import { Crowd } from '../load/crowd.ts';
import { demandAllKept, type Figures, type Rig, type Setting, withThreeBrokers } from './trial.ts';
import { watchUsage } from './usage.ts';

const TOP_UP_MS = 2;
/** Publishers wait for consumers beyond this, or a long run would fill the disk. */
const MOST_UNDELIVERED = 20_000;
const PREFETCH = 1000;
const TRIANGLE: Link[] = [
  ['a', 'b'],
  ['b', 'c'],
  ['a', 'c'],
];

/** A queue on each broker, with its publisher on the next broker and its consumer on the third. */
async function crowdsOf({ cluster, own }: Rig, perSecond: number): Promise<Crowd[]> {
  const urlAt = (index: number): string => cluster.brokers[index % cluster.brokers.length]?.amqpUrl as string;
  const crowds = cluster.brokers.map(({ name }) => own(new Crowd(`on-${name}`)));
  for (const [index, crowd] of crowds.entries()) {
    await declareDurableQueue(urlAt(index), crowd.queue);
    await crowd.consumeAt(urlAt(index + 2), PREFETCH);
    await crowd.publishAt(urlAt(index + 1), perSecond);
  }
  return crowds;
}

function logged({ brokers }: Cluster, message: string): number {
  return brokers.reduce((sum, broker) => sum + broker.timesLogged(message), 0);
}

async function watch({ minutes }: Setting, { cluster }: Rig, crowds: readonly Crowd[]): Promise<Figures> {
  const total = (count: 'delivered' | 'duplicates'): number =>
    crowds.reduce((sum, { ledger }) => sum + ledger.report()[count], 0);
  const used = watchUsage([...cluster.brokers, process]);
  const deliveredBefore = total('delivered');
  await sleep(minutes * 60_000);
  return {
    'false recoveries': logged(cluster, 'recovered a broker'),
    'false losses of a broker': logged(cluster, 'a broker became unreachable'),
    duplicates: total('duplicates'),
    'messages a second': (total('delivered') - deliveredBefore) / (minutes * 60),
    'CPU of brokers and clients, % of a core': used().reduce((sum, use) => sum + use.corePercent, 0),
  };
}

async function finish(crowds: readonly Crowd[]): Promise<void> {
  await Promise.all(crowds.map((crowd) => crowd.drain()));
  for (const { ledger, dropped } of crowds) demandAllKept(ledger.report(), dropped);
}

export function underFullLoad(setting: Setting): Promise<Figures> {
  return withThreeBrokers(setting, {}, async (rig) => {
    const crowds = await crowdsOf(rig, 0);
    const flood = setInterval(() => {
      for (const { ledger, publishers } of crowds)
        publishers[0]?.burst(MOST_UNDELIVERED - ledger.report().lost);
    }, TOP_UP_MS);
    const figures = await watch(setting, rig, crowds).finally(() => clearInterval(flood));
    await finish(crowds);
    return figures;
  });
}

export function overSlowLinks(setting: Setting): Promise<Figures> {
  const wiring = { links: TRIANGLE, conditions: { delayMs: 200, jitterMs: 100 } };
  return withThreeBrokers(setting, wiring, async (rig) => {
    const crowds = await crowdsOf(rig, 500 / 3);
    const figures = await watch(setting, rig, crowds);
    await finish(crowds);
    return figures;
  });
}
