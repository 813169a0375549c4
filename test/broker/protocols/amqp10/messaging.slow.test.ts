import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import rhea from 'rhea';
import { beforeAll, describe, expect, test } from 'vitest';
import { startTestBrokers } from '../../../support/brokers.ts';
import { channelTo, freshName } from '../../../support/clients.ts';
import { connectRhea, openReceiver, openSender, refusalOf, startRhea } from './clients.ts';
import { bodyOf, encode, hex, kindOf, outcome, RawClient } from './raw-client.ts';

let broker;
beforeAll(async () => {
  [broker] = await startTestBrokers(1);
});

/** Connections of both protocols, and a queue that holds these bodies. */
async function setUp(bodies = []) {
  const channel = await channelTo(broker.amqpUrl);
  const queue = freshName();
  await channel.assertQueue(queue);
  const connection = await connectRhea(broker);
  const address = `/queues/${queue}`;
  const sender = await openSender(connection, address);
  await Promise.all(bodies.map((body) => sender.post({ body })));
  const ready = async () => (await channel.checkQueue(queue)).messageCount;
  return { channel, queue, connection, address, sender, ready };
}

async function exists(queue) {
  const channel = await channelTo(broker.amqpUrl);
  const error = await channel.checkQueue(queue).catch((refusal) => refusal);
  return error.code !== 404;
}

describe('opening', () => {
  test.each([
    ['PLAIN', {}],
    ['ANONYMOUS', { username: 'anyone', password: undefined }],
    ['no SASL layer', { username: undefined, password: undefined }],
    ['the default vhost by name', { hostname: 'vhost:/' }],
  ])('with %s', async (_, options) => {
    const connection = await connectRhea(broker, options);
    expect(connection.properties).toMatchObject({ product: 'oigy', node: 'a', version: '4.0.0' });
    expect(connection.offered_capabilities).toEqual(['ANONYMOUS-RELAY', 'LINK_PAIR_V1_0']);
    expect(await (await openSender(connection, freshName())).post({ body: 'm' })).toBe('accepted');
  });

  test.each([
    [{ password: 'wrong' }, 'amqp:unauthorized-access'],
    [{ hostname: 'vhost:missing' }, 'amqp:not-allowed'],
  ])('with %o is refused', async (options, condition) => {
    const [{ error }] = await once(startRhea(broker, options), 'connection_error');
    expect(error.condition).toBe(condition);
  });
});

describe('addresses', () => {
  test('an exchange routes by the key, and deliveries say where they came from', async () => {
    const { channel, queue, connection, address } = await setUp();
    await channel.bindQueue(queue, 'amq.direct', 'a/b é');
    await channel.bindQueue(queue, 'amq.fanout', '');
    const post = async (target) => (await openSender(connection, target)).post({ body: target });
    expect(await post('/exchanges/amq.direct/a%2Fb%20%C3%A9')).toBe('accepted');
    expect(await post('/exchanges/amq.direct/other')).toBe('released');
    expect(await post('/exchanges/amq.fanout')).toBe('accepted');
    const receiver = await openReceiver(connection, address);
    const annotations = async () => (await receiver.take()).message.message_annotations;
    expect(await annotations()).toEqual({ 'x-exchange': 'amq.direct', 'x-routing-key': 'a/b é' });
    expect(await annotations()).toEqual({ 'x-exchange': 'amq.fanout', 'x-routing-key': '' });
    await channel.deleteQueue(queue);
  });

  test.each([
    ['/queues/missing', 'amqp:not-found'],
    ['/exchanges/missing/key', 'amqp:not-found'],
    ['/queues/a/b', 'amqp:invalid-field'],
    ['/queues/%zz', 'amqp:invalid-field'],
    ['/elsewhere', 'amqp:invalid-field'],
    ['n'.repeat(256), 'amqp:invalid-field'],
  ])('%s refuses only the link', async (address, condition) => {
    const { connection, sender } = await setUp();
    expect((await refusalOf(connection.open_sender(address))).condition).toBe(condition);
    expect((await refusalOf(connection.open_receiver(address))).condition).toBe(condition);
    expect(await sender.post({ body: 'm' })).toBe('accepted');
  });

  test('a bare name is a durable queue, made on first use or taken as it is', async () => {
    const { channel, connection } = await setUp();
    const [made, declared] = [freshName(), freshName()];
    await channel.assertQueue(declared, { durable: false });
    for (const name of [made, declared]) {
      const receiver = await openReceiver(connection, name);
      await (await openSender(connection, name)).post({ body: name });
      expect((await receiver.take()).message.body).toBe(name);
    }
    await channel.assertQueue(made, { durable: true });
  });

  test("a link without a target sends each message to its 'to'", async () => {
    const { connection, address, ready } = await setUp();
    const relay = await openSender(connection, { target: {} });
    const bare = freshName();
    const places = [address, bare, '/queues/missing', '/exchanges/missing', undefined, address];
    const outcomes = [];
    for (const to of places) outcomes.push(await relay.post({ to, body: 'm' }));
    expect(outcomes).toEqual(['accepted', 'accepted', 'released', 'rejected', 'rejected', 'accepted']);
    expect(await ready()).toBe(2);
    expect((await (await openReceiver(connection, bare)).take()).message.to).toBe(bare);
  });

  test('a dynamic source takes replies from other connections, and goes with its link', async () => {
    const replies = await openReceiver(await connectRhea(broker), { source: { dynamic: true } });
    const { address } = replies.source;
    expect(await (await openSender(await connectRhea(broker), address)).post({ body: 'reply' })).toBe(
      'accepted',
    );
    expect((await replies.take()).message.body).toBe('reply');
    const queue = decodeURIComponent(address.slice('/queues/'.length));
    expect(await exists(queue)).toBe(true);
    replies.close();
    await expect.poll(() => exists(queue)).toBe(false);
  });

  test('a source on an exchange is a subscription of its own, which ends with its link', async () => {
    const connection = await connectRhea(broker);
    const subscribe = () => openReceiver(connection, '/exchanges/amq.topic/news.%23');
    const subscribers = [await subscribe(), await subscribe()];
    const sender = await openSender(connection, '/exchanges/amq.topic/news.local');
    await sender.post({ body: 'm' });
    for (const subscriber of subscribers) {
      expect((await subscriber.take()).message.body).toBe('m');
      subscriber.close();
      await once(subscriber, 'receiver_close');
    }
    expect(await sender.post({ body: 'm' })).toBe('released');
  });

  test("deleting a queue ends its consumers' links, and a publisher's at its next message", async () => {
    const { channel, queue, connection, address, sender } = await setUp();
    const refusal = refusalOf(await openReceiver(connection, address));
    await channel.deleteQueue(queue);
    expect((await refusal).condition).toBe('amqp:resource-deleted');
    const [told, error] = await Promise.all([sender.post({ body: 'm' }), refusalOf(sender)]);
    expect([told, error.condition]).toEqual(['released', 'amqp:resource-deleted']);
  });
});

describe('what is not supported', () => {
  test('a transaction coordinator is refused in so many words', async () => {
    const client = await RawClient.open(broker.amqpPort);
    const target = rhea.types.wrap_described([], 0x30);
    client.send('attach', { name: 'txn', handle: 0, role: false, target, initial_delivery_count: 0 });
    const { error } = await client.next('detach');
    expect([error.condition, error.description]).toEqual([
      'amqp:not-implemented',
      expect.stringContaining('transactions'),
    ]);
  });

  test('an unknown filter is not echoed, and a browser takes no message', async () => {
    const { connection, address, ready } = await setUp(['m']);
    const source = { address, filter: { near: rhea.types.wrap_described('here', 'example:near:string') } };
    expect((await openReceiver(connection, { source, credit_window: 0 })).source.filter).toBeFalsy();
    const browser = connection.open_receiver({ source: { address, distribution_mode: 'copy' } });
    expect((await refusalOf(browser)).condition).toBe('amqp:not-implemented');
    expect(await ready()).toBe(1);
  });

  test("another user's id on a message is rejected", async () => {
    const { sender } = await setUp();
    expect(await sender.post({ user_id: 'admin', body: 'm' })).toBe('rejected');
    expect(await sender.post({ user_id: 'guest', body: 'm' })).toBe('accepted');
  });
});

describe('outcomes', () => {
  test.each([
    ['accepted', (delivery) => delivery.accept(), 0],
    ['rejected', (delivery) => delivery.reject(), 0],
    ['released', (delivery) => delivery.release(), 1],
    ['modified', (delivery) => delivery.modified({ delivery_failed: true }), 1],
    ['undeliverable here', (delivery) => delivery.modified({ undeliverable_here: true }), 0],
    ['settled without one', (delivery) => delivery.update(true), 1],
  ])('%s', async (_, settle, left) => {
    const { connection, address, sender } = await setUp(['m']);
    const receiver = await openReceiver(connection, { source: address, autoaccept: false, credit_window: 0 });
    receiver.add_credit(1);
    settle((await receiver.take()).delivery);
    await sender.post({ body: 'last' });
    receiver.close();
    const next = await openReceiver(connection, address);
    expect((await next.take()).message.body).toBe(left ? 'm' : 'last');
  });

  test('the header counts failed deliveries', async () => {
    const { connection, address } = await setUp(['m']);
    const receiver = await openReceiver(connection, { source: address, autoaccept: false });
    const seen = [];
    while (seen.length < 3) {
      const { message, delivery } = await receiver.take();
      seen.push([message.first_acquirer, message.delivery_count]);
      delivery.modified({ delivery_failed: seen.length === 2 });
    }
    expect(seen).toEqual([
      [true, 0],
      [false, 0],
      [false, 1],
    ]);
  });

  test.each([
    ['detach', (client) => client.send('detach', { handle: 0, closed: true })],
    ['end', (client) => client.send('end')],
    ['close', (client) => client.send('close')],
    ['reset', (client) => client.socket.resetAndDestroy()],
  ])('a %s requeues what the link holds, in order', async (_, leave) => {
    const { connection, address, ready } = await setUp(['a', 'b', 'c']);
    const client = await RawClient.open(broker.amqpPort);
    await client.receiver(0, address, 3);
    await client.several('transfer', 3);
    await client.settle(1, outcome.accepted()).all('transfer');
    leave(client);
    await expect.poll(ready).toBe(2);
    const receiver = await openReceiver(connection, address);
    expect([(await receiver.take()).message.body, (await receiver.take()).message.body]).toEqual(['a', 'c']);
  });

  test('pre-settled messages get no outcome and need none', async () => {
    const { address, sender, connection } = await setUp();
    const client = await RawClient.open(broker.amqpPort);
    await client.sender(0, address, { snd_settle_mode: 1 });
    await client.receiver(1, address, 1, { snd_settle_mode: 1 });
    client.transfer(0, encode('m'), { settled: true });
    expect((await client.next('transfer')).settled).toBe(true);
    await client.send('detach', { handle: 1, closed: true }).next('detach');
    await sender.post({ body: 'last' });
    expect((await (await openReceiver(connection, address)).take()).message.body).toBe('last');
    expect(await client.all('disposition')).toEqual([]);
  });

  test('a consumer that settles second is told that the broker has settled', async () => {
    const { address } = await setUp(['m']);
    const client = await RawClient.open(broker.amqpPort);
    await client.receiver(0, address, 1, { rcv_settle_mode: 1 });
    await client.next('transfer');
    const answer = await client.settle(0, outcome.accepted(), { settled: false }).next('disposition');
    expect([answer.role, answer.first, answer.settled, kindOf(answer)]).toEqual([false, 0, true, 'accepted']);
  });
});

describe('credit and frames', () => {
  test.each([0, 3, 5, 8])(
    'a drain of 5 with %i queued delivers what there is, then uses the credit up',
    async (count) => {
      const { address } = await setUp(Array.from({ length: count }, () => 'm'));
      const client = await RawClient.open(broker.amqpPort);
      await client.receiver(0, address, 0);
      client.flow({ handle: 0, delivery_count: 0, link_credit: 5, drain: true });
      expect(await client.next('flow')).toMatchObject({ delivery_count: 5, link_credit: 0, drain: true });
      expect(await client.all('transfer')).toHaveLength(Math.min(count, 5));
    },
  );

  test("the session's window paces frames, and a drain waits for them", async () => {
    const bodies = ['x'.repeat(2000), 'second', 'third'];
    const { address } = await setUp(bodies);
    const client = await RawClient.open(broker.amqpPort, { max_frame_size: 512 }, { incoming_window: 2 });
    await client.receiver(0, address, 0);
    client.flow({ handle: 0, delivery_count: 0, link_credit: 9, drain: true });
    const frames = [];
    while (frames.filter(({ more }) => !more).length < 3) {
      frames.push(await client.next('transfer'));
      expect(client.inbox.filter(({ kind }) => kind === 'transfer').length).toBeLessThan(2);
      if (frames.length === client.transfersSeen) client.flow({});
    }
    expect(await client.next('flow')).toMatchObject({ delivery_count: 9, next_outgoing_id: frames.length });
    expect(Math.max(...frames.map(({ size }) => size))).toBe(512);
    const payloadOf = (id) =>
      Buffer.concat(frames.filter((at) => at.delivery_id === id).map((at) => at.payload));
    expect([0, 1, 2].map((id) => bodyOf({ payload: payloadOf(id) }))).toEqual(bodies);
  });

  test("a consumer that doesn't read its socket leaves the rest in the queue", async () => {
    const { address, ready } = await setUp(Array.from({ length: 40 }, () => Buffer.alloc(1_000_000)));
    const client = await RawClient.open(broker.amqpPort);
    await client.receiver(0, address, 0);
    client.socket.pause();
    client.flow({ handle: 0, delivery_count: 0, link_credit: 40 });
    await expect.poll(ready).toBeLessThan(40);
    expect(await ready()).toBeGreaterThan(10);
    client.socket.resume();
    while ((await client.next('transfer')).delivery_id < 39);
  });

  test('a message of several megabytes arrives whole', async () => {
    const content = randomBytes(3_000_000);
    const { connection, address } = await setUp([rhea.message.data_section(content)]);
    const { message } = await (await openReceiver(connection, address)).take();
    expect(message.body.content.equals(content)).toBe(true);
  });

  test("a message over the consumer's limit ends its link and stays", async () => {
    const { connection, address, ready } = await setUp(['x'.repeat(500)]);
    const refusal = await refusalOf(connection.open_receiver({ source: address, max_message_size: 400 }));
    expect(refusal.condition).toBe('amqp:link:message-size-exceeded');
    await expect.poll(ready).toBe(1);
  });

  test('the bare message and the footer pass byte for byte, and annotations keep their types', async () => {
    const { address } = await setUp();
    const symbolic = Buffer.from('amqp:properties:list').toString('hex');
    // Wasteful but legal encodings, which no encoder would choose again.
    const bare = hex(
      `00a314${symbolic} d00000000d00000001 800000000000000007 005374 c10d02 a1016b 810000000000000001` +
        '005376 c00601 723fc00000 005376 45 005378 c10602 a30166 5001',
    );
    const annotation = 'a303782d6c 810000000000000005';
    const client = await RawClient.open(broker.amqpPort);
    await client.sender(0, address);
    await client.publish(
      0,
      Buffer.concat([hex(`005371 c10602 a30164 5009 005372 c10f02 ${annotation}`), bare]),
    );
    await client.receiver(1, address, 1);
    const { payload } = await client.next('transfer');
    expect(payload.subarray(-bare.length)).toEqual(bare);
    expect(payload.includes(hex(annotation))).toBe(true);
    expect(rhea.message.decode(payload).delivery_annotations).toBeUndefined();
  });
});
