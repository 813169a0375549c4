import { once } from 'node:events';
import { createServer } from 'node:http';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { upgrade } from '../../../../broker/protocols/listener/websocket.ts';
import { HEADER } from '../amqp091/raw-client.ts';
import { channelTo } from '../../../support/clients.ts';
import { openReceiver, openSender } from '../amqp10/clients.ts';
import { AMQP_HEADER, bytesOf, SASL_HEADER } from '../amqp10/raw-client.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { call, opens, startOverWebSocket } from './clients.ts';

let broker;

beforeAll(async () => {
  [broker] = await startTestBrokers(1);
});

async function openRaw(url = broker.httpUrl) {
  const socket = new WebSocket(url.replace('http', 'ws'), 'amqp');
  const messages = [];
  socket.on('message', (data) => messages.push(data)).on('error', () => {});
  onTestFinished(() => socket.terminate());
  await once(socket, 'open');
  return Object.assign(socket, { messages });
}

test('messages of any size go both ways, and to the other protocol', async () => {
  const connection = startOverWebSocket(`${broker.httpUrl}/ws`);
  const sender = await openSender(connection, 'browser');
  const body = 'x'.repeat(3_000_000);
  expect(await Promise.all([sender.post({ body: 'small' }), sender.post({ body })])).toEqual([
    'accepted',
    'accepted',
  ]);
  const channel = await channelTo(broker.amqpUrl);
  expect((await channel.get('browser', { noAck: true })).content.toString()).toContain('small');
  const receiver = await openReceiver(connection, 'browser');
  expect((await receiver.take()).message.body === body).toBe(true);
});

test('what a vanished page had not settled is delivered again', async () => {
  let socket;
  const connection = startOverWebSocket(
    broker.httpUrl,
    {},
    { finishRequest: (request, own) => ((socket = own), request.end()) },
  );
  await (await openSender(connection, 'tab')).post({ body: 1 });
  await (await openReceiver(connection, { source: 'tab', autoaccept: false })).take();
  socket.terminate();
  const channel = await channelTo(broker.amqpUrl);
  await expect.poll(() => channel.get('tab')).toMatchObject({ fields: { redelivered: true } });
});

test("guest is for programs and the broker's own pages, also without SASL", async () => {
  const gets = (socket, login = {}) => opens(startOverWebSocket(broker.httpUrl, login, socket));
  const rebound = `evil.example:${new URL(broker.httpUrl).port}`;
  expect(await gets({})).toBe(true);
  expect(await gets({ origin: broker.httpUrl })).toBe(true);
  const foreign = await Promise.all([
    gets({ origin: 'https://evil.example' }),
    gets({ origin: 'https://evil.example' }, { username: 'anonymous', password: undefined }),
    gets({ origin: 'https://evil.example' }, { username: undefined, password: undefined }),
    gets({ origin: 'null' }),
    gets({ origin: 'http://127.0.0.1:1' }),
    gets({ origin: `http://${rebound}`, headers: { host: rebound } }),
  ]);
  expect(foreign).toEqual(Array(6).fill(false));
});

test('a page of another origin gets in with a password', async () => {
  const [own] = await startTestBrokers(1, { user: 'admin', password: 'secret' });
  const login = { username: 'admin', password: 'secret' };
  expect(await opens(startOverWebSocket(own.httpUrl, login, { origin: 'https://app.example' }))).toBe(true);
});

test('frames may be cut anywhere, and the header is answered in a message of its own', async () => {
  const socket = await openRaw();
  for (const byte of Buffer.concat([AMQP_HEADER, bytesOf('open', { container_id: 'page' })]))
    socket.send(Buffer.of(byte));
  await expect.poll(() => Buffer.concat(socket.messages).includes('oigy')).toBe(true);
  expect([socket.protocol, socket.messages[0]]).toEqual(['amqp', AMQP_HEADER]);
});

test.each([
  ['a text message', 'AMQP', 1003, []],
  ['a message over 1 MiB', Buffer.alloc(1024 * 1024 + 1), 1009, []],
  ['the header of 0-9-1', HEADER, 1000, [SASL_HEADER]],
])('%s closes the connection', async (_, message, code, answer) => {
  const socket = await openRaw();
  socket.send(message);
  expect([(await once(socket, 'close'))[0], socket.messages]).toEqual([code, answer]);
});

test('a WebSocket for another subprotocol is refused', async () => {
  const [error] = await once(new WebSocket(broker.httpUrl.replace('http', 'ws'), 'mqtt'), 'error');
  expect(error.message).toContain('400');
});

test('a request that offers HTTP/2 is answered as any other', async () => {
  const headers = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': '' };
  const options = { auth: 'guest:guest', method: 'PUT', headers, body: { password: 'x', tags: ['sent'] } };
  expect((await call(`${broker.httpUrl}/api/users/h2c`, options)).status).toBe(201);
  const { text } = await call(`${broker.httpUrl}/api/users/h2c`, { auth: 'guest:guest' });
  expect(JSON.parse(text)).toMatchObject({ tags: ['sent'] });
});

test("WebSockets don't use up the API's connections", async () => {
  for (let batch = 0; batch < 3; batch++) await Promise.all(Array.from({ length: 100 }, () => openRaw()));
  expect((await call(`${broker.httpUrl}/api/health`)).status).toBe(200);
});

test('neither direction runs ahead of its reader', async () => {
  const server = createServer();
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const accepted = new Promise((resolve) =>
    server.on('upgrade', (request, raw, head) => upgrade(request, head, (stream) => resolve([stream, raw]))),
  );
  const socket = await openRaw(`http://127.0.0.1:${server.address().port}`);
  const [stream, raw] = await accepted;
  const piece = Buffer.alloc(500_000);

  for (let count = 0; count < 40; count++) socket.send(piece);
  await expect.poll(() => raw.isPaused()).toBe(true);
  expect(stream.readableLength).toBe(piece.length);
  let read = 0;
  stream.on('data', (chunk) => (read += chunk.length));
  await expect.poll(() => read).toBe(40 * piece.length);

  socket.pause();
  for (let count = 0; count < 80; count++) stream.write(piece);
  socket.send(Buffer.of(1));
  await once(stream, 'data');
  expect(stream.writableLength).toBeGreaterThan(10_000_000);
  socket.resume();
  await expect
    .poll(() => socket.messages.reduce((sum, each) => sum + each.length, 0))
    .toBe(80 * piece.length);
});
