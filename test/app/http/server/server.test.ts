/** Requests from end to end over plain node:http: logins, refusals, paths and headers. */
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import amqplib from 'amqplib';
import { beforeAll, describe, expect, test } from 'vitest';
import { startTestBrokers } from '../../../support/brokers.ts';
import { channelTo } from '../../../support/clients.ts';

let a;
let b;

beforeAll(async () => {
  [a, b] = await startTestBrokers(2);
});

/** With node:http, since fetch won't send every header. */
async function call(method, path, { on = a, auth = 'guest:guest', body, headers = {} } = {}) {
  const options = { method, auth, headers: { 'content-type': 'application/json', ...headers } };
  const response = await new Promise((resolve, reject) => {
    request(on.httpUrl + path, options, resolve)
      .on('error', reject)
      .end(typeof body === 'object' ? JSON.stringify(body) : body);
  });
  const answer = await text(response);
  return { status: response.statusCode, body: answer && JSON.parse(answer), headers: response.headers };
}

const get = async (path, options = {}) => (await call('GET', path, options)).body;
const statusOf = async (method, path, options = {}) => (await call(method, path, options)).status;

test('only health answers without a login', async () => {
  expect(await call('GET', '/api/health', { auth: '' })).toMatchObject({
    status: 200,
    body: { status: 'ok' },
  });
  for (const auth of ['', 'guest:wrong', 'nobody:guest']) {
    const refused = await call('GET', '/api/nodes', { auth });
    expect(refused).toMatchObject({ status: 401, body: { error: 'not_authorized' } });
    expect(refused.headers['www-authenticate']).toMatch(/^Basic/);
  }
});

test('nodes are listed by name', async () => {
  expect(await get('/api/nodes/?unknown=1')).toMatchObject([
    { name: 'a', running: true, hops: 0, amqp_address: `127.0.0.1:${a.amqpPort}` },
    { name: 'b', running: true, hops: 1 },
  ]);
});

test('queues and exchanges show their home and holders, in all three forms', async () => {
  const name = '<b>/é ?';
  const channel = await channelTo(b.amqpUrl);
  await channel.assertExchange(name, 'fanout');
  await channel.assertQueue(name, { arguments: { note: { list: [1, 'two', true] } } });
  channel.sendToQueue(name, Buffer.from('one'), { persistent: true });
  await channel.waitForConfirms();

  const placed = { name, vhost: '/', node: 'b', members: ['b', 'a'] };
  const rows = {
    queues: { ...placed, messages: 1, durable: true, arguments: { note: { list: [1, 'two', true] } } },
    exchanges: { ...placed, type: 'fanout' },
  };
  for (const [kind, row] of Object.entries(rows)) {
    await expect.poll(() => get(`/api/${kind}/%2F/${encodeURIComponent(name)}`)).toMatchObject(row);
    for (const path of [`/api/${kind}`, `/api/${kind}/%2f`])
      expect(await get(path)).toContainEqual(expect.objectContaining(row));
  }
  expect(await get('/api/exchanges/%2F/amq.default')).toMatchObject({ name: '', members: ['a', 'b'] });
});

test('a binding made over HTTP routes, is listed, and can be deleted', async () => {
  const channel = await channelTo(b.amqpUrl);
  await channel.assertQueue('bound');
  const path = '/api/bindings/%2F/e/amq.topic/q/bound';
  for (const body of [{ routing_key: 'a.#' }, { routing_key: 'a.#', arguments: { n: 1 } }]) {
    const { status, headers } = await call('POST', path, { body });
    expect(status).toBe(201);
    expect(await get(new URL(headers.location, a.httpUrl + path).pathname)).toMatchObject(body);
  }
  channel.publish('amq.topic', 'a.b', Buffer.from('routed'));
  await channel.waitForConfirms();
  expect(String((await channel.get('bound', { noAck: true })).content)).toBe('routed');

  const bindings = await get(path, { on: b });
  expect(bindings).toHaveLength(2);
  expect(await get('/api/queues/%2F/bound/bindings')).toEqual(expect.arrayContaining(bindings));
  for (const { properties_key: key } of bindings)
    expect(await statusOf('DELETE', `${path}/${encodeURIComponent(key)}`)).toBe(204);
  expect(await get('/api/exchanges/%2F/amq.topic/bindings/source')).toEqual([]);
});

test('a user made on one broker sees on another only what its permissions allow', async () => {
  const channel = await channelTo(a.amqpUrl);
  for (const queue of ['field.one', 'secret']) await channel.assertQueue(queue);
  const patterns = { configure: '', write: '', read: '^field\\.' };
  expect(await statusOf('PUT', '/api/vhosts/other')).toBe(201);
  expect(await statusOf('PUT', '/api/users/kim', { body: { password: 'pw', tags: '' } })).toBe(201);
  expect(await statusOf('PUT', '/api/permissions/%2F/kim', { body: patterns })).toBe(201);
  expect(await get('/api/users/kim/permissions', { on: b })).toEqual([
    { vhost: '/', user: 'kim', ...patterns },
  ]);
  expect(await get('/api/users/kim')).toEqual({ name: 'kim', tags: [] });

  const kim = { on: b, auth: 'kim:pw' };
  expect(await get('/api/queues', kim)).toMatchObject([{ name: 'field.one' }]);
  expect(await get('/api/vhosts', kim)).toMatchObject([{ name: '/' }]);
  for (const path of ['/api/queues/%2F/secret', '/api/queues/other'])
    expect(await statusOf('GET', path, kim)).toBe(404);
  for (const path of ['/api/users', '/api/nodes', '/api/recoveries'])
    expect(await statusOf('GET', path, kim)).toBe(403);
  expect(await statusOf('PUT', '/api/drain', kim)).toBe(403);
  expect(await statusOf('POST', '/api/bindings/%2F/e/amq.topic/q/secret', kim)).toBe(403);

  for (const path of ['/api/permissions/%2F/kim', '/api/users/kim', '/api/vhosts/other'])
    expect(await statusOf('DELETE', path)).toBe(204);
  expect(await statusOf('GET', '/api/queues', kim)).toBe(401);
});

describe('a bad request is refused with its cause', () => {
  const user = '/api/users/x';
  test.each([
    ['GET', '/api/nothing', {}, 404, 'no such route'],
    ['GET', '/api/queues/%2F/absent', {}, 404, 'no queue absent'],
    ['GET', '/api/queues/%ff', {}, 400, 'percent-encoded'],
    ['GET', '/api/drain', {}, 405, 'takes PUT'],
    ['DELETE', '/api/nodes/b', {}, 409, 'b is running'],
    ['PUT', user, { body: '{' }, 400, 'not valid JSON'],
    ['PUT', user, { body: '[]' }, 400, 'JSON object'],
    ['PUT', user, { body: { password: 1 } }, 400, 'password must be a string'],
    ['PUT', user, { body: { password: 'p', tags: [1] } }, 400, 'tags must be'],
    ['PUT', user, { body: '{}', headers: { 'content-type': 'text/plain' } }, 415, 'application/json'],
    ['PUT', '/api/permissions/%2F/x', { body: {} }, 400, 'configure, write and read'],
    ['PUT', '/api/drain', { headers: { origin: 'https://other.example' } }, 403, 'another site'],
    ['PUT', '/api/drain', { headers: { origin: 'null' } }, 403, 'another site'],
    ['PUT', '/api/drain', { headers: { 'sec-fetch-site': 'same-site' } }, 403, 'another site'],
    ['GET', '/api/nodes', { headers: { host: '127.0.0.1.example' } }, 401, 'login was refused'],
  ])('%s %s %j', async (method, path, options, status, reason) => {
    expect(await call(method, path, options)).toMatchObject({
      status,
      body: { reason: expect.stringContaining(reason) },
    });
  });

  test('a body over the limit', async () => {
    expect(await statusOf('PUT', user, { body: ' '.repeat(2_000_000) })).toBe(413);
  });
});

test("the broker's own page may make a change", async () => {
  expect(await statusOf('PUT', '/api/vhosts/own', { headers: { origin: a.httpUrl } })).toBe(201);
});

test('a recovery is listed on each survivor and announced on oigy.events', async () => {
  const [victim, ...survivors] = await startTestBrokers(3);
  const owner = await amqplib.connect(victim.amqpUrl);
  await (await owner.createChannel()).assertQueue('orphan');
  await owner.close();
  const channel = await channelTo(survivors[0].amqpUrl);
  const { queue } = await channel.assertQueue('', { exclusive: true });
  await channel.bindQueue(queue, 'oigy.events', 'recovery.#');
  const events = [];
  await channel.consume(queue, (message) => events.push(JSON.parse(message.content)), { noAck: true });

  await victim.stop();
  await expect.poll(() => events).toContainEqual(expect.objectContaining({ failed: 'a', move_count: 1 }));
  for (const on of survivors)
    await expect.poll(() => get('/api/recoveries', { on })).toContainEqual(events[0]);
});
