/** A cut delays what is published for a connected subscriber, and doesn't drop it. In the simulator. */
import { describe, expect, test, vi } from 'vitest';
import type { QueueKind } from '../../../../bench/sim/queues.ts';
import { EXCLUSIVE, QUEUES, stage } from '../../../bench/sim/stage.ts';

// A day of pings would take minutes to simulate.
vi.mock('../../../../broker/federation/timing.ts', async (original) => ({
  ...(await original()),
  MAY_BE_ALIVE_MS: 200_000,
}));

const exclusive = EXCLUSIVE;
const autoDelete: QueueKind = { ...QUEUES.fleeting, autoDelete: true };
const expiring: QueueKind = { ...QUEUES.fleeting, arguments: { 'x-expires': 5000 } };

async function subscribed(queue: QueueKind, plan = {}) {
  const s = await stage({ brokers: 3, ...plan });
  const [here, ...others] = s.brokers;
  await s.declare(here, queue);
  const got: string[] = [];
  const sink = {
    credit: () => Infinity,
    deliver(delivery) {
      const tracked = s.audit.deliver(delivery);
      got.push(tracked.name);
      tracked.acked = true;
      delivery.ack();
    },
    cancelled: () => got.push('cancelled'),
  };
  (await s.finish(s.proxy(here, queue.name).consume(sink, { exclusive: false, priority: 0 }))).wake();
  await s.wait(100);
  return { s, here, others, got };
}

const namesOf = (messages) => messages.map(({ name }) => name);

test.each([
  ['exclusive', exclusive],
  ['auto-delete', autoDelete],
  ['expiring', expiring],
])('the subscriber of an %s queue gets all that was confirmed during a cut', async (_, queue) => {
  const { s, here, others, got } = await subscribed(queue);
  const messages = [];
  const publishFor = async (rounds: number, everyMs: number) => {
    for (let round = 0; round < rounds; round++) {
      for (const broker of others) messages.push(...s.send(broker, queue, 1, false));
      await s.wait(everyMs);
    }
  };
  await publishFor(10, 1);
  const heal = s.faults.split([here]);
  await publishFor(50, 1000);
  expect(messages.slice(0, -2).every(({ confirmed }) => confirmed)).toBe(true);
  heal();
  await publishFor(600, 10);
  await s.until('all have come', () => messages.every(({ acked }) => acked));
  expect(got).not.toContain('cancelled');
  if (queue !== exclusive) return;
  for (const broker of others) {
    const sent = namesOf(messages.filter(({ origin }) => origin.broker === broker));
    expect(got.filter((name) => sent.includes(name))).toEqual(sent);
  }
  await s.until('the outboxes are gone', () => others.every(({ run }) => run!.store.copies.size === 0));
});

describe('what is kept for a broker that is out of reach', () => {
  test.each([exclusive, autoDelete])('goes when that broker has restarted ($name)', async (queue) => {
    const { s, here, others } = await subscribed(queue);
    const restart = s.faults.crash(here);
    await s.confirmed(others[0], queue, 10, false);
    await s.wait(50_000);
    expect(s.record(others[0], queue.name)).toBeDefined();
    restart();
    await s.until('all is gone', () => s.brokers.every(({ run }) => run?.store.copies.size === 0), 60_000);
    expect(s.record(others[0], queue.name)).toBeUndefined();
  });

  test.each([exclusive, autoDelete])('goes when the time for it is up ($name)', async (queue) => {
    const { s, here, others } = await subscribed(queue, { brokers: 2 });
    const [{ run }] = others;
    s.faults.crash(here);
    await s.confirmed(others[0], queue, 10, false);
    for (const [ms, isKept] of [
      [190_000, true],
      [50_000, false],
    ] as const) {
      await s.wait(ms);
      expect(run!.store.heldBytes > 0).toBe(isKept);
    }
  });

  test('is the newest that fits, and a quiet queue loses nothing to a busy one', async () => {
    // The least memory gives the least bound, 8 MiB.
    const { s, here, others, got } = await subscribed(exclusive, {
      maxMemoryBytes: 16e6,
      segmentBytes: 1 << 20,
    });
    const [origin] = others;
    const quiet = { ...exclusive, name: 'quiet' };
    await s.declare(here, quiet);
    const heal = s.faults.split([here]);
    await s.confirmed(origin, quiet, 5, false, 50_000);
    const messages = [];
    for (let round = 0; round < 30; round++)
      messages.push(...(await s.confirmed(origin, exclusive, 10, false, 50_000)));
    expect(origin.run!.store.heldBytes).toBeLessThan(8 * 2 ** 20);
    heal();
    await s.until('the newest has come', () => messages.at(-1).acked);
    expect(got.length).toBeGreaterThan(150);
    expect(got).toEqual(namesOf(messages.slice(-got.length)));
    expect((await s.finish(s.proxy(here, 'quiet').status())).ready).toBe(5);
  });

  test('never raises a disk alarm', async () => {
    const { s, here, others } = await subscribed(exclusive, { diskRoomBytes: 40e6, segmentBytes: 1 << 20 });
    s.faults.crash(here);
    for (let round = 0; round < 120; round++) await s.confirmed(others[0], exclusive, 10, false, 50_000);
    expect(others[0].run!.store.heldBytes).toBeGreaterThan(20e6);
    expect(s.faults.history.wasAlarmed(others[0], 0)).toBe(false);
  });
});
