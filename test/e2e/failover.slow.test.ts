import { describe, expect, onTestFinished, test } from 'vitest';
import { declareDurableQueue, startWorkload } from '../../bench/index.ts';
import { startCluster } from '../support/program.ts';

const QUEUE = 'readings';
const PREFETCH = 50;

/** The queue's home is `a`, and the clients are on the brokers other than the victim. */
async function underLoad({ names = ['a', 'b', 'c'], role, consumerProtocol = '0-9-1', flags = () => [] }) {
  const cluster = await startCluster({ names, flags });
  await declareDurableQueue(cluster.broker('a').amqpUrl, QUEUE);
  const { node, members } = await cluster.placed('a', QUEUE, (row) => row.members.length === 2);
  expect(node).toBe('a');
  const victim = cluster.broker(role === 'home' ? node : members.find((name) => name !== node));
  const survivors = cluster.brokers.filter((broker) => broker !== victim);
  const workload = await startWorkload({
    queue: QUEUE,
    publishUrl: survivors[0].amqpUrl,
    consumeUrl: survivors.at(-1).amqpUrl,
    consumerProtocol,
    perSecond: 500,
    backlog: 1000,
    prefetch: PREFETCH,
  });
  onTestFinished(() => workload.close());
  await workload.advance(200);
  return { cluster, victim, witness: survivors[0].name, workload };
}

/** Traffic goes on without the victim, and then with it back. */
async function survive({ cluster, victim, witness, workload }, fault) {
  const copies = cluster.brokers.length - 1;
  if (fault === 'killed') await victim.kill();
  else victim.freeze();
  await workload.advance(400);
  await cluster.placed(
    witness,
    QUEUE,
    (row) => row.members.length === copies && !row.members.includes(victim.name),
  );
  if (fault === 'killed') await victim.start();
  else victim.thaw();
  await cluster.federated();
  await workload.advance(400);
}

async function expectPromisesKept({ cluster, workload }, more = {}) {
  const report = await workload.finish();
  expect(report).toMatchObject({
    confirmed: report.sent,
    delivered: report.sent,
    lost: 0,
    reordered: 0,
    corrupt: 0,
    unflaggedDuplicates: 0,
    dropped: [],
    ...more,
  });
  expect(report.duplicates).toBeLessThanOrEqual(PREFETCH + report.mostUnconfirmed);
  // Nothing that was acknowledged comes back from the victim's old copy.
  for (const { name, ready } of cluster.brokers)
    if (ready) await cluster.placed(name, QUEUE, (row) => row.messages === 0 && row.members.length === 2);
}

describe('at 500 persistent messages a second with a backlog of 1,000', () => {
  test.each([
    ['home', 'killed', '0-9-1'],
    ['home', 'frozen', '1.0'],
    ['standby', 'killed', '1.0'],
    ['standby', 'frozen', '0-9-1'],
  ])('the %s is %s and returns, with an AMQP %s consumer', async (role, fault, consumerProtocol) => {
    const run = await underLoad({ role, consumerProtocol });
    await survive(run, fault);
    await expectPromisesKept(run);
  });

  test.each(['home', 'standby'])('two brokers survive the death of the %s', async (role) => {
    const run = await underLoad({ names: ['a', 'b'], role });
    await survive(run, 'killed');
    await expectPromisesKept(run);
  });

  test('a landmark recovers the home', async () => {
    const flags = (name) => ['--recovery', 'landmark', ...(name === 'c' ? ['--landmark'] : [])];
    const run = await underLoad({ role: 'home', flags });
    await survive(run, 'killed');
    await expectPromisesKept(run);
    expect(await run.cluster.broker('c').get('/api/recoveries')).toContainEqual(
      expect.objectContaining({ failed: 'a', mechanism: 'landmark' }),
    );
  });

  test('SIGTERM hands the queue over before the home stops', async () => {
    const run = await underLoad({ role: 'home' });
    expect(await run.victim.terminate()).toBe(0);
    await run.workload.advance(400);
    await expectPromisesKept(run, { duplicates: 0 });
    for (const name of ['b', 'c']) {
      const records = await run.cluster.broker(name).get('/api/recoveries');
      expect(records.filter((record) => record.failed === 'a').flatMap((record) => record.moves)).toEqual([]);
    }
  });
});
