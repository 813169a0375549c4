/** What an operator does to a running federation, and what that shows. */
import amqplib from 'amqplib';
import { expect, onTestFinished, test } from 'vitest';
import { declareDurableQueue, queueOn, startWorkload } from '../../bench/index.ts';
import { channelTo } from '../support/clients.ts';
import { apiOf, fill, numbered } from '../support/api.ts';
import { oigy, startCluster } from '../support/program.ts';

const names = ['a', 'b', 'c'];
const on = (broker) => ['--http', `127.0.0.1:${broker.ports.http}`];

/** A queue with its home on `a`, a publisher on `b` and a consumer on `c`. */
async function traffic(cluster) {
  const queue = await queueOn(cluster, 'a', 'b', 'readings');
  const workload = await startWorkload({
    queue,
    publishUrl: cluster.broker('b').amqpUrl,
    consumeUrl: cluster.broker('c').amqpUrl,
    consumerProtocol: '0-9-1',
    perSecond: 500,
    backlog: 200,
    prefetch: 50,
  });
  onTestFinished(() => workload.close());
  await workload.advance(200);
  return { queue, workload };
}

async function expectAllKept(workload, more) {
  await workload.advance(300);
  const report = await workload.finish();
  expect(report).toMatchObject({ delivered: report.sent, lost: 0, reordered: 0, dropped: [], ...more });
}

test('a home is drained under traffic, stopped and forgotten, with no duplicate', async () => {
  const cluster = await startCluster({ names });
  const [a, b, c] = cluster.brokers;
  const { queue, workload } = await traffic(cluster);

  expect(await oigy(['drain', ...on(a)]).ended).toMatchObject({ status: 0 });
  await cluster.placed('c', queue, (row) => row.members.join() === 'b,c');
  await a.kill();
  await expect.poll(() => b.get('/api/nodes/a')).toMatchObject({ running: false });
  expect(await oigy(['forget', 'a', ...on(b)]).ended).toMatchObject({ status: 0 });
  await expectAllKept(workload, { duplicates: 0 });

  const members = async () => (await c.get('/api/nodes')).map(({ name }) => name);
  await expect.poll(members).toEqual(['b', 'c']);
  await c.terminate();
  await c.start();
  expect(await members()).toEqual(['b', 'c']);
});

test('the successor of a killed landmark recovers its queue, and says so on oigy.events', async () => {
  const flags = (name) => ['--recovery', 'landmark', ...(name === 'a' ? ['--landmark'] : [])];
  const cluster = await startCluster({ names, flags });
  const { queue, workload } = await traffic(cluster);
  const connection = await amqplib.connect(cluster.broker('c').amqpUrl);
  connection.on('error', () => {});
  const channel = await connection.createChannel();
  const inbox = await channel.assertQueue('', { exclusive: true });
  await channel.bindQueue(inbox.queue, 'oigy.events', 'recovery.completed');
  const events = [];
  await channel.consume(inbox.queue, (message) => events.push(JSON.parse(message.content)), { noAck: true });

  await cluster.broker('a').kill();
  await expectAllKept(workload, { unflaggedDuplicates: 0 });
  await expect.poll(() => events.length).toBeGreaterThan(0);
  const [record] = events;
  expect(record).toMatchObject({ failed: 'a', mechanism: 'landmark', arbitrator: record.winner });
  expect(record.moves).toContainEqual({ entity: `queue ${queue}`, to: 'b', has_data: true });
  for (const name of ['b', 'c'])
    await expect.poll(() => cluster.broker(name).get('/api/recoveries')).toContainEqual(record);
  expect(cluster.broker(record.winner).timesLogged('recovered a broker')).toBeGreaterThan(0);
});

test('copies go to different zones, so a whole zone can fail', async () => {
  const cluster = await startCluster({
    names,
    flags: (name) => ['--zone', name === 'c' ? 'south' : 'north'],
  });
  const queues = Array.from({ length: 12 }, (_, index) => `queue-${index}`);
  await declareDurableQueue(cluster.broker('a').amqpUrl, ...queues);
  const rows = await cluster.broker('a').get('/api/queues');
  expect(rows.map(({ members }) => members.join())).toEqual(queues.map(() => 'a,c'));

  const url = cluster.broker('c').amqpUrl;
  const load = { consumerProtocol: '0-9-1', perSecond: 500, backlog: 1000, prefetch: 50 };
  const workload = await startWorkload({ ...load, queue: queues[0], publishUrl: url, consumeUrl: url });
  onTestFinished(() => workload.close());
  await Promise.all(['a', 'b'].map((name) => cluster.broker(name).kill()));
  await expectAllKept(workload, { unflaggedDuplicates: 0 });
});

test('a queue whose only copy is on a dead broker says so, and forget gives it up only when forced', async () => {
  const cluster = await startCluster({ names: ['a', 'b'] });
  const [a, b] = cluster.brokers;
  const channel = await channelTo(a.amqpUrl);
  await channel.assertQueue('lone', { arguments: { 'x-copies': 1 } });
  await channel.assertQueue('safe');
  for (const queue of ['lone', 'safe']) await fill(channel, queue, numbered(10));
  await a.kill();
  for (const queue of ['lone', 'safe']) await cluster.placed('b', queue, (row) => row.node === 'b');

  await expect
    .poll(() => b.get('/api/queues'))
    .toMatchObject([
      { name: 'lone', state: 'incomplete', stranded_on: ['a'] },
      { name: 'safe', state: 'running', stranded_on: [], messages: 10 },
    ]);
  expect((await oigy(['queues', ...on(b)]).ended).stdout).toMatch(/lone +incomplete: waits for a /);
  expect((await oigy(['status', ...on(b)]).ended).stdout).toContain('1 queue may have messages only on');
  expect(await apiOf(b).get('/metrics')).toMatch(/^oigy_queues_incomplete 1$/m);
  expect(await oigy(['forget', 'a', ...on(b)]).ended).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/in the queue 'lone': start it again, or give them up with --force\n$/),
  });
  expect(await b.get('/api/nodes')).toHaveLength(2);
  expect(await oigy(['forget', 'a', '--force', ...on(b)]).ended).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("given up: those of 'lone'"),
  });
  expect(await b.get('/api/queues')).toMatchObject([{ state: 'running' }, { state: 'running' }]);
});
