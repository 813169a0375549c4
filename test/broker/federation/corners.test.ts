import { expect, test } from 'vitest';
import { declare } from '../../../bench/sim/queues.ts';
import type { Delivery, Receipt } from '../../../broker/federation/index.ts';
import { NO_TTL } from '../../../broker/model/index.ts';
import { encodeTable } from '../../../broker/codec/amqp091/index.ts';
import { QUEUES, stage } from '../../bench/sim/stage.ts';

const MIB = 1024 * 1024;
const IDLE_SINK = { credit: () => 0, deliver() {}, cancelled() {} };
const SHARED = { exclusive: false, priority: 0 };
const UNCONDITIONALLY = { ifUnused: false, ifEmpty: false };
const FULL = {
  ...QUEUES.jobs,
  arguments: { 'x-max-length': 0, 'x-overflow': 'reject-publish-dlx', 'x-dead-letter-exchange': 'dead' },
};

/** One that the audit knows, and lets die. */
function message(s: Awaited<ReturnType<typeof stage>>, ttlMs = NO_TTL, bytes = 0) {
  const tracked = s.audit.publish(s.brokers[0].run!, QUEUES.jobs, true);
  tracked.excused = true;
  return Object.assign(tracked.message, { ttlMs, body: Buffer.from(tracked.name.padEnd(bytes)) });
}

test('a message with a TTL of 0 that waited behind another is not delivered', async () => {
  const s = await stage({ brokers: 1 });
  await s.declare(s.brokers[0], QUEUES.jobs);
  const door = s.proxy(s.brokers[0], 'jobs');
  for (const ttlMs of [NO_TTL, 0]) door.publish(message(s, ttlMs), undefined);
  await s.wait(60_000);
  const ttls: number[] = [];
  const sink = { ...IDLE_SINK, credit: () => 10, deliver: ({ message }) => void ttls.push(message.ttlMs) };
  (await s.finish(door.consume(sink, SHARED))).wake();
  await s.wait(100);
  expect(ttls).toEqual([NO_TTL]);
});

test('refused publishes do not pile up behind a dead-letter queue that confirms nothing', async () => {
  const s = await stage({ brokers: 1 });
  const [home] = s.brokers;
  const waiting: Receipt[] = [];
  home.run!.federation.useRules({
    deadLetter: (_queue, { receipt }) => void waiting.push(receipt),
    matcher: () => () => true,
  });
  await s.declare(home, FULL);
  const large = message(s, NO_TTL, MIB);
  const refuse = () => s.finish(new Promise((settled) => s.proxy(home, 'jobs').publish(large, { settled })));
  for (let sent = 0; sent < 100; sent++) expect(await refuse()).toBe(false);
  expect(waiting.length).toBeLessThanOrEqual(32);
  for (const receipt of waiting.splice(0)) receipt.settled(true);
  await refuse();
  expect(waiting).toHaveLength(1);
});

test('salvaged messages that the new queue of their name refuses go to the lost-and-found queue', async () => {
  const s = await stage({ brokers: 2 });
  const [a, b] = s.brokers;
  await s.declare(a, QUEUES.jobs);
  const heal = s.faults.split([a]);
  s.proxy(b, 'jobs').publish(message(s), undefined);
  await s.wait(20_000);
  await s.finish(s.proxy(a, 'jobs').delete(UNCONDITIONALLY));
  await s.declare(a, FULL);
  heal();
  await s.world.form();
  await s.merged();
  expect(await s.finish(s.proxy(a, 'oigy.lost-found').status())).toMatchObject({ ready: 1 });
});

test('an unconfirmed message that goes on to a new queue of the same name is flagged there', async () => {
  const s = await stage({ brokers: 2 });
  const [home, origin] = s.brokers;
  await s.declare(home, QUEUES.jobs);
  await s.wait(100);
  home.disk.stall(1000);
  s.proxy(origin, 'jobs').publish(message(s), undefined);
  await s.wait(20);
  const first = await s.finish(s.proxy(home, 'jobs').get());
  first!.delivery.ack();
  await s.finish(s.proxy(home, 'jobs').status());
  const { catalog } = home.run!.federation;
  home.run!.federation.discard(catalog.queues.get('/', 'jobs')!);
  declare(home.run!, QUEUES.jobs);
  await s.wait(1500);
  const second = await s.finish(s.proxy(home, 'jobs').get());
  expect([first!.delivery.redelivered, second!.delivery.redelivered]).toEqual([false, true]);
});

test('a durable queue does not expire while its consumer is cut off, also after a re-homing', async () => {
  const s = await stage({ brokers: 5 });
  const [home] = s.brokers;
  await s.declare(home, { ...QUEUES.jobs, arguments: { 'x-expires': 20_000 } });
  const holders = s.holders(home, 'jobs');
  const far = s.brokers.find((broker) => !holders.includes(broker))!;
  await s.finish(s.proxy(far, 'jobs').consume(IDLE_SINK, SHARED));
  s.faults.freeze(far);
  await s.wait(10_000);
  s.faults.crash(home);
  await s.wait(60_000);
  expect(s.record(holders[1], 'jobs')).toBeDefined();
});

test('a publish is confirmed that reaches a standby just as its disk catches up', async () => {
  const s = await stage({ brokers: 2 });
  const [home, standby] = s.brokers;
  await s.declare(home, QUEUES.jobs);
  standby.disk.stall(2000);
  for (let sent = 0; sent < 60; sent++) {
    s.proxy(home, 'jobs').publish(message(s, NO_TTL, 100_000), undefined);
    await s.wait(10);
  }
  expect(standby.run!.store.congested).toBe(true);
  while (standby.run!.store.congested) await s.wait(0.5);
  home.disk.stall(2000);
  await s.confirmed(home, QUEUES.jobs, 1);
});

test('the next single active consumer starts with what was on its way to the cancelled one', async () => {
  const s = await stage({ brokers: 2 });
  const [home, remote] = s.brokers;
  const { catalog } = home.run!.federation;
  const table = encodeTable(new Map([['x-single-active-consumer', { type: 't', value: true }]]));
  const definition = { vhost: '/', name: 'jobs', durable: true, autoDelete: false, owner: undefined };
  catalog.declareQueue({ ...definition, arguments: table });
  await s.finish(catalog.flush());
  const sent = await s.confirmed(home, QUEUES.jobs, 10);
  const seen: Buffer[] = [];
  const deliver = (delivery: Delivery) => void seen.push(delivery.message.body);
  const subscribe = (broker: typeof home, credit: number) =>
    s.finish(s.proxy(broker, 'jobs').consume({ ...IDLE_SINK, credit: () => credit, deliver }, SHARED));
  const first = await subscribe(remote, 3);
  (await subscribe(home, 100)).wake();
  s.world.network.setLink(home.id, remote.id, { delayMs: 20, jitterMs: 0 });
  first.wake();
  await s.wait(10);
  await s.finish(first.cancel());
  await s.until('all have come', () => seen.length === 10);
  expect(seen.map(String)).toEqual(sent.map((tracked) => String(tracked.message.body)));
});
