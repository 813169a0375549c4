/** Publishing over HTTP to a queue that confirms nothing, and is so far past its window that publishes wait. */
import { request } from 'node:http';
import amqplib from 'amqplib';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { BackPressure } from '../../../../broker/core/publish/back-pressure.ts';
import { realClock } from '../../../../runtime/index.ts';
import { apiOf } from '../../../support/api.ts';
import { startTestBrokers } from '../../../support/brokers.ts';

const ROUTE = 'exchanges/%2F/amq.default/publish';
const MESSAGE = { routing_key: 'stuck', payload: 'late' };
const PATIENCE_MS = 30_000;

let broker;
const ready = async () => (await apiOf(broker).get('queues/%2F/stuck')).messages_ready;

beforeAll(async () => {
  [broker] = await startTestBrokers(1);
  await apiOf(broker).put('queues/%2F/stuck', { durable: true, arguments: { 'x-min-copies': 2 } });
  for (let count = 1; count <= 3; count++) {
    const connection = (await amqplib.connect(broker.amqpUrl)).on('error', () => {});
    (await connection.createChannel()).sendToQueue('stuck', Buffer.alloc(12e6), { persistent: true });
    await vi.waitUntil(async () => (await ready()) === count, 20_000);
  }
});

/** What came of each look at whether the queue can take a message. */
function watchWaits() {
  onTestFinished(() => void vi.restoreAllMocks());
  const { results } = vi.spyOn(BackPressure.prototype, 'holdBack').mock;
  return () => results.map(({ type }) => (type === 'throw' ? 'dropped' : 'waits'));
}

test('a publish that waits for room is refused in the time that a confirm may take', async () => {
  const waits = watchWaits();
  const timers = vi.spyOn(realClock, 'after').mock.calls;
  const answer = apiOf(broker).call('POST', ROUTE, MESSAGE);
  await expect.poll(waits).toEqual(['waits']);
  for (const [, run] of timers.filter(([delayMs]) => delayMs === PATIENCE_MS)) run();
  await expect.poll(waits).toEqual(['waits', 'dropped']);
  expect(await answer).toMatchObject({ status: 503, body: { reason: expect.stringContaining("'stuck'") } });
  expect(await ready()).toBe(3);
});

test('one whose client hangs up is dropped', async () => {
  const waits = watchWaits();
  const options = { method: 'POST', auth: 'guest:guest', headers: { 'content-type': 'application/json' } };
  const asking = request(`${broker.httpUrl}/api/${ROUTE}`, options).on('error', () => {});
  asking.end(JSON.stringify(MESSAGE));
  await expect.poll(waits).toEqual(['waits']);
  asking.destroy();
  await expect.poll(waits).toEqual(['waits', 'dropped']);
  expect(await ready()).toBe(3);
});
