import rhea from 'rhea';
import { beforeAll, expect, test } from 'vitest';
import { close, declare, get, publish, RawClient } from '../../../broker/protocols/amqp091/raw-client.ts';
import { connectRhea, openReceiver, openSender } from '../../../broker/protocols/amqp10/clients.ts';
import { channelTo, freshName, nextIn } from '../../../support/clients.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { ANY, INTEGER, over } from '../support.ts';

const DIRECT = 'amq.rabbitmq.reply-to';
const json = (value) => Buffer.from(typeof value === 'string' ? value : JSON.stringify(value));

let a;
let b;

beforeAll(async () => {
  [a, b] = await startTestBrokers(2);
});

/** A 0-9-1 connection that calls one space. */
async function caller(broker, space) {
  const channel = await channelTo(broker.amqpUrl);
  const waiting = new Map();
  const onReply = ({ properties, content }) => waiting.get(properties.correlationId)(JSON.parse(content));
  const { consumerTag } = await channel.consume(DIRECT, onReply, { noAck: true });
  const call = (request) =>
    new Promise((resolve) => {
      const correlationId = String(waiting.size);
      waiting.set(correlationId, resolve);
      channel.publish('amq.spaces', space, json(request), { replyTo: DIRECT, correlationId });
    });
  const post = (exchange, body, options = {}) =>
    new Promise((resolve) =>
      channel.publish(exchange, space, json(body), options, (error) => resolve(error ? 'nack' : 'ack')),
    );
  return Object.assign(channel, { call, post, consumerTag });
}

test('0-9-1 requests are answered out of order, and a bad one leaves the channel open', async () => {
  const name = freshName();
  const client = await caller(b, name);
  await over(a, name).ok('write', { tuple: ['first'] });
  const waiting = client.call({ op: 'take', template: ['job', INTEGER], waitMs: 60_000 });
  expect(await client.call('{')).toEqual({
    error: 'bad_request',
    reason: 'the body is not JSON text in UTF-8',
  });
  expect(await client.call([1])).toMatchObject({ error: 'bad_request' });
  expect(
    await client.call({
      op: 'write',
      tuples: [
        ['job', 1],
        ['job', 2],
      ],
    }),
  ).toEqual({ count: 2 });
  expect(await waiting).toEqual({ tuple: ['job', 1] });

  // Without a reply address, the confirm is the answer.
  expect(await client.post('amq.spaces', { op: 'write', tuple: ['job', 3] })).toBe('ack');
  expect(await client.post('amq.spaces', { op: 'write', tuple: 3 })).toBe('nack');
  expect(await client.post('amq.spaces', { op: 'take', template: [ANY] })).toBe('nack');
  expect(await client.post('amq.spaces', { op: 'take', template: [ANY] }, { replyTo: 'no such queue' })).toBe(
    'nack',
  );
  expect(await client.call({ op: 'scan' })).toEqual({ tuples: [['first'], ['job', 2], ['job', 3]] });
});

test('more requests than a connection may have open are all answered', async () => {
  const client = await caller(b, freshName());
  const tuples = Array.from({ length: 1200 }, (_, at) => [at]);
  await client.call({ op: 'write', tuples });
  const answers = await Promise.all(tuples.map((template) => client.call({ op: 'take', template })));
  expect(answers.map(({ tuple }) => tuple)).toEqual(tuples);
});

test('a client that hangs up with too many waits open gives back what it holds, and its last write is made', async () => {
  const [space, jobs, replies] = [freshName(), freshName(), freshName()];
  const other = await channelTo(b.amqpUrl);
  const client = await RawClient.open(Number(new URL(b.amqpUrl).port));
  client.send(declare(1, jobs), declare(1, replies), publish(1, jobs, 'job'), get(1, jobs, 0));
  await client.expect('queue.declare-ok', 'queue.declare-ok');
  await client.message('basic.get-ok');
  const request = (body, properties = {}) =>
    publish(1, space, json(body), { exchange: 'amq.spaces', properties });
  const wait = request({ op: 'take', template: ['never'], waitMs: 60_000 }, { replyTo: replies });
  await client.sendAndLeave(...Array(1025).fill(wait), request({ op: 'write', tuple: ['last'] }));
  expect((await nextIn(other, jobs)).fields.redelivered).toBe(true);
  expect(await over(b, space).ok('take', { template: ['last'], waitMs: 30_000 })).toEqual({
    tuple: ['last'],
  });
});

test('the first write to a space is made although its connection closes right after it', async () => {
  const name = freshName();
  const client = await RawClient.open(Number(new URL(b.amqpUrl).port));
  const write = publish(1, name, json({ op: 'write', tuple: ['first'] }), { exchange: 'amq.spaces' });
  await client.sendAndLeave(write, close(0));
  expect(await over(a, name).ok('take', { template: ['first'], waitMs: 30_000 })).toEqual({
    tuple: ['first'],
  });
});

test('a take is undone, and a wait ends, when the connection goes or its reply address does', async () => {
  const name = freshName();
  const http = over(a, name);
  await http.ok('write', { tuple: ['job'] });
  const [dying, deaf] = [await caller(b, name), await caller(b, name)];
  const { transaction } = await dying.call({ op: 'begin' });
  expect(await dying.call({ op: 'take', template: ['job'], transaction })).toEqual({ tuple: ['job'] });
  for (const client of [dying, deaf]) {
    void client.call({ op: 'take', template: ['late'], waitMs: 60_000 });
    expect(await client.call({ op: 'count' })).toEqual({ count: 0 });
  }
  await deaf.cancel(deaf.consumerTag);
  await dying.disconnect();
  expect(await http.ok('take', { template: ['job'], waitMs: 30_000 })).toEqual({ tuple: ['job'] });
  await http.ok('write', { tuple: ['late'] });
  expect(await http.ok('take', { template: ['late'], waitMs: 30_000 })).toEqual({ tuple: ['late'] });
});

test('a take is undone when its reply queue refuses the answer', async () => {
  const [name, replyTo] = [freshName(), freshName()];
  const [client, http] = [await caller(b, name), over(a, name)];
  await client.assertQueue(replyTo, { maxLength: 0, overflow: 'reject-publish' });
  await http.ok('write', { tuple: ['job'] });
  const { cursor } = await http.ok('events');
  await client.post('amq.spaces', { op: 'take', template: ['job'] }, { replyTo });
  const { events } = await http.ok('events', { cursor, on: 'write', waitMs: 10_000 });
  expect(events).toEqual([{ type: 'write', tuple: ['job'] }]);

  const { transaction } = await client.call({ op: 'begin' });
  await client.post('amq.spaces', { op: 'take', template: ['job'], transaction }, { replyTo });
  await expect.poll(() => client.call({ op: 'renew', transaction })).toMatchObject({ error: 'not_found' });
  expect(await http.ok('scan', { waitMs: 10_000 })).toEqual({ tuples: [['job']] });
});

test('an integer that would be rounded is refused in a request, and makes no tuple of a publish', async () => {
  const name = freshName();
  const client = await caller(a, name);
  await client.call({ op: 'write', tuple: [1] });
  expect(await client.call('{"op": "write", "tuple": [9007199254740993]}')).toMatchObject({
    reason: expect.stringContaining('9007199254740993 is beyond 2^53'),
  });
  await client.post('', '[9007199254740993]');
  expect(await client.call({ op: 'delete', template: [INTEGER] })).toEqual({ count: 1 });
  expect((await nextIn(client, name)).content.toString()).toBe('[9007199254740993]');
});

test('a space is a queue: publishes write, consumers take, and expired tuples are dead-lettered', async () => {
  const [name, dead] = [freshName(), freshName()];
  const client = await caller(a, name);
  const http = over(b, name);
  await client.assertQueue(dead);
  const deadLetters = { deadLetterExchange: '', deadLetterRoutingKey: dead };
  await client.assertQueue(name, { ...deadLetters, arguments: { 'x-space': true } });
  for (const body of [['job', 1], 'not a tuple', ['job', 2]])
    await client.post('', body, { persistent: true });
  await client.post('', ['brief'], { expiration: 1 });
  expect((await nextIn(client, dead)).content.toString()).toBe('["brief"]');
  await http.ok('update', { template: ['job', 2], tuple: ['job', 3], requestId: 'leaves an intent' });

  const first = await client.get(name);
  expect(await http.all()).toEqual([['job', 3]]);
  client.nack(first);
  expect(await http.ok('take', { template: ['job', 1], waitMs: 30_000 })).toEqual({ tuple: ['job', 1] });
  const rest = [
    await client.get(name, { noAck: true }),
    await client.get(name, { noAck: true }),
    await client.get(name),
  ];
  expect(rest.map((message) => message && message.content.toString())).toEqual([
    'not a tuple',
    '["job",3]',
    false,
  ]);
  expect(await http.all()).toEqual([]);
});

test('1.0 clients send text or data, and get their id back with its type', async () => {
  const name = freshName();
  const connection = await connectRhea(b);
  const replies = await openReceiver(connection, { source: { dynamic: true } });
  const requests = await openSender(connection, `/exchanges/amq.spaces/${name}`);
  const call = async (body, ids) => {
    expect(await requests.post({ body, reply_to: replies.source.address, ...ids })).toBe('accepted');
    const { message } = await replies.take();
    return [message.correlation_id, JSON.parse(message.body.content)];
  };
  expect(await call('{"op": "write", "tuple": ["é", 1]}', { message_id: 7 })).toEqual([7, { count: 1 }]);
  const tuples = await openSender(connection, `/queues/${name}`);
  expect(await tuples.post({ body: '["é", 2]', durable: true })).toBe('accepted');
  const scan = rhea.message.data_section(json({ op: 'scan', template: ['é', INTEGER] }));
  expect(await call(scan, { message_id: 8, correlation_id: 'c' })).toEqual([
    'c',
    {
      tuples: [
        ['é', 1],
        ['é', 2],
      ],
    },
  ]);
  expect(await call({ op: 'scan' }, {})).toEqual([
    undefined,
    expect.objectContaining({ error: 'bad_request' }),
  ]);
  expect(await requests.post({ body: '{"op": "write"}' })).toBe('rejected');
});
