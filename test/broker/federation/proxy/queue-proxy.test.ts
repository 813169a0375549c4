import { expect, test, vi } from 'vitest';
import type { Delivery, Queue } from '../../../../broker/federation/index.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';

type Stage = Awaited<ReturnType<typeof stage>>;
const NO_ARGUMENTS = Buffer.alloc(0);

async function subscribe(s: Stage, queue: Queue, credit: number, options = {}) {
  const sink = {
    left: credit,
    got: [] as Delivery[],
    credit: () => sink.left,
    deliver(delivery: Delivery) {
      sink.left--;
      sink.got.push(delivery);
    },
    cancelled() {},
  };
  const subscription = await s.finish(queue.consume(sink, { exclusive: false, priority: 0, ...options }));
  subscription.wake();
  await s.wait(10);
  return { sink, subscription };
}

test('a body that goes to ten queues crosses the link once, and is stored once on each broker', async () => {
  const s = await stage({ brokers: 2 });
  const [home, origin] = s.brokers;
  const queues = Array.from({ length: 10 }, (_, index) => ({ ...QUEUES.backlog, name: `q${index}` }));
  for (const queue of queues) await s.declare(home, queue);
  for (const queue of queues) await s.confirmed(origin, queue, 1);
  const { message, name } = s.audit.publish(origin.run!, queues[0], true);
  Object.assign(message, { body: Buffer.from(name.padEnd(100_000)) });
  const counts = () =>
    s.brokers.flatMap((broker) => [
      s.world.network.traffic(broker.id).sentBytes,
      broker.disk.counts.bytesWritten,
    ]);
  const before = counts();
  let confirms = 0;
  for (const queue of queues) s.proxy(origin, queue.name).publish(message, { settled: () => confirms++ });
  await s.until('all have confirmed', () => confirms === 10);
  expect(counts().map((count, index) => Math.round((count - before[index]) / 100_000))).toEqual([1, 1, 1, 1]);
});

test('a publisher is stopped when its window is full, and goes on when the queue confirms', async () => {
  const s = await stage({ brokers: 2 });
  await s.declare(s.brokers[0], QUEUES.fleeting);
  const proxy = s.proxy(s.brokers[1], 'fleeting');
  let sent = 1;
  while (
    sent < 100_000 &&
    proxy.publish(s.audit.publish(s.brokers[1].run!, QUEUES.fleeting, false).message, undefined)
  )
    sent++;
  expect(sent).toBeLessThan(20_000);
  await s.finish(new Promise<void>((resolve) => proxy.whenRoom(resolve)));
  expect(await s.finish(proxy.status())).toMatchObject({ ready: sent });
});

test('deliveries that a consumer has no credit for after all go to another, unflagged', async () => {
  const s = await stage({ brokers: 2 });
  const [home, remote] = s.brokers;
  await s.declare(home, QUEUES.jobs);
  const first = await subscribe(s, s.proxy(remote, 'jobs'), 5);
  first.sink.left = 0;
  await s.confirmed(home, QUEUES.jobs, 5);
  const second = await subscribe(s, s.proxy(home, 'jobs'), 5);
  await s.until('the other has them', () => second.sink.got.length === 5);
  expect(second.sink.got.map((delivery) => delivery.redelivered)).toEqual([
    false,
    false,
    false,
    false,
    false,
  ]);
  expect(first.sink.got).toEqual([]);
});

test('a requeued message keeps its place, and its count of returns outlives the home', async () => {
  const s = await stage({ brokers: 3 });
  const [home, client] = s.brokers;
  await s.declare(home, QUEUES.jobs);
  const [first] = await s.confirmed(client, QUEUES.jobs, 3);
  for (let round = 0; round < 2; round++) (await s.finish(s.proxy(client, 'jobs').get()))!.delivery.requeue();
  await s.wait(100);
  s.faults.crash(home);
  const { delivery, ready } = (await s.finish(s.proxy(client, 'jobs').get()))!;
  expect([delivery.message.body, delivery.redelivered, delivery.returns, ready]).toEqual([
    first.message.body,
    true,
    2,
    2,
  ]);
});

test('a drain delivers more than one window, and ends when the queue is empty', async () => {
  const s = await stage({ brokers: 2 });
  await s.confirmed(s.brokers[0], QUEUES.fleeting, 5000, false);
  const { sink, subscription } = await subscribe(s, s.proxy(s.brokers[1], 'fleeting'), 0);
  sink.left = 6000;
  await s.finish(subscription.drain());
  expect(sink.got).toHaveLength(5000);
});

test('consumers of a lower priority get only what the higher ones have no credit for', async () => {
  const s = await stage({ brokers: 2 });
  await s.declare(s.brokers[0], QUEUES.jobs);
  const low = await subscribe(s, s.proxy(s.brokers[0], 'jobs'), 10);
  const high = await subscribe(s, s.proxy(s.brokers[1], 'jobs'), 4, { priority: 5 });
  await s.confirmed(s.brokers[0], QUEUES.jobs, 6);
  expect([high.sink.got.length, low.sink.got.length]).toEqual([4, 2]);
});

test('an exclusive consumer shuts out the consumers of other brokers, also after a re-homing', async () => {
  const s = await stage({ brokers: 3 });
  await s.declare(s.brokers[0], QUEUES.jobs);
  await subscribe(s, s.proxy(s.brokers[1], 'jobs'), 1, { exclusive: true });
  s.faults.crash(s.brokers[0]);
  await expect(subscribe(s, s.proxy(s.brokers[2], 'jobs'), 1)).rejects.toMatchObject({
    reason: 'exclusive-consumer',
  });
});

test('a durable auto-delete queue goes with its last consumer, and never on suspicion', async () => {
  const s = await stage({ brokers: 3 });
  const [home, far] = s.brokers;
  const { catalog } = home.run!.federation;
  catalog.declareQueue({
    vhost: '/',
    name: 'auto',
    durable: true,
    autoDelete: true,
    owner: undefined,
    arguments: NO_ARGUMENTS,
  });
  await s.finish(catalog.flush());
  const near = await subscribe(s, s.proxy(home, 'auto'), 1);
  const distant = await subscribe(s, s.proxy(far, 'auto'), 1);
  const thaw = s.faults.freeze(far);
  await s.wait(60_000);
  await s.finish(near.subscription.cancel());
  expect(s.record(home, 'auto')).toBeDefined();
  thaw();
  await s.merged();
  await s.finish(distant.subscription.cancel());
  await s.until('it is gone', () => s.brokers.every((broker) => s.record(broker, 'auto') === undefined));
});

test('an exclusive queue on a dead broker does not hold its publishers up', async () => {
  const s = await stage({ brokers: 2 });
  const [owner, other] = s.brokers;
  const { catalog, self } = owner.run!.federation;
  const definition = {
    vhost: '/',
    name: 'fleeting',
    durable: false,
    autoDelete: false,
    arguments: NO_ARGUMENTS,
  };
  catalog.declareQueue({ ...definition, owner: { ...self, connection: 1 } });
  await s.finish(catalog.flush());
  s.faults.crash(owner);
  await s.confirmed(other, QUEUES.fleeting, 3, false);
  expect(other.run!.federation.isAlive(s.record(other, 'fleeting')!)).toBe(false);
});

test('an idle federation writes nothing', async () => {
  const s = await stage({ brokers: 3 });
  await s.confirmed(s.brokers[0], QUEUES.jobs, 10);
  s.consume(s.brokers[1], 'jobs');
  await s.wait(30_000);
  const writes = () => s.brokers.map((broker) => broker.disk.counts.write + broker.disk.counts.sync);
  const before = writes();
  await s.wait(120_000);
  expect(writes()).toEqual(before);
});

test('a consumer whose sink throws is cancelled, and the message goes to another', async () => {
  const s = await stage({ brokers: 1 });
  const [broker] = s.brokers;
  await s.confirmed(broker, QUEUES.jobs, 1);
  const { sink, subscription } = await subscribe(s, s.proxy(broker, 'jobs'), 0);
  const cancelled = vi.spyOn(sink, 'cancelled');
  vi.spyOn(sink, 'deliver').mockImplementation(() => {
    throw new Error('no such conversion');
  });
  sink.left = 1;
  subscription.wake();
  await expect(s.wait(100)).rejects.toThrow(/logged an error: cancelling a consumer.*no such conversion/);
  const other = await subscribe(s, s.proxy(broker, 'jobs'), 1);
  expect([cancelled.mock.calls.length, other.sink.got.length]).toEqual([1, 1]);
});
