/** Consumers that hang, that never acknowledge, and that never read. */
import { once } from 'node:events';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { Method } from '../../../../broker/protocols/amqp091/methods.ts';
import { UnackedBudget, unlimitedStaging } from '../../../../broker/core/index.ts';
import { listenForClients } from '../../../../broker/protocols/listener/index.ts';
import { Signal } from '../../../../runtime/index.ts';
import { ack, bare, consume, publish, RawClient } from '../amqp091/raw-client.ts';
import { startScriptedBroker } from '../amqp091/scripted-broker.ts';
import { channelTo, freshName } from '../../../support/clients.ts';
import { connectRhea, openReceiver, refusalOf } from '../amqp10/clients.ts';
import { RawClient as RawClient10 } from '../amqp10/raw-client.ts';
import { apiOf, fill } from '../../../support/api.ts';
import { startTestBrokers } from '../../../support/brokers.ts';

let a;
let b;

beforeAll(async () => {
  [a, b] = await startTestBrokers(2, { 'max-memory': '100%', 'consumer-timeout': '1s' });
});

test('a hung consumer loses its job after the timeout of the setting, the argument or the policy', async () => {
  const channel = await channelTo(a.amqpUrl);
  const policy = { pattern: '^policed', definition: { 'consumer-timeout': 300 } };
  await apiOf(a).put('policies/%2F/impatient', policy);
  async function queueWithJob(queue, timeoutMs?, more = {}) {
    await channel.assertQueue(queue, { arguments: { 'x-consumer-timeout': timeoutMs, ...more } });
    await fill(channel, queue, ['job']);
    return queue;
  }
  async function hang(queue, how: 'consume' | 'get') {
    const stuck = await channelTo(b.amqpUrl);
    const closed = once(stuck, 'error');
    await stuck[how](queue, how === 'get' ? {} : () => {});
    const [{ code, message }] = await closed;
    await expect.poll(async () => (await channel.get(queue, { noAck: true })).fields?.redelivered).toBe(true);
    return `${code} ${/timed out. Timeout value used: (\d+) ms/.exec(message)[1]}`;
  }
  async function hangOnLink(queue) {
    const link = await openReceiver(await connectRhea(b), { source: queue, autoaccept: false });
    const { condition, description } = await refusalOf(link);
    await expect.poll(async () => (await channel.get(queue, { noAck: true })).fields?.redelivered).toBe(true);
    return `${condition} ${/(\d+) ms/.exec(description)[1]}`;
  }
  const patient = await channelTo(b.amqpUrl);
  const held = await patient.get(await queueWithJob(freshName(), 3_600_000));
  const queues = [
    await queueWithJob(freshName()),
    await queueWithJob(freshName(), 500, { 'x-queue-type': 'quorum' }),
    await queueWithJob('policed', 60_000),
    await queueWithJob('policed-lower', 200),
    await queueWithJob(freshName(), 400),
  ];
  const hows = ['consume', 'consume', 'get', 'consume'] as const;
  const errors = await Promise.all(
    queues.map((queue, at) => (hows[at] ? hang(queue, hows[at]) : hangOnLink(queue))),
  );
  expect(errors).toEqual(['406 1000', '406 500', '406 300', '406 200', 'amqp:precondition-failed 400']);
  patient.ack(held);
  expect((await patient.checkQueue(held.fields.routingKey)).messageCount).toBe(0);
});

test('as in RabbitMQ, a redeclare may name another timeout, and a policy may not name a bad one', async () => {
  const channel = await channelTo(a.amqpUrl);
  const queue = freshName();
  for (const timeout of [5000, 6000])
    await channel.assertQueue(queue, { arguments: { 'x-consumer-timeout': timeout } });
  const policy = { pattern: 'x', definition: { 'consumer-timeout': -1 } };
  expect((await apiOf(a).call('PUT', 'policies/%2F/bad', policy)).status).toBe(400);
});

/** The adapter over a scripted core and a clock that the test moves. */
async function scripted(options = {}, script = {}) {
  const broker = await startScriptedBroker(script);
  const staging = unlimitedStaging(broker.clock);
  const alarm = { reason: undefined, changed: new Signal(), staging, ...options };
  const listener = await listenForClients({ ...broker.options, alarm, consumerTimeoutMs: 10_000 });
  onTestFinished(() => void listener.close());
  async function consumer(queue = 'q') {
    const client = await RawClient.open(listener.port);
    await client.send(consume(1, queue, queue)).expect('basic.consume-ok');
    return client;
  }
  function pass(seconds) {
    for (let count = 0; count < seconds; count++) broker.clock.advance(1000);
  }
  return { ...broker, alarm, listener, consumer, pass };
}

test('each delivery has its own time, which is never cut short, and a blocked channel times out too', async () => {
  const broker = await scripted();
  const client = await broker.consumer();
  broker.sinks[0].deliver(broker.delivery('first'));
  broker.pass(9);
  broker.sinks[0].deliver(broker.delivery('second'));
  await client.message('basic.deliver');
  await client.message('basic.deliver');
  await client.send(ack(1, 1)).sync();
  broker.state.congested = true;
  client.send(publish(1, 'q', 'sent'), publish(1, 'q', 'held'));
  await expect.poll(() => broker.events).toContain('publish q');
  broker.pass(10);
  expect(broker.events).toEqual(['ack first', 'publish q']);
  broker.pass(1);
  expect(broker.events.slice(2)).toEqual(['cancel q', 'requeue second']);
  expect(await client.closed('channel')).toMatch(
    /^406 PRECONDITION_FAILED - delivery acknowledgement on channel 1/,
  );
});

test("a short timeout counts behind an older delivery's long one, and after a rollback", async () => {
  const broker = await scripted({}, { consumerTimeoutMs: (queue) => (queue === 'short' ? 2000 : undefined) });
  const client = await broker.consumer('long');
  await client
    .send(consume(1, 'short', 'short'), bare(1, Method.txSelect))
    .expect('basic.consume-ok', 'tx.select-ok');
  for (const [index, sink] of broker.sinks.entries()) {
    sink.deliver(broker.delivery(`${index}`));
    await client.message('basic.deliver');
  }
  await client.send(ack(1, 2, 1)).sync();
  broker.pass(2);
  await client.send(bare(1, Method.txRollback)).expect('tx.rollback-ok');
  broker.pass(3);
  expect(await client.closed('channel')).toContain('Timeout value used: 2000 ms');
});

test('consumers without a prefetch share a budget, and each may have 2,000 deliveries in any case', async () => {
  const broker = await scripted({ unacked: new UnackedBudget(3000 * 1024) });
  const [greedy] = [await broker.consumer(), await broker.consumer()];
  await (await RawClient10.open(broker.listener.port)).receiver(0, '/queues/q', 10_000);
  await expect.poll(() => broker.sinks.map((sink) => sink.credit())).toEqual([3000, 3000, 3000]);
  for (let count = 0; count < 3000; count++) broker.sinks[0].deliver(broker.delivery('x'));
  for (let count = 0; count < 2000; count++) broker.sinks[1].deliver(broker.delivery('y'));
  await expect.poll(() => greedy.frames.length).toBe(9000);
  expect(broker.sinks.map((sink) => sink.credit())).toEqual([0, 0, 2000]);
  const woken = new Set();
  broker.state.onWake = (sink) => woken.add(sink);
  greedy.send(ack(1, 3000, 1));
  await expect.poll(() => woken.has(broker.sinks[1])).toBe(true);
  expect(broker.sinks.map((sink) => sink.credit())).toEqual([2000, 1000, 2000]);
});

test('a memory alarm closes a connection that has long read nothing, and not one that reads slowly', async () => {
  const broker = await scripted({}, { consumerTimeoutMs: () => 3_600_000 });
  const [stalled, slow] = [await broker.consumer(), await broker.consumer()];
  for (const [index, client] of [stalled, slow].entries()) {
    client.socket.pause();
    broker.sinks[index].deliver(broker.delivery(`${index}`, Buffer.alloc(64 * 1024 * 1024)));
  }
  const sockets = broker.listener.connections().map(({ socket }) => socket);
  await expect.poll(() => sockets.every((socket) => socket.writableLength > 0)).toBe(true);
  broker.pass(60);
  expect(broker.events).toEqual([]);

  broker.alarm.staging.host.isShortOf.memory = true;
  broker.alarm.changed.emit();
  // The kernel may still take a little more of the stalled one's output, so it gets two periods.
  for (let period = 0; period < 2; period++) {
    const untilBytes = slow.socket.bytesRead + 16 * 1024 * 1024;
    slow.socket.removeAllListeners('data').resume();
    while (slow.socket.bytesRead < untilBytes) await once(slow.socket, 'data');
    slow.socket.pause();
    broker.pass(30);
  }
  await expect.poll(() => broker.events).toContain('requeue 0');
  expect(sockets.map((socket) => socket.destroyed)).toEqual([true, false]);
});
