import { afterEach, expect, test, vi } from 'vitest';
import { plainMessage } from '../../../../bench/sim/queues.ts';
import { Multiplexer } from '../../../../broker/federation/flow/multiplexer.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';

const queue = QUEUES.fleeting;
afterEach(() => vi.restoreAllMocks());

/** A publisher, a home and a consumer on three brokers, with half a millisecond between them. */
async function across(prefetch: number) {
  const s = await stage({ brokers: 3 });
  await s.declare(s.brokers[0], queue);
  const [home] = s.holders(s.brokers[0], queue.name);
  const [from, to] = s.brokers.filter((broker) => broker !== home);
  const consumer = s.consume(to, queue.name, prefetch);
  await s.confirmed(from, queue, 1);
  await s.wait(500);
  const sendUnawaited = () => {
    const { message } = s.audit.publish(from.run!, queue, false, 20);
    s.proxy(from, queue.name).publish(plainMessage(queue.name, message.body, false), undefined);
  };
  return { s, home, from, consumer, sendUnawaited };
}

test('confirms and acks that nobody waits for share packets, and still arrive', async () => {
  const { s, home, consumer, sendUnawaited } = await across(1000);
  const frames = vi.spyOn(Multiplexer.prototype, 'onFrame');
  for (let sent = 0; sent < 100; sent++) {
    sendUnawaited();
    await s.wait(1);
  }
  await s.wait(15);
  expect(consumer.received).toBe(101);
  // Each message needs two frames. Its confirm and its ack would be two more.
  expect(frames.mock.calls.length).toBeLessThan(240);
  expect(await s.finish(s.proxy(home, queue.name).status())).toMatchObject({ ready: 0, unacknowledged: 0 });
});

test('a confirm that a publisher waits for is sent at once, also after others that were lazy', async () => {
  const { s, from, sendUnawaited } = await across(1000);
  sendUnawaited();
  const [awaited] = s.send(from, queue, 1, false);
  sendUnawaited();
  await s.wait(3);
  expect(awaited.confirmed).toBe(true);
});

test.for([1, 3, 20])('a consumer with a prefetch of %i gets its credit without delay', async (prefetch) => {
  const { s, home, consumer } = await across(prefetch);
  s.send(home, queue, 20 * prefetch, false, 20);
  await s.wait(50);
  expect(consumer.received).toBe(1 + 20 * prefetch);
});
