/** A pump on a virtual clock, between a queue that is in the test's hands and another broker that is too. */
import { once } from 'node:events';
import rhea from 'rhea';
import { expect, onTestFinished, test } from 'vitest';
import { Scheduler } from '../../../../bench/sim/scheduler.ts';
import { Pump } from '../../../../features/bridge/transfer/index.ts';
import { listenForClients } from '../../../../broker/protocols/listener/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../../../broker/model/index.ts';
import { encodeProperties } from '../../../../broker/codec/amqp091/index.ts';
import { realRandom, Signal, silentLog } from '../../../../runtime/index.ts';
import { startScriptedBroker } from '../../../broker/protocols/amqp091/scripted-broker.ts';
import { gateTo } from '../support/tools.ts';

function startPump(port: number, protocol: '0-9-1' | '1.0', direction: 'in' | 'out' = 'out') {
  const clock = new Scheduler();
  const sinks = [];
  const published = [];
  const client = {
    describeQueue: () => undefined,
    checkQueue: async () => {},
    consume: async (_queue, sink) => (sinks.push(sink), { wake() {}, cancel() {} }),
    publish: (message) => (published.push(message), 'routed'),
    close() {},
  };
  const runtime = { clock, random: realRandom, log: silentLog };
  const node = { queue: 'q', routingKeys: [] };
  const pump = new Pump(
    { runtime, localSite: () => 'here', connect: () => client, changed() {} },
    {
      direction,
      remote: { name: 'test', url: `amqp://127.0.0.1:${port}`, protocol },
      source: node,
      target: node,
      window: 10,
      refusedQueue: 'refused',
    },
  );
  onTestFinished(() => pump.stop());
  const properties = encodeProperties({});
  const message = new Message(MessageFormat.amqp091, '', 'q', false, 0, NO_TTL, properties, Buffer.from('m'));
  return {
    pump,
    clock,
    published,
    counts: pump.counts,
    status: () => [pump.state, pump.reason],
    deliver: () => sinks.at(-1).deliver({ message, ack() {}, release() {} }),
  };
}

async function rheaBroker(options = {}) {
  const container = rhea.create_container();
  container.sasl_server_mechanisms.enable_plain(() => true);
  container.on('receiver_open', ({ receiver }) => receiver.set_target({ address: 'q' }));
  container.on('sender_open', ({ sender }) => sender.set_source({ address: 'q' }));
  for (const event of ['disconnected', 'error']) container.on(event, () => {});
  const server = container.listen({ host: '127.0.0.1', port: 0, receiver_options: options });
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return { container, port: server.address().port };
}

const RUNNING = ['running', undefined];

test('it is waiting while a broker of 0-9-1 blocks it, also when earlier messages are confirmed', async () => {
  const broker = await startScriptedBroker();
  const alarm = { reason: undefined, changed: new Signal() };
  const listener = await listenForClients({ ...broker.options, alarm });
  onTestFinished(() => void listener.close());
  const { status, deliver, counts } = startPump(listener.port, '0-9-1');
  await expect.poll(status).toEqual(RUNNING);
  deliver();
  await expect.poll(() => broker.receipts.length).toBe(1);
  alarm.reason = 'low on memory';
  alarm.changed.emit();
  deliver();
  const blocked = ['waiting', 'the other broker blocks publishers: low on memory'];
  await expect.poll(status).toEqual(blocked);
  broker.receipts[0].settled(true);
  await expect.poll(() => counts.forwarded).toBe(1);
  expect(status()).toEqual(blocked);
  alarm.reason = undefined;
  alarm.changed.emit();
  await expect.poll(status).toEqual(RUNNING);
});

test('it is waiting while the target confirms nothing, and not while it is merely idle', async () => {
  const { container, port } = await rheaBroker({ autoaccept: false });
  const { status, deliver, clock } = startPump(port, '1.0');
  await expect.poll(status).toEqual(RUNNING);
  await clock.run(60_000);
  deliver();
  const [{ delivery }] = await once(container, 'message');
  await clock.run(9000);
  expect(status()).toEqual(RUNNING);
  await clock.run(11_000);
  expect(status()).toEqual(['waiting', 'the target has confirmed nothing for 10 s']);
  delivery.accept();
  await expect.poll(status).toEqual(RUNNING);
});

test('it says so if a broker of 1.0 gives no credit from the start', async () => {
  const { container, port } = await rheaBroker({ credit_window: 0 });
  const { status, clock } = startPump(port, '1.0');
  await once(container, 'receiver_open');
  await clock.run(30_000);
  expect(status()).toEqual(['waiting', expect.stringContaining('gave no credit')]);
});

test('annotations that would make a message too large for the federation have it set aside', async () => {
  const { container, port } = await rheaBroker();
  container.once('sendable', ({ sender }) =>
    sender.send({ message_annotations: { 'x-large': Buffer.alloc(1024 * 1024) }, body: 'm' }),
  );
  const { published } = startPump(port, '1.0', 'in');
  await expect.poll(() => published).toMatchObject([{ routingKey: 'refused' }]);
  expect(String(published[0].properties)).toContain('annotations are over the limit');
});

test('a pause between attempts can be ended', async () => {
  const broker = await startScriptedBroker();
  const listener = await listenForClients(broker.options);
  onTestFinished(() => void listener.close());
  const gate = await gateTo({ amqpPort: listener.port });
  gate.shut();
  const { pump, status } = startPump(Number(new URL(gate.url).port), '0-9-1');
  await expect.poll(() => pump.state).toBe('waiting');
  gate.open();
  pump.retryNow();
  await expect.poll(status).toEqual(RUNNING);
});
