import { beforeAll, expect, test } from 'vitest';
import { startTestBrokers, type TestBroker } from '../../../support/brokers.ts';
import { publish, RawClient } from '../../protocols/amqp091/raw-client.ts';
import { connectRhea, openSender } from '../../protocols/amqp10/clients.ts';
import { channelTo, freshName } from '../../../support/clients.ts';

/** One of these fills a queue's window. */
const LARGE = Buffer.alloc(8 * 1024 * 1024);
let broker: TestBroker;

beforeAll(async () => {
  [broker] = await startTestBrokers(1);
});

async function setUp() {
  const channel = await channelTo(broker.amqpUrl);
  const [stuck, healthy] = [freshName(), freshName()];
  // A lone broker can never make the second copy.
  await channel.assertQueue(stuck, { arguments: { 'x-min-copies': 2 } });
  await channel.assertQueue(healthy);
  return { channel, stuck, healthy };
}

test("a stuck queue stops its channel, and the connection's others get past their own congestion", async () => {
  const { channel, stuck, healthy } = await setUp();
  const stopped = await channel.another();
  stopped.sendToQueue(stuck, LARGE, { persistent: true });
  stopped.sendToQueue(healthy, Buffer.from('behind'));
  await expect.poll(() => channel.count(stuck)).toBe(1);
  for (let round = 0; round < 2; round++) {
    channel.sendToQueue(healthy, LARGE, { persistent: true });
    await channel.waitForConfirms();
  }
  expect(await channel.count(healthy)).toBe(2);
  await channel.deleteQueue(stuck);
  await expect.poll(() => channel.count(healthy)).toBe(3);
});

test('the same holds for links', async () => {
  const { channel, stuck, healthy } = await setUp();
  const connection = await connectRhea(broker);
  const stopped = await openSender(connection, `/queues/${stuck}`);
  const held = stopped.post({ durable: true, body: LARGE });
  await expect.poll(() => channel.count(stuck)).toBe(1);
  // A session of its own, as rhea's sessions wait for their oldest delivery.
  const session = connection.create_session();
  session.begin();
  const sender = await openSender(session, `/queues/${healthy}`);
  expect(await sender.post({ durable: true, body: LARGE })).toBe('accepted');
  const { credit } = sender;
  for (let sent = 0; sent <= credit; sent += 500)
    await Promise.all(Array.from({ length: 500 }, () => sender.post({ body: 'm' })));
  expect(await channel.count(healthy)).toBeGreaterThan(credit + 1);
  await Promise.all([channel.deleteQueue(stuck), held]);
});

test('clients that hang up and come again cannot fill a stuck queue, and one that stays loses nothing', async () => {
  const { channel, stuck, healthy } = await setUp();
  await channel.bindQueue(stuck, 'amq.direct', stuck);
  await channel.bindQueue(healthy, 'amq.direct', stuck);
  const frames = publish(1, stuck, LARGE, { exchange: 'amq.direct', properties: { deliveryMode: 2 } });
  for (let round = 0; round < 7; round++) await (await RawClient.open(broker.amqpPort)).sendAndLeave(frames);
  await expect.poll(() => channel.count(stuck)).toBe(4);
  const patient = await channelTo(broker.amqpUrl);
  patient.publish('amq.direct', stuck, Buffer.from('kept'));
  expect(await channel.count(healthy)).toBe(4);
  await channel.deleteQueue(stuck);
  await patient.waitForConfirms();
  expect(await channel.count(healthy)).toBe(5);
});
