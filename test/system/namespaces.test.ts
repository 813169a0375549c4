/** Brokers on hosts of their own, with nftables between them. Needs root, iproute2 and nftables. */
import { expect, onTestFinished, test } from 'vitest';
import { queueOn, Workload } from '../../bench/index.ts';
import { Lan } from '../support/lan.ts';
import { startCluster } from '../support/program.ts';

const names = ['a', 'b', 'c'];
const UNREACHABLE = 'a broker became unreachable';

/** A cluster with each broker in a network namespace of its own, on so many networks. */
async function startOnLan({ networks, ...options }) {
  const lan = await Lan.start(options.names, networks);
  onTestFinished(() => lan.close());
  const ports = (index) => lan.portsOf(options.names[index]);
  return Object.assign(await startCluster({ ...options, ports, siteOf: (name) => lan.siteOf(name) }), {
    lan,
  });
}

function workloadOn(queue) {
  const workload = new Workload(queue);
  onTestFinished(() => workload.close());
  return workload;
}

/** A queue with its home on `a`, a publisher on `b` and a consumer on `c`. */
async function traffic(cluster) {
  const workload = workloadOn(await queueOn(cluster, 'a', 'b', 'readings'));
  await workload.consumeAt(cluster.broker('c').amqpUrl, 50);
  await workload.publishAt(cluster.broker('b').amqpUrl, 200);
  await workload.advance(100);
  return workload;
}

async function expectAllKept(workload, more = {}) {
  await workload.drain();
  const report = workload.ledger.report();
  expect(report).toMatchObject({ confirmed: report.sent, lost: 0, corrupt: 0, ...more });
  expect(workload.dropped).toEqual([]);
}

test.each(['proposer', 'landmark'])(
  'in %s mode, a home that is cut off silently is recovered',
  async (mode) => {
    const cluster = await startOnLan({ names, networks: 1, flags: () => ['--recovery', mode] });
    const workload = await traffic(cluster);

    await cluster.lan.cut('a');
    await workload.advance(200);
    await expect
      .poll(() => cluster.broker('c').get('/api/recoveries'))
      .toContainEqual(
        expect.objectContaining({
          failed: 'a',
          mechanism: mode,
          moves: expect.arrayContaining([{ entity: `queue ${workload.queue}`, to: 'b', has_data: true }]),
        }),
      );
    await cluster.lan.heal();
    await cluster.agreed();
    await workload.advance(100);
    await expectAllKept(workload, { reordered: 0, unflaggedDuplicates: 0 });
  },
);

test('an island of one serves queues of which it is home, standby or neither, and merges', async () => {
  const cluster = await startOnLan({ names, networks: 1 });
  const queues = [];
  for (const [home, standby] of ['ab', 'ba', 'bc'])
    queues.push(await queueOn(cluster, home, standby, home + standby));
  const sides = [cluster.broker('a'), cluster.broker('c')];

  await cluster.lan.cut('a');
  const crowds = queues.map(workloadOn);
  for (const workload of crowds) {
    for (const { amqpUrl } of sides) {
      // Each side delivers what it takes, and is then left with messages that only it has.
      const consumer = await workload.consumeAt(amqpUrl, 50);
      const publisher = await workload.publishAt(amqpUrl, 0);
      const { delivered, confirmed } = workload.ledger.report();
      publisher.burst(50);
      await expect.poll(() => workload.ledger.report().delivered).toBe(delivered + 50);
      await consumer.close();
      publisher.burst(100);
      await expect.poll(() => workload.ledger.report().confirmed).toBe(confirmed + 150);
    }
    expect(workload.ledger.report().lost).toBe(200);
  }

  await cluster.lan.heal();
  for (const workload of crowds) {
    await workload.consumeAt(cluster.broker('b').amqpUrl, 50);
    await expectAllKept(workload, { delivered: 300 });
  }
  await cluster.agreed();
});

test('a broker returns with another address and name, as the same member and with its messages', async () => {
  const cluster = await startOnLan({ names: ['a', 'b'], networks: 1, flags: () => ['--no-mdns'] });
  const [a, b] = cluster.brokers;
  const before = await a.get('/api/nodes/b');
  const workload = workloadOn(await queueOn(cluster, 'b', 'a', 'kept'));
  await a.kill();
  const publisher = await workload.publishAt(b.amqpUrl, 0);
  publisher.burst(100);
  await expect.poll(() => workload.ledger.report().confirmed).toBe(100);
  await publisher.close();
  await b.kill();

  // Neither is given an address to join, and the one that `a` remembers now leads nowhere.
  await cluster.lan.renumber('b');
  b.name = 'renamed';
  await Promise.all([a.start(), b.start()]);
  expect(before.addresses).not.toContain(b.linkAddress);
  await expect
    .poll(() => a.get('/api/nodes/renamed').catch(() => undefined))
    .toMatchObject({ id: before.id, running: true, addresses: [b.linkAddress] });
  expect(await a.get('/api/nodes')).toHaveLength(2);
  await workload.consumeAt(a.amqpUrl, 50);
  await expectAllKept(workload, { delivered: 100, duplicates: 0 });
});

test('a broker that can only dial out is a home like any other, also after a cut', async () => {
  const cluster = await startOnLan({ names, networks: 1 });
  await cluster.broker('a').kill();
  await cluster.lan.blockInbound('a');
  await cluster.broker('a').start();
  await cluster.federated();
  const workload = await traffic(cluster);

  await cluster.lan.cut('a');
  await cluster.placed('b', workload.queue, (row) => !row.members.includes('a'));
  await cluster.lan.heal();
  for (const name of ['b', 'c'])
    await expect
      .poll(() => cluster.broker(name).get('/api/nodes/a'))
      .toMatchObject({ running: true, hops: 1 });
  await workload.advance(100);
  await expectAllKept(workload);
});

test('with two networks, traffic moves to the one that works and nobody is lost', async () => {
  const cluster = await startOnLan({ names, networks: 2 });
  const workload = await traffic(cluster);
  const losses = () => cluster.brokers.map((broker) => broker.timesLogged(UNREACHABLE));

  for (const network of [0, 1]) {
    for (const each of [0, 1]) await expect.poll(() => cluster.lan.peersOf('a', each)).toBe(2);
    const before = losses();
    await cluster.lan.cut('a', network);
    await workload.advance(300);
    await expect.poll(() => cluster.lan.peersOf('a', network)).toBe(0);
    expect(losses()).toEqual(before);
    await cluster.lan.heal();
  }
  await expectAllKept(workload, { duplicates: 0, reordered: 0 });

  await cluster.lan.cut('a');
  await expect.poll(() => Math.min(...losses())).toBeGreaterThan(0);
});
