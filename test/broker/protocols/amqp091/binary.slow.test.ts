/** What is bytes on the wire and text inside must never be taken for other bytes. */
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { Method } from '../../../../broker/protocols/amqp091/methods.ts';
import { decodeProperties, WireWriter } from '../../../../broker/codec/amqp091/index.ts';
import { decodeText, encodeText, isText } from '../../../../runtime/index.ts';
import { channelTo, freshName } from '../../../support/clients.ts';
import { connectRhea, openReceiver } from '../amqp10/clients.ts';
import { apiOf } from '../../../support/api.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { startCluster } from '../../../support/program.ts';
import {
  bare,
  consume,
  declare,
  get,
  handshake,
  method,
  naming,
  publish,
  RawClient,
  withTable,
} from './raw-client.ts';

const [ONE, TWO] = ['b827eb90', 'b827eb91'].map((hex) => Buffer.from(hex, 'hex'));
const [one, two] = [ONE, TWO].map((bytes) => decodeText(bytes));
const flag = { type: 't', value: true } as const;
const bind = (queue, exchange, key, table?) =>
  method(1, withTable(naming(Method.queueBind, queue, exchange, key).u8(0), table));

let a;
let b;

beforeAll(async () => {
  [a, b] = await startTestBrokers(2, { 'max-memory': '100%' });
});

/** The routing key's bytes and the properties of the next message. */
async function next(client, name = 'basic.get-ok') {
  const args = await client.expect(name);
  if (name === 'basic.deliver') args.shortText();
  args.skip(9);
  args.shortText();
  const key = args.buffer.subarray(args.skip(args.u8()), args.offset);
  const header = await client.expect('header');
  await client.expect('body');
  return { key, properties: decodeProperties(header.buffer.subarray(12)) };
}

test('any bytes decode to a string of their own, and UTF-8 to its text', () => {
  const property = fc.property(
    fc.uint8Array({ maxLength: 8 }),
    fc.string({ unit: 'binary' }),
    (bytes, text) => {
      expect(encodeText(decodeText(Buffer.from(bytes)))).toEqual(Buffer.from(bytes));
      const tricky = `${text}\ufffd\u{10080}`;
      expect([decodeText(Buffer.from(tricky)), isText(tricky)]).toEqual([tricky, true]);
    },
  );
  fc.assert(property, { numRuns: 2000 });
  expect(new WireWriter().shortText(one).finish()).toEqual(Buffer.from([4, ...ONE]));
});

test.each([
  ['a routing key', () => bind('plain', 'amq.direct', one)],
  ['a queue name', () => declare(1, one)],
  ['an exchange name', () => method(1, withTable(naming(Method.exchangeDeclare, one, 'direct').u8(0)))],
])('%s in a definition must be UTF-8', async (what, frame) => {
  const client = await RawClient.open(a.amqpPort);
  await client.send(declare(1, 'plain'), frame()).expect('queue.declare-ok');
  expect(await client.closed('channel')).toBe(`406 PRECONDITION_FAILED - ${what} must be valid UTF-8`);
});

test('a binary key, in CC too, matches no name or binding that has U+FFFD in its place', async () => {
  const client = await RawClient.open(a.amqpPort);
  const lookalike = ONE.toString();
  await client
    .send(declare(1, lookalike), bind(lookalike, 'amq.direct', lookalike))
    .expect('queue.declare-ok', 'queue.bind-ok');
  const properties = { headers: new Map([['CC', { type: 'A', value: [{ type: 'S', value: TWO }] }]]) };
  for (const exchange of ['', 'amq.direct']) client.send(publish(1, one, 'x', { exchange, properties }));
  await client.send(get(1, lookalike)).expect('basic.get-empty');
  expect(await client.send(get(1, one)).closed('channel')).toMatch(/^404 /);
});

test('binary names of headers are kept apart, and dead letters keep them and their key', async () => {
  const [first, second, dead] = [freshName(), freshName(), freshName()];
  const channel = await channelTo(a.amqpUrl);
  await channel.assertExchange(dead, 'fanout');
  await channel.assertQueue(first, { messageTtl: 0, deadLetterExchange: dead });
  for (const queue of [second, dead]) await channel.assertQueue(queue);
  await channel.bindQueue(dead, dead, '');
  const client = await RawClient.open(b.amqpPort);
  client.send(
    bind(first, 'amq.headers', '', new Map([[one, flag]])),
    bind(second, 'amq.headers', '', new Map([[two, flag]])),
  );
  await client.send(consume(1, dead, two)).expect('queue.bind-ok', 'queue.bind-ok', 'basic.consume-ok');
  client.send(
    publish(1, two, 'x', { exchange: 'amq.headers', properties: { headers: new Map([[one, flag]]) } }),
  );
  const { key, properties } = await next(client, 'basic.deliver');
  const keys = properties.headers.get('x-death').value[0].value.get('routing-keys').value;
  expect([key, keys[0].value, properties.headers.get(one)]).toEqual([TWO, TWO, flag]);
  expect((await channel.checkQueue(second)).messageCount).toBe(0);
});

test('a 1.0 consumer gets a binary key and id as binary', async () => {
  const receiver = await openReceiver(await connectRhea(b), 'amq.fanout');
  const properties = { correlationId: one, messageId: two, replyTo: one };
  (await RawClient.open(a.amqpPort)).send(publish(1, two, 'x', { exchange: 'amq.fanout', properties }));
  expect((await receiver.take()).message).toMatchObject({
    correlation_id: ONE,
    message_id: TWO,
    reply_to: '/queues/%B8%27%EB%90',
    message_annotations: { 'x-routing-key': TWO },
  });
});

test('the longest binary key outlives a restart', async () => {
  const broker = (await startCluster({ names: ['a'] })).broker('a');
  const open = () => RawClient.open(Number(new URL(broker.amqpUrl).port));
  const key = Buffer.alloc(255, 0xfe);
  const client = await open();
  await client
    .send(declare(1, 'q', 2), bind('q', 'amq.fanout', ''))
    .expect('queue.declare-ok', 'queue.bind-ok');
  client.send(
    bare(1, Method.txSelect),
    publish(1, decodeText(key), 'x', { exchange: 'amq.fanout', properties: { deliveryMode: 2 } }),
  );
  await client.send(bare(1, Method.txCommit)).expect('tx.select-ok', 'tx.commit-ok');
  await broker.kill();
  await broker.start();
  expect((await next((await open()).send(get(1, 'q')))).key).toEqual(key);
});

test("a password's bad byte is not U+FFFD, and JSON may not spell half a character", async () => {
  const api = apiOf(a);
  await api.put('users/kim', { password: 'a\ufffd' });
  const client = new RawClient(a.amqpPort);
  const response = Buffer.from('\0kim\0a\xff', 'latin1');
  await client
    .send(handshake({ response, capabilities: ['authentication_failure_close'] }))
    .expect('connection.start');
  expect(await client.closed('connection')).toMatch(/^403 .*UTF-8/);
  const { status, body } = await api.call('POST', 'exchanges/%2F/amq.direct/publish', {
    routing_key: '\ud800',
    payload: '',
  });
  expect([status, body.reason]).toEqual([400, 'a string in the body has half of a surrogate pair']);
});
