import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openSpace } from '../../features/spaces/client/index.ts';
import { connectToSpace } from '../../features/spaces/bench/caller.ts';
import { launch, ROOT, startCluster } from '../support/program.ts';
import { watchLoading } from './loading.ts';

const TUPLES = 10_000;
const TAKERS = 8;
/** For each taker. So many are also cut short by the kill. */
const IN_FLIGHT = 25;
const JOB = ['job', { $type: 'integer' }];
const numbers = Array.from({ length: TUPLES }, (_, index) => index);

/** A connection to the broker with this number, or to the next once that is dead. A take that fails is repeated. */
function takerAt(cluster, name, first) {
  const [own, next] = [first, first + 1].map((at) => cluster.brokers[at % 3]);
  const connections = new Map();
  const attempt = async (request) => {
    const broker = own.ready ? own : next;
    if (!connections.has(broker)) connections.set(broker, connect(broker, name));
    return (await (await connections.get(broker)).call(request)).tuple;
  };
  return () => {
    const request = { op: 'take', template: JOB, requestId: randomUUID() };
    return attempt(request).catch(() => vi.waitFor(() => attempt(request), { timeout: 60_000 }));
  };
}

async function connect(broker, name) {
  const space = await connectToSpace(broker.amqpUrl, name);
  onTestFinished(() => space.close());
  return space;
}

/** Fills a new space at the first broker, and resolves with all that the takers got of it. */
async function drain(cluster, name, halfWay) {
  const writer = await connect(cluster.brokers[0], name);
  await writer.call({ op: 'write', tuples: numbers.map((number) => ['job', number]) });
  await cluster.agreed();
  const taken = [];
  const work = async (take) => {
    for (let tuple = await take(); tuple !== null; tuple = await take())
      if (taken.push(tuple[1]) === TUPLES / 2) await halfWay?.();
  };
  const takers = Array.from({ length: TAKERS }, (_, at) => takerAt(cluster, name, at));
  await Promise.all(takers.flatMap((take) => Array.from({ length: IN_FLIGHT }, () => work(take))));
  return taken.sort((a, b) => a - b);
}

test('three brokers run the example, and give each of 10,000 tuples to one of eight takers, also when the home dies', async () => {
  const cluster = await startCluster({ names: ['a', 'b', 'c'] });
  const urls = cluster.brokers.map(({ httpUrl }) => httpUrl);
  const { status, stdout, stderr } = await launch([
    process.execPath,
    join(ROOT, 'examples/spaces/jobs.js'),
    ...urls,
  ]).ended;
  expect([status, stderr]).toEqual([0, '']);
  expect(stdout.replaceAll(/^worker [12] /gm, '').split('\n')).toEqual([
    'sent the shelter list to the office',
    'sent the flood map to the plotter',
    'sent the first aid leaflet to the studio',
    'sent the water rota to the office',
    '',
  ]);

  expect(await drain(cluster, 'calm')).toEqual(numbers);

  const killHome = async () => {
    const spaces = await cluster.broker('a').get('/api/spaces');
    await cluster.broker(spaces.find(({ name }) => name === 'rough').node).kill();
  };
  expect(await drain(cluster, 'rough', killHome)).toEqual(numbers);
  expect(cluster.brokers.filter(({ ready }) => ready)).toHaveLength(2);
});

const DYING_WORKER = (url) => `
const { openSpace } = await import(${JSON.stringify(join(ROOT, 'dist/spaces.js'))});
await openSpace('jobs', { url: '${url}' }).transaction(async (jobs) => {
  console.log(JSON.stringify(await jobs.take(['job'])));
  process.kill(process.pid, 'SIGKILL');
}, { leaseMs: 2000 });`;

test("a broker loads spaces only at their first use, and undoes a dead client's take", async () => {
  const newCode = watchLoading();
  const cluster = await startCluster({ names: ['a'] });
  const [broker] = cluster.brokers;
  const signs = ['the space is paused', 'is not a space', 'XPath queries', 'tuples match than'];
  const loaded = () => {
    const code = newCode();
    return signs.map((sign) => code.includes(sign));
  };
  expect(await broker.get('/api/spaces')).toEqual([]);
  expect(loaded()).toEqual([false, false, false, false]);
  const jobs = openSpace('jobs', { url: broker.httpUrl });
  await jobs.write(['job']);
  expect(loaded()).toEqual([true, true, true, false]);

  const worker = launch([process.execPath, '--input-type=module', '--eval', DYING_WORKER(broker.httpUrl)]);
  expect((await worker.ended).stdout).toBe('["job"]\n');
  expect(await jobs.take(['job'], { waitMs: 60_000 })).toEqual(['job']);
});
