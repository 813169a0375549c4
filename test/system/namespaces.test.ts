/** Brokers on hosts of their own, with nftables between them. Needs root, iproute2 and nftables. */
import { expect, onTestFinished, test } from 'vitest';
import { Crowd, queueOn } from '../../bench/index.ts';
import { startCluster } from '../support/program.ts';

const names = ['a', 'b', 'c'];
const UNREACHABLE = 'a broker became unreachable';

function crowdOn(queue) {
  const crowd = new Crowd(queue);
  onTestFinished(() => crowd.close());
  return crowd;
}

/** A queue with its home on `a`, a publisher on `b` and a consumer on `c`. */
async function traffic(cluster) {
  const crowd = crowdOn(await queueOn(cluster, 'a', 'b', 'readings'));
  await crowd.consumeAt(cluster.broker('c').amqpUrl, 50);
  await crowd.publishAt(cluster.broker('b').amqpUrl, 200);
  await crowd.advance(100);
  return crowd;
}

async function expectAllKept(crowd, more = {}) {
  await crowd.drain();
  const report = crowd.ledger.report();
  expect(report).toMatchObject({ confirmed: report.sent, lost: 0, corrupt: 0, ...more });
  expect(crowd.dropped).toEqual([]);
}

test.each(['proposer', 'landmark'])(
  'in %s mode, a home that is cut off silently is recovered',
  async (mode) => {
    const cluster = await startCluster({ names, networks: 1, flags: () => ['--recovery', mode] });
    const crowd = await traffic(cluster);

    await cluster.lan.cut('a');
    await crowd.advance(200);
    await expect
      .poll(() => cluster.broker('c').get('/api/recoveries'))
      .toContainEqual(
        expect.objectContaining({
          failed: 'a',
          mechanism: mode,
          moves: expect.arrayContaining([{ entity: `queue ${crowd.queue}`, to: 'b', has_data: true }]),
        }),
      );
    await cluster.lan.heal();
    await cluster.agreed();
    await crowd.advance(100);
    await expectAllKept(crowd, { reordered: 0, unflaggedDuplicates: 0 });
  },
);

test('an island of one serves queues of which it is home, standby or neither, and merges', async () => {
  const cluster = await startCluster({ names, networks: 1 });
  const queues = [];
  for (const [home, standby] of ['ab', 'ba', 'bc'])
    queues.push(await queueOn(cluster, home, standby, home + standby));
  const sides = [cluster.broker('a'), cluster.broker('c')];

  await cluster.lan.cut('a');
  const crowds = queues.map(crowdOn);
  for (const crowd of crowds) {
    for (const { amqpUrl } of sides) {
      // Each side delivers what it takes, and is then left with messages that only it has.
      const consumer = await crowd.consumeAt(amqpUrl, 50);
      const publisher = await crowd.publishAt(amqpUrl, 0);
      const { delivered, confirmed } = crowd.ledger.report();
      publisher.burst(50);
      await expect.poll(() => crowd.ledger.report().delivered).toBe(delivered + 50);
      await consumer.close();
      publisher.burst(100);
      await expect.poll(() => crowd.ledger.report().confirmed).toBe(confirmed + 150);
    }
    expect(crowd.ledger.report().lost).toBe(200);
  }

  await cluster.lan.heal();
  for (const crowd of crowds) {
    await crowd.consumeAt(cluster.broker('b').amqpUrl, 50);
    await expectAllKept(crowd, { delivered: 300 });
  }
  await cluster.agreed();
});

test('a broker returns with another address and name, as the same member and with its messages', async () => {
  const cluster = await startCluster({ names: ['a', 'b'], networks: 1, flags: () => ['--no-mdns'] });
  const [a, b] = cluster.brokers;
  const before = await a.get('/api/nodes/b');
  const crowd = crowdOn(await queueOn(cluster, 'b', 'a', 'kept'));
  await a.kill();
  const publisher = await crowd.publishAt(b.amqpUrl, 0);
  publisher.burst(100);
  await expect.poll(() => crowd.ledger.report().confirmed).toBe(100);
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
  await crowd.consumeAt(a.amqpUrl, 50);
  await expectAllKept(crowd, { delivered: 100, duplicates: 0 });
});

test('a broker that can only dial out is a home like any other, also after a cut', async () => {
  const cluster = await startCluster({ names, networks: 1 });
  await cluster.broker('a').kill();
  await cluster.lan.blockInbound('a');
  await cluster.broker('a').start();
  await cluster.federated();
  const crowd = await traffic(cluster);

  await cluster.lan.cut('a');
  await cluster.placed('b', crowd.queue, (row) => !row.members.includes('a'));
  await cluster.lan.heal();
  for (const name of ['b', 'c'])
    await expect
      .poll(() => cluster.broker(name).get('/api/nodes/a'))
      .toMatchObject({ running: true, hops: 1 });
  await crowd.advance(100);
  await expectAllKept(crowd);
});

test('with two networks, traffic moves to the one that works and nobody is lost', async () => {
  const cluster = await startCluster({ names, networks: 2 });
  const crowd = await traffic(cluster);
  const losses = () => cluster.brokers.map((broker) => broker.timesLogged(UNREACHABLE));

  for (const network of [0, 1]) {
    for (const each of [0, 1]) await expect.poll(() => cluster.lan.peersOf('a', each)).toBe(2);
    const before = losses();
    await cluster.lan.cut('a', network);
    await crowd.advance(300);
    await expect.poll(() => cluster.lan.peersOf('a', network)).toBe(0);
    expect(losses()).toEqual(before);
    await cluster.lan.heal();
  }
  await expectAllKept(crowd, { duplicates: 0, reordered: 0 });

  await cluster.lan.cut('a');
  await expect.poll(() => Math.min(...losses())).toBeGreaterThan(0);
});
