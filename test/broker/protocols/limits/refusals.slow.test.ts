/** A refusal names its limit, and where a size is announced, it comes without waiting for the bytes. */
import { beforeAll, expect, test } from 'vitest';
import { Method } from '../../../../broker/protocols/amqp091/methods.ts';
import * as say from '../amqp091/raw-client.ts';
import * as say10 from '../amqp10/raw-client.ts';
import { startTestBrokers, type TestBroker } from '../../../support/brokers.ts';
import { openSocket } from './sockets.ts';

let broker: TestBroker;
beforeAll(async () => {
  [broker] = await startTestBrokers(1);
});

const publishing = say.method(1, say.naming(Method.basicPublish, '', 'q').u8(0));
const padding = new Map([['a', { type: 'S', value: Buffer.alloc(65_536) }]]);

test.each([
  ['frame', say10.hex('01 0001 00020001'), 'connection', /^501 .*131072/],
  ['message', Buffer.concat([publishing, say.contentHeader(1, 2 ** 24 + 1)]), 'channel', /^406 .*16777216/],
  [
    'arguments',
    say.method(1, say.withTable(say.naming(Method.queueDeclare, 'q').u8(0), padding)),
    'channel',
    /^406 .*65536/,
  ],
])('0-9-1: %s', async (_, bytes, scope, refusal) => {
  const client = await say.RawClient.open(broker.amqpPort);
  expect(await client.send(bytes).closed(scope)).toMatch(refusal);
});

test.each([
  ['frame', say10.hex('00020001 02000000'), 'limit of 131072'],
  ['depth', say10.frameOf(say10.hex(`005317 c03e01 ${'0040'.repeat(30)}40`)), 'limit of 24'],
  [
    'session',
    say10.bytesOf('begin', { next_outgoing_id: 0, incoming_window: 1, outgoing_window: 1 }, undefined, 256),
    'over 255',
  ],
  ['link', say10.bytesOf('attach', { name: 'n', handle: 1024, role: true }), 'over 1023'],
])('1.0: %s', async (_, bytes, refusal) => {
  const client = await say10.RawClient.open(broker.amqpPort);
  expect((await client.write(bytes).next('close')).error.description).toContain(refusal);
});

test('0-9-1: channels', async () => {
  const client = await say.RawClient.open(broker.amqpPort);
  for (let channel = 2; channel <= 2047; channel++) client.send(say.openChannel(channel));
  await client.expect(...Array.from({ length: 2046 }, () => 'channel.open-ok'));
  expect(await client.send(say.openChannel(2048)).closed('connection')).toMatch(/^530 .*2047/);
});

const PUT = 'PUT /api/vhosts/v HTTP/1.1\r\nhost: localhost\r\nauthorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n';

test.each([
  ['body', `${PUT}content-length: 999999999\r\n\r\n${' '.repeat(2 ** 20 + 1)}`, /^HTTP\/1.1 413 .*1048576/s],
  ['headers', `${PUT}x: ${'x'.repeat(16_384)}`, /^HTTP\/1.1 431 /],
])('HTTP: %s', async (_, request, refusal) => {
  const socket = await openSocket(Number(new URL(broker.httpUrl).port));
  socket.write(request);
  await expect.poll(() => socket.heard).toMatch(refusal);
});
