/** TTLs, length limits and expiry of a queue, in the simulator. */
import { expect, test } from 'vitest';
import { type Receipt } from '../../../../broker/federation/index.ts';
import { NO_TTL } from '../../../../broker/model/index.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';
import { FULL, IDLE_SINK, message, SHARED } from '../support.ts';

test('a message with a TTL of 0 that waited behind another is not delivered', async () => {
  const s = await stage({ brokers: 1 });
  await s.declare(s.brokers[0], QUEUES.jobs);
  const proxy = s.proxy(s.brokers[0], 'jobs');
  for (const ttlMs of [NO_TTL, 0]) proxy.publish(message(s, ttlMs), undefined);
  await s.wait(60_000);
  const ttls: number[] = [];
  const sink = { ...IDLE_SINK, credit: () => 10, deliver: ({ message }) => void ttls.push(message.ttlMs) };
  (await s.finish(proxy.consume(sink, SHARED))).wake();
  await s.wait(100);
  expect(ttls).toEqual([NO_TTL]);
});

test('refused publishes do not pile up behind a dead-letter queue that confirms nothing', async () => {
  const s = await stage({ brokers: 1 });
  const [home] = s.brokers;
  const waiting: Receipt[] = [];
  home.run!.federation.start({
    deadLetter: (_queue, { receipt }) => void waiting.push(receipt),
    matcher: () => () => true,
  });
  await s.declare(home, FULL);
  const large = message(s, NO_TTL, 2 ** 20);
  const refuse = () => s.finish(new Promise((settled) => s.proxy(home, 'jobs').publish(large, { settled })));
  for (let sent = 0; sent < 100; sent++) expect(await refuse()).toBe(false);
  expect(waiting.length).toBeLessThanOrEqual(32);
  for (const receipt of waiting.splice(0)) receipt.settled(true);
  await refuse();
  expect(waiting).toHaveLength(1);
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
