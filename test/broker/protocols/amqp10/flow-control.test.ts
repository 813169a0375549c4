import { expect, test } from 'vitest';
import { LINGER_MS, MAX_UNSTORED_BYTES } from '../../../../broker/protocols/amqp10/limits.ts';
import { HANDSHAKE_TIMEOUT_MS } from '../../../../broker/protocols/common/index.ts';
import { AMQP_HEADER, bytesOf, encode, kindOf, RawClient, SASL_HEADER, stateOf } from './raw-client.ts';
import { serveScripted } from './scripted-core.ts';

async function publisher(options?) {
  const core = await serveScripted(options);
  const client = await RawClient.open(core.port);
  const credit = await client.sender(0, '/queues/q');
  const send = (count, payload = encode('m')) =>
    client.write(...Array.from({ length: count }, () => client.transferBytes(0, payload)));
  return { core, client, credit, send };
}

function store(published) {
  for (const { receipt } of published) receipt.settled(true);
}

test('a message is accepted only after its receipt, and rejected if a queue refuses it', async () => {
  const { core, client, send } = await publisher();
  send(4);
  expect(await client.all('disposition')).toEqual([]);
  for (const [index, { receipt }] of core.published.entries()) receipt.settled(index !== 2);
  const told = await client.several('disposition', 3);
  expect(told.map((run) => [run.first, run.last, kindOf(run), run.settled])).toEqual([
    [0, 1, 'accepted', true],
    [2, 2, 'rejected', true],
    [3, 3, 'accepted', true],
  ]);
  expect(stateOf(told[1]).error.condition).toBe('amqp:resource-limit-exceeded');
});

test('credit comes back only as messages are stored', async () => {
  const { core, client, credit, send } = await publisher();
  send(credit);
  expect(await client.all('flow')).toEqual([]);
  store(core.published.slice(0, credit / 2));
  expect(await client.next('flow')).toMatchObject({ delivery_count: credit, link_credit: credit / 2 });
});

test('credit is held back while the core is congested', async () => {
  const { core, client, credit, send } = await publisher();
  core.result = () => 'congested';
  send(credit);
  await client.all('flow');
  store(core.published);
  await client.next('disposition');
  expect(await client.all('flow')).toEqual([]);
  expect(core.waitingForRoom).toHaveLength(1);
  core.waitingForRoom[0]();
  expect((await client.next('flow')).link_credit).toBe(credit);
});

test('a transfer without credit ends the link and is not published', async () => {
  const { core, client, credit, send } = await publisher();
  send(credit + 5);
  expect((await client.next('detach')).error.condition).toBe('amqp:link:transfer-limit-exceeded');
  await client.all('flow');
  expect(core.published).toHaveLength(credit);
});

test('reading stops while many bytes are unstored, whatever the credit', async () => {
  const { core, send } = await publisher();
  send(300, encode(Buffer.alloc(100_000)));
  await expect.poll(() => core.sockets[0].isPaused()).toBe(true);
  expect(core.published.length).toBeLessThan(170);
  store(core.published);
  await expect.poll(() => core.published.length).toBe(300);
});

test('messages keep their order while the core asks other brokers about a name', async () => {
  const { core, client } = await publisher();
  let answer;
  core.result = () => {
    core.result = () => 'routed';
    return new Promise((resolve) => (answer = resolve));
  };
  const sent = ['a', 'b', 'c'].map((body) => encode(body, { priority: body.charCodeAt(0) }));
  client.write(...sent.map((payload) => client.transferBytes(0, payload)));
  await expect.poll(() => answer).toBeDefined();
  client.socket.end();
  await client.closed;
  expect(core.published).toEqual([]);
  answer();
  await core.served[0].closed;
  expect(core.published.map(({ message }) => String.fromCharCode(message.priority))).toEqual(['a', 'b', 'c']);
});

test('what a client sent before it left still counts when it waits behind unstored messages', async () => {
  const { core, client, send } = await publisher();
  const payload = encode(Buffer.alloc(16_000));
  const before = Math.floor(MAX_UNSTORED_BYTES / payload.length);
  await send(before, payload).all('flow');
  // One read takes both, and the first goes past the limit.
  client.socket.end(
    Buffer.concat([client.transferBytes(0, payload), client.transferBytes(0, encode('last'))]),
  );
  await expect.poll(() => core.sockets[0].closed).toBe(true);
  expect(core.published.length).toBe(before + 1);
  store(core.published);
  await core.served[0].closed;
  expect(core.published.length).toBe(before + 2);
});

test('a publisher that settles second gets its outcome unsettled', async () => {
  const core = await serveScripted();
  const client = await RawClient.open(core.port);
  await client.sender(0, '/queues/q', { rcv_settle_mode: 1 });
  await client.transfer(0, encode('m')).all('flow');
  store(core.published);
  expect((await client.next('disposition')).settled).toBe(false);
});

test('a fault in the core ends that connection with an internal error, and is logged', async () => {
  const { core, client, send } = await publisher();
  core.result = () => {
    throw new TypeError('secret detail');
  };
  send(1);
  const { error } = await client.next('close');
  expect(error.condition).toBe('amqp:internal-error');
  expect(error.description).not.toContain('secret');
  expect(core.errors).toEqual([{ reason: 'secret detail' }]);
  expect(core.closedClients).toBe(1);
});

test('the longest idle time-out does not overflow into a stream of heartbeats', async () => {
  const client = await RawClient.open((await serveScripted()).port, { idle_time_out: 2 ** 32 - 1 });
  for (let round = 0; round < 100; round++) expect(await client.all('heartbeat')).toEqual([]);
});

test.each([
  ['nothing', []],
  ['only a SASL header', [SASL_HEADER]],
  ['half a frame', [AMQP_HEADER, bytesOf('open', { container_id: 'c' }).subarray(0, 12)]],
])('a socket that sends %s is closed', async (_, bytes) => {
  const core = await serveScripted();
  const client = new RawClient(core.port).write(...bytes);
  await expect.poll(() => core.timers.size).toBe(1);
  [...core.timers].find(({ delayMs }) => delayMs === HANDSHAKE_TIMEOUT_MS).fire();
  await client.closed;
  await expect.poll(() => core.timers.size).toBe(0);
});

test('a client that never closes its end is cut off', async () => {
  const { core, client } = await publisher();
  client.socket.allowHalfOpen = true;
  core.served[0].close();
  expect((await client.next('close')).error.condition).toBe('amqp:connection:forced');
  [...core.timers].find(({ delayMs }) => delayMs === LINGER_MS).fire();
  expect(core.sockets[0].destroyed).toBe(true);
});

test('a connection without SASL is refused where guest is', async () => {
  const core = await serveScripted({ guestAllowed: false });
  const client = new RawClient(core.port).write(AMQP_HEADER, bytesOf('open', { container_id: 'c' }));
  expect((await client.next('close')).error.condition).toBe('amqp:unauthorized-access');
  await client.closed;
});

test('a closed connection leaves no timer running', async () => {
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;
  const core = await serveScripted();
  const before = timers();
  const clients = [];
  for (let count = 0; count < 12; count++)
    clients.push(await RawClient.open(core.port, { idle_time_out: 600_000 }));
  expect(timers()).toBeGreaterThan(before + 24);
  for (const client of clients.slice(0, 4)) client.send('close');
  for (const client of clients.slice(4, 8)) client.socket.resetAndDestroy();
  for (const served of core.served.slice(8)) served.close();
  // The test runner has a timer or two of its own.
  await expect.poll(timers).toBeLessThan(before + 3);
});
