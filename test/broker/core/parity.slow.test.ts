/** Queue and transaction rules that follow RabbitMQ 4.2.5. The client isn't on the queues' home. */
import { beforeAll, describe, expect, test } from 'vitest';
import { Method } from '../../../broker/protocols/amqp091/methods.ts';
import { bare, publish, RawClient } from '../protocols/amqp091/raw-client.ts';
import { startTestBrokers } from '../../support/brokers.ts';
import { apiOf } from '../../support/api.ts';
import { channelTo, freshName, nextIn } from '../../support/clients.ts';

let brokers;

beforeAll(async () => {
  brokers = await startTestBrokers(2);
});

const QUORUM = { 'x-queue-type': 'quorum' };

async function setUp(table = {}) {
  const { queue } = await (await channelTo(brokers[0].amqpUrl)).assertQueue(freshName(), {
    arguments: table,
  });
  const channel = await channelTo(brokers[1].amqpUrl);
  const send = (messageId: string, options = {}) => channel.send('', queue, { messageId, ...options });
  return { channel, queue, send, next: () => nextIn(channel, queue) };
}

async function withGraveyard(table) {
  const dead = await setUp();
  const route = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': dead.queue };
  return { ...(await setUp({ ...route, ...table })), dead };
}

describe('a quorum queue', () => {
  test.each([
    ['two high messages for each normal one', [0, 4, 0, 5, 9, 5, 200, 5], '34056172'],
    ['no normal message before an older high one', [5, 5, 5, 5, 0, 5, 5], '0123546'],
  ])('delivers %s', async (_, priorities, expected) => {
    const { send, next } = await setUp(QUORUM);
    for (const [index, priority] of priorities.entries()) await send(String(index), { priority });
    let order = '';
    while (order.length < priorities.length) order += (await next()).properties.messageId;
    expect(order).toBe(expected);
  });

  test('delivers what has come back before a high message', async () => {
    const { channel, send, next } = await setUp(QUORUM);
    await send('normal');
    const held = await next();
    await send('high', { priority: 9 });
    channel.nack(held);
    expect((await next()).properties.messageId).toBe('normal');
  });

  test("takes a delivery limit that isn't an integer as none given", async () => {
    const { channel, queue, send, next, dead } = await withGraveyard({ ...QUORUM, 'x-delivery-limit': '0' });
    const policy = { pattern: `^${queue}$`, definition: { 'delivery-limit': 1 } };
    expect((await apiOf(brokers[0]).call('PUT', `policies/%2F/${queue}`, policy)).status).toBeLessThan(300);
    await send('m');
    channel.nack(await next());
    channel.nack(await next());
    expect((await dead.next()).properties.headers['x-first-death-reason']).toBe('delivery_limit');
  });
});

test('BCC keys route a message at each death, and no header shows them', async () => {
  const { exchange } = await (await channelTo(brokers[0].amqpUrl)).assertExchange(freshName(), 'direct');
  const first = await setUp({ 'x-dead-letter-exchange': 'amq.direct' });
  const second = await setUp({ 'x-dead-letter-exchange': exchange });
  const last = await setUp();
  await first.channel.bindQueue(second.queue, 'amq.direct', 'secret');
  await first.channel.bindQueue(last.queue, exchange, 'secret');
  await first.send('m', { BCC: ['other', 'secret'], headers: { kept: 1 } });
  const seen = [];
  for (const { channel, queue } of [first, second, last]) {
    await channel.consume(queue, (message) => {
      seen.push(message);
      channel.reject(message, false);
    });
  }
  await expect.poll(() => seen.map(({ properties }) => properties.headers.kept)).toEqual([1, 1, 1]);
  expect(JSON.stringify(seen)).not.toMatch(/secret|BCC/);
});

test.each([
  [0, ['maxlen', 'maxlen']],
  [1, ['expired', 'expired']],
])('with a TTL of 0 and a length limit of %i, messages die as %j', async (length, reasons) => {
  const { queue, dead } = await withGraveyard({ 'x-message-ttl': 0, 'x-max-length': length });
  (await RawClient.open(brokers[0].amqpPort)).send(publish(1, queue, 'a'), publish(1, queue, 'b'));
  const messages = [await dead.next(), await dead.next()];
  expect(messages.map(({ properties }) => properties.headers['x-first-death-reason'])).toEqual(reasons);
});

async function uncommitted(key: string) {
  const client = await RawClient.open(brokers[1].amqpPort);
  await client.send(bare(1, Method.txSelect)).expect('tx.select-ok');
  client.send(publish(1, key, 'body', { exchange: 'amq.direct' }), bare(1, Method.txSelect));
  await client.expect('tx.select-ok');
  return client;
}

test("a transaction's message goes where it was routed when it was published", async () => {
  const [early, late] = [await setUp(), await setUp()];
  const { channel } = early;
  const key = freshName();
  await channel.bindQueue(early.queue, 'amq.direct', key);
  const client = await uncommitted(key);
  await channel.unbindQueue(early.queue, 'amq.direct', key);
  await channel.bindQueue(late.queue, 'amq.direct', key);
  await client.send(bare(1, Method.txCommit)).expect('tx.commit-ok');
  expect([await channel.count(early.queue), await channel.count(late.queue)]).toEqual([1, 0]);
});

test('a commit fails if one of its queues has been deleted, and the others get the message', async () => {
  const [{ channel, queue, next }, deleted] = [await setUp(), await setUp()];
  const key = freshName();
  for (const name of [queue, deleted.queue]) await channel.bindQueue(name, 'amq.direct', key);
  const client = await uncommitted(key);
  await channel.deleteQueue(deleted.queue);
  expect(await client.send(bare(1, Method.txCommit)).closed('channel')).toMatch(
    /^406.*partial tx completion/,
  );
  expect(String((await next()).content)).toBe('body');
});

test('a delete that fails both of its conditions says that the queue is not empty', async () => {
  const { channel, queue, send } = await setUp();
  await channel.prefetch(1);
  await channel.consume(queue, () => {});
  for (const id of ['held', 'ready']) await send(id);
  const refused = channel.deleteQueue(queue, { ifUnused: true, ifEmpty: true });
  await expect(refused).rejects.toThrow(/not empty/);
});
