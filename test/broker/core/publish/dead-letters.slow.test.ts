import { beforeAll, expect, test } from 'vitest';
import { startTestBrokers, type TestBroker } from '../../../support/brokers.ts';
import { connectRhea, openReceiver, openSender } from '../../protocols/amqp10/clients.ts';
import { channelTo, freshName, nextIn, outcome } from '../../../support/clients.ts';

let brokers: TestBroker[];

beforeAll(async () => {
  brokers = await startTestBrokers(3);
});

/** `chain` declares queues on the second broker, each dead-lettering to the one that its `to` numbers. */
async function setUp() {
  const [publisher, home, consumer] = await Promise.all(brokers.map(({ amqpUrl }) => channelTo(amqpUrl)));
  const chain = async (...links) => {
    const names = links.map(freshName);
    for (const [index, { to, ...options }] of links.entries()) {
      const onward = to === undefined ? {} : { deadLetterExchange: '', deadLetterRoutingKey: names[to] };
      await home.assertQueue(names[index], { ...onward, ...options });
    }
    return names;
  };
  return { publisher, home, consumer, chain };
}

const history = ({ properties }) =>
  properties.headers['x-death'].map(({ queue, reason, count }) => [queue, reason, count]);

test('a dead message says where it died, and keeps all but its expiration', async () => {
  const { publisher, consumer, chain } = await setUp();
  const [source, target] = await chain({ to: 1 }, {});
  await publisher.bindQueue(source, 'amq.direct', source);
  const kept = { correlationId: 'c', priority: 3, deliveryMode: 2 };
  await publisher.send('amq.direct', source, { ...kept, expiration: '5', headers: { own: 1 } });
  const { fields, properties, content } = await nextIn(consumer, target);
  expect([fields.exchange, fields.routingKey, String(content)]).toEqual(['', target, source]);
  expect(properties).toMatchObject({ ...kept, expiration: undefined });
  const death = { queue: source, reason: 'expired', exchange: 'amq.direct' };
  const time = { '!': 'timestamp', value: expect.closeTo(Date.now() / 1000, -3) };
  const summary = (which) =>
    Object.entries(death).map(([name, value]) => [`x-${which}-death-${name}`, value]);
  expect(properties.headers).toEqual({
    own: 1,
    'x-death': [{ ...death, count: 1, time, 'routing-keys': [source], 'original-expiration': '5' }],
    ...Object.fromEntries([...summary('first'), ...summary('last')]),
  });
});

test('a retry loop with a rejection in it goes on, and counts', async () => {
  const { publisher, consumer, chain } = await setUp();
  const [work, wait] = await chain({ to: 1 }, { to: 0, messageTtl: 1 });
  await publisher.send('', work);
  for (let round = 0; round < 3; round++) consumer.reject(await nextIn(consumer, work), false);
  const message = await nextIn(consumer, work);
  expect(history(message)).toEqual([
    [wait, 'expired', 3],
    [work, 'rejected', 3],
  ]);
  expect(message.properties.headers).toMatchObject({
    'x-first-death-queue': work,
    'x-last-death-queue': wait,
  });
});

test('a cycle without a rejection ends, and other queues still get the message', async () => {
  const { publisher, home, consumer, chain } = await setUp();
  const exchange = freshName();
  await home.assertExchange(exchange, 'fanout');
  const [first, second, witness] = await chain(
    { to: 1, maxLength: 0 },
    { deadLetterExchange: exchange, messageTtl: 1 },
    {},
  );
  for (const queue of [first, second, witness]) await home.bindQueue(queue, exchange, '');
  for (const messageId of ['1', '2', '3']) {
    await publisher.send('', first, { messageId });
    const message = await nextIn(consumer, witness);
    expect([message.properties.messageId, ...history(message)]).toEqual([
      messageId,
      [second, 'expired', 1],
      [first, 'maxlen', 1],
    ]);
  }
});

test('a history that a client publishes is passed on, but starts no cycle and is not continued', async () => {
  const { publisher, consumer, chain } = await setUp();
  const [first, second, work] = await chain({ to: 1, messageTtl: 1 }, { to: 2, messageTtl: 1 }, {});
  await publisher.send('', first);
  const { headers } = (await nextIn(consumer, work)).properties;
  await publisher.send('', work, { headers });
  expect((await nextIn(consumer, work)).properties.headers).toEqual(headers);
  for (const own of [headers, { note: 1, 'x-death': 'x'.repeat(100) }]) {
    await publisher.send('', first, { headers: own });
    expect(history(await nextIn(consumer, work))).toEqual([
      [second, 'expired', 1],
      [first, 'expired', 1],
    ]);
  }
});

test('CC keys route a dead message too, unless the queue has a key for it', async () => {
  const { publisher, home, consumer, chain } = await setUp();
  const [plain, keyed, copied, target] = await chain(
    { deadLetterExchange: 'amq.direct', messageTtl: 1 },
    { deadLetterExchange: 'amq.direct', deadLetterRoutingKey: 'dead', messageTtl: 1 },
    {},
    {},
  );
  await home.bindQueue(copied, 'amq.direct', 'copy');
  await home.bindQueue(target, 'amq.direct', 'dead');
  await publisher.send('', keyed, { CC: ['copy'], BCC: ['secret'] });
  const { headers } = (await nextIn(consumer, target)).properties;
  expect([headers.CC, headers.BCC, headers['x-death'][0]['routing-keys']]).toEqual([
    ['copy'],
    undefined,
    [keyed, 'copy'],
  ]);
  await publisher.send('', plain, { CC: ['copy'] });
  expect((await nextIn(consumer, copied)).fields.routingKey).toBe(plain);
});

test('without its exchange a dead message is dropped, and the queue goes on', async () => {
  const { publisher, home, consumer, chain } = await setUp();
  const exchange = freshName();
  const [source, target] = await chain({ deadLetterExchange: exchange }, {});
  await publisher.send('', source, { messageId: 'early' });
  consumer.reject(await nextIn(consumer, source), false);
  await consumer.checkQueue(source);
  await home.assertExchange(exchange, 'fanout');
  await home.bindQueue(target, exchange, '');
  await publisher.send('', source, { messageId: 'late' });
  consumer.reject(await nextIn(consumer, source), false);
  expect((await nextIn(consumer, target)).properties.messageId).toBe('late');
});

test('a dead-letter key that no consumer could be sent is refused', async () => {
  const options = { deadLetterExchange: '', deadLetterRoutingKey: 'k'.repeat(256) };
  expect(await outcome(brokers[0].amqpUrl, (c) => c.assertQueue(freshName(), options))).toMatch(
    /^406.*too_long/,
  );
});

test.each(['0-9-1', '1.0'])(
  'a message that came by %s shows its deaths in both protocols',
  async (protocol) => {
    const { publisher, consumer, chain } = await setUp();
    const [first, second, third] = await chain({ to: 1 }, { to: 2 }, {});
    const connection = await connectRhea(brokers[2]);
    const own = { ttl: 5, body: 'm', message_annotations: { 'x-own': 1 }, application_properties: { n: 2 } };
    if (protocol === '1.0') await (await openSender(connection, `/queues/${first}`)).post(own);
    else await publisher.send('', first, { expiration: '5', headers: { 'x-own': 1, n: 2 } });
    const receiver = await openReceiver(connection, { source: `/queues/${second}`, autoaccept: false });
    const { message, delivery } = await receiver.take();
    const time = expect.any(Date);
    const death = {
      queue: first,
      reason: 'expired',
      count: 1,
      exchange: '',
      'routing-keys': [first],
      ttl: 5,
    };
    expect([message.ttl, message.application_properties]).toEqual([undefined, { n: 2 }]);
    expect(message.message_annotations).toMatchObject({
      'x-own': 1,
      'x-first-death-reason': 'expired',
      'x-opt-deaths': [{ ...death, 'first-time': time, 'last-time': time }],
    });
    delivery.reject();
    const again = await nextIn(consumer, third);
    expect(history(again)).toEqual([
      [second, 'rejected', 1],
      [first, 'expired', 1],
    ]);
    expect(again.properties.headers['x-death'][1]['original-expiration']).toBe('5');
    expect(again.properties.headers).not.toHaveProperty('x-opt-deaths');
  },
);

test('a quorum queue gives up after 20 returns, which releases are not', async () => {
  const { publisher, consumer, chain } = await setUp();
  const [queue, target] = await chain({ to: 1, arguments: { 'x-queue-type': 'quorum' } }, {});
  await publisher.send('', queue);
  const source = `/queues/${queue}`;
  const receiver = await openReceiver(await connectRhea(brokers[2]), { source, autoaccept: false });
  for (let round = 0; round < 25; round++) (await receiver.take()).delivery.release();
  for (let returns = 0; returns <= 20; returns++) {
    const { message, delivery } = await receiver.take();
    expect(message.message_annotations['x-delivery-count']).toBe(returns || undefined);
    delivery.modified({ delivery_failed: true });
  }
  expect(history(await nextIn(consumer, target))).toEqual([[queue, 'delivery_limit', 1]]);
});

test('with at-least-once, a dead message waits for a full queue, and the other queues get it once', async () => {
  const { publisher, home, consumer, chain } = await setUp();
  const [full, roomy] = await chain({ maxLength: 1, overflow: 'reject-publish' }, {});
  const [exchange, source] = [freshName(), freshName()];
  await home.assertExchange(exchange, 'fanout');
  for (const queue of [full, roomy]) await home.bindQueue(queue, exchange, '');
  const insisting = { 'x-queue-type': 'quorum', 'x-dead-letter-strategy': 'at-least-once' };
  await home.assertQueue(source, {
    deadLetterExchange: exchange,
    overflow: 'reject-publish',
    arguments: insisting,
  });
  await publisher.send('', full);
  await publisher.send('', source);
  consumer.reject(await nextIn(consumer, source), false);
  expect(history(await nextIn(consumer, roomy))).toEqual([[source, 'rejected', 1]]);
  expect(String((await nextIn(consumer, full)).content)).toBe(full);
  expect(history(await nextIn(consumer, full))).toEqual([[source, 'rejected', 1]]);
  expect(await consumer.get(roomy)).toBe(false);
});
