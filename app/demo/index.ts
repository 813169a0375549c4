/**
 * `oigy demo`: starts three broker processes, kills one under traffic, and narrates the recovery. Unless `--once` is
 * given, it then stays up with a console whose buttons cause more faults.
 */
import {
  type BrokerProcess,
  Cluster,
  declareDurableQueue,
  startWorkload,
  type Workload,
  waitFor,
} from '../../bench/index.ts';
import type { RecoveryRecord } from '../../recovery/index.ts';
import { interrupted, paint, say } from '../cli/output/index.ts';
import { USUAL_PORTS } from '../settings/index.ts';
import { serveConsole } from './console.ts';
import { pairsOf } from './faults.ts';
import {
  broker,
  brokenPromises,
  count,
  heading,
  line,
  tellInvitation,
  tellLedger,
  tellRecovery,
} from './story.ts';
import { startBackgroundTraffic } from './traffic.ts';

const QUEUE = 'alerts';
const LOAD = { perSecond: 500, backlog: 1000, prefetch: 20 };

type Trio = readonly [home: BrokerProcess, publisher: BrokerProcess, consumer: BrokerProcess];

/** Starts the brokers. With `canCut`, their links pass through the demo's proxies, so that the console can cut them. */
function startBrokers(program: string, canCut: boolean): Promise<Cluster> {
  heading('1. Three brokers find each other');
  const { amqp, listen, http } = USUAL_PORTS;
  const ports = (index: number): BrokerProcess['ports'] => ({
    amqp: amqp + index,
    listen: listen + index,
    http: http + index,
  });
  const names = ['a', 'b', 'c'];
  return Cluster.start({ program, names, ports, links: canCut ? pairsOf(names) : undefined });
}

async function tellPlacement(cluster: Cluster, asked: BrokerProcess, without = ''): Promise<void> {
  const { node, members } = await cluster.placed(
    asked.name,
    QUEUE,
    (row) => row.members.length === 2 && !row.members.includes(without),
  );
  const standby = members.find((name) => name !== node) ?? '';
  line(`The queue "${QUEUE}" has its home on ${broker(node)}, and a second copy on ${broker(standby)}.`);
}

async function startTraffic(cluster: Cluster, [home, from, to]: Trio): Promise<Workload> {
  heading('2. Messages flow');
  await declareDurableQueue(home.amqpUrl, QUEUE);
  await tellPlacement(cluster, home);
  line(
    `A publisher on ${broker(from.name)} (amqplib, AMQP 0-9-1) sends ${LOAD.perSecond} persistent messages a second.`,
  );
  line(`A consumer on ${broker(to.name)} (rhea, AMQP 1.0) follows ${count(LOAD.backlog)} messages behind.`);
  const urls = { publishUrl: from.amqpUrl, consumeUrl: to.amqpUrl };
  return startWorkload({ ...LOAD, ...urls, queue: QUEUE, consumerProtocol: '1.0' });
}

async function killHome(cluster: Cluster, [home, witness]: Trio, workload: Workload): Promise<void> {
  heading(`3. The home dies: kill -9 ${home.pid}`);
  workload.ledger.resetPause();
  await home.kill();
  await workload.advance(LOAD.perSecond);
  const pauseMs = workload.ledger.report().longestPauseMs;
  const record = await waitFor('the record of the recovery', async () => {
    const records = await witness.get<RecoveryRecord[]>('/api/recoveries');
    return records.findLast(({ failed, move_count: moves }) => failed === home.name && moves > 0);
  });
  tellRecovery(record);
  line();
  line(`Deliveries paused for ${paint('bold', `${count(pauseMs)} ms`)}.`);
  await tellPlacement(cluster, witness, home.name);
}

async function restartVictim(cluster: Cluster, [victim]: Trio, workload: Workload): Promise<void> {
  heading('4. The victim returns');
  await victim.start();
  await cluster.federated();
  await workload.advance(LOAD.perSecond);
  const { node } = await cluster.placed(victim.name, QUEUE, () => true);
  line(`${broker(victim.name)} restarted from its disk (pid ${victim.pid}) and rejoined under traffic.`);
  line(`It agrees that the home of "${QUEUE}" is now ${broker(node)}.`);
}

/** Plays the five steps, and resolves with whether every guarantee held. */
async function play(cluster: Cluster): Promise<boolean> {
  const trio: Trio = [cluster.broker('a'), cluster.broker('b'), cluster.broker('c')];
  for (const { name, pid, ports } of trio) line(`${broker(name)}  pid ${pid}, clients on port ${ports.amqp}`);
  const workload = await startTraffic(cluster, trio);
  try {
    await workload.advance(LOAD.perSecond);
    await killHome(cluster, trio, workload);
    await restartVictim(cluster, trio, workload);
    heading("5. The clients' own count");
    const report = await workload.finish();
    tellLedger(report);
    return brokenPromises(report).length === 0;
  } finally {
    await workload.close();
  }
}

async function stayUp(cluster: Cluster): Promise<void> {
  const signal = interrupted();
  const page = await serveConsole(cluster);
  const stopTraffic = startBackgroundTraffic(cluster);
  tellInvitation(cluster.brokers, page.url);
  await signal;
  stopTraffic();
  page.close();
}

/** Resolves with the exit status. A signal during the story ends the process, and the cluster with it. */
export async function demo(program: string, once: boolean): Promise<number> {
  say(`${paint('bold', 'oigy')}: a federation of AMQP brokers that heals itself`);
  const cluster = await startBrokers(program, !once);
  try {
    const isSound = await play(cluster);
    if (!once) await stayUp(cluster);
    say();
    return isSound ? 0 : 1;
  } finally {
    await cluster.close();
  }
}
