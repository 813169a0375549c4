import { beforeAll, expect, test } from 'vitest';
import { startTestBrokers, type TestBroker } from '../../../support/brokers.ts';
import { connectRhea, openReceiver, openSender } from '../../protocols/amqp10/clients.ts';
import { apiOf } from '../../../support/api.ts';
import { channelTo, freshName, nextIn, outcome } from '../../../support/clients.ts';

const DIRECT = 'amq.rabbitmq.reply-to';
let brokers: TestBroker[];

beforeAll(async () => {
  brokers = await startTestBrokers(3);
});

/** A request from one broker waits in a queue on the second, for a responder on the first. */
async function request(from = brokers[2]) {
  const [responder, home, requester] = await Promise.all(
    [brokers[0], brokers[1], from].map((at) => channelTo(at.amqpUrl)),
  );
  const { queue } = await home.assertQueue(freshName());
  const replies = [];
  const { consumerTag } = await requester.consume(
    DIRECT,
    (reply) => replies.push(reply.properties.correlationId),
    { noAck: true },
  );
  await requester.send('', queue, { replyTo: DIRECT, correlationId: 'first' });
  const address = async () => (await nextIn(responder, queue)).properties.replyTo;
  return { responder, requester, queue, replies, consumerTag, address };
}

test('replies reach the requester from another broker, in order', async () => {
  const [one, other] = [await request(), await request()];
  expect(one.requester.connection.serverProperties.capabilities.direct_reply_to).toBe(true);
  const address = await one.address();
  expect(address).toMatch(/^amq\.rabbitmq\.reply-to\../);
  expect(await one.responder.assertQueue(address)).toEqual({
    queue: address,
    messageCount: 0,
    consumerCount: 1,
  });
  await Promise.all(
    ['1', '2', '3'].map((correlationId) => one.responder.send('', address, { correlationId })),
  );
  await other.responder.send('', await other.address(), { correlationId: 'other' });
  await expect.poll(() => [one.replies, other.replies]).toEqual([['1', '2', '3'], ['other']]);
});

test('a responder may speak 1.0', async () => {
  const { queue, replies } = await request();
  const connection = await connectRhea(brokers[0]);
  const { reply_to, correlation_id } = (await (await openReceiver(connection, `/queues/${queue}`)).take())
    .message;
  expect(await (await openSender(connection, reply_to)).post({ correlation_id, body: 'b' })).toBe('accepted');
  await expect.poll(() => replies).toEqual(['first']);
});

test.each([
  ['cancel', ({ requester, consumerTag }) => requester.cancel(consumerTag)],
  ["channel's close", ({ requester }) => requester.close()],
  ["connection's close", ({ requester }) => requester.disconnect()],
])('the address ends with a %s', async (_, leave) => {
  const made = await request();
  const address = await made.address();
  await leave(made);
  expect(await outcome(brokers[0].amqpUrl, (c) => c.checkQueue(address))).toMatch(/^404/);
  await made.responder.send('', address);
});

test('an address is no queue: not listed, consumed or bound, and under no policy', async () => {
  const api = apiOf(brokers[2]);
  const { responder, address, replies } = await request();
  const name = await address();
  expect(JSON.stringify(await api.get('queues'))).not.toContain(DIRECT);
  for (const act of [
    (c) => c.consume(name, () => {}),
    (c) => c.get(name),
    (c) => c.bindQueue(name, 'amq.topic', '#'),
  ])
    expect(await outcome(brokers[2].amqpUrl, act)).toMatch(/^404/);
  await api.call('PUT', 'policies/%2F/p', {
    pattern: '^amq',
    definition: { 'max-length': 0, overflow: 'reject-publish' },
  });
  await responder.deleteQueue(name);
  await responder.send('', name, { correlationId: '1' });
  await expect.poll(() => replies).toEqual(['1']);
});

const listen = (channel, noAck = true) => channel.consume(DIRECT, () => {}, { noAck });
const ask = (channel) => channel.send('', 'nowhere', { replyTo: DIRECT });

test.each([
  ['reply consumer cannot acknowledge', (c) => listen(c, false)],
  ['reply consumer already set', (c) => listen(c).then(() => listen(c))],
  ['fast reply consumer does not exist', ask],
  [
    'fast reply consumer does not exist',
    async (c) => c.cancel((await listen(c)).consumerTag).then(() => ask(c)),
  ],
])('%s', async (text, act) => {
  expect(await outcome(brokers[0].amqpUrl, act)).toBe(`406 PRECONDITION_FAILED - ${text}`);
});

test("a responder isn't held up by a requester whose broker has died", async () => {
  const { responder, address } = await request();
  const name = await address();
  await responder.send('', name);
  await brokers[2].stop();
  await responder.send('', name);
  await expect.poll(() => outcome(brokers[0].amqpUrl, (c) => c.checkQueue(name))).toMatch(/^404/);
});
