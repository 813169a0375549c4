/** Listings and connections, the requests that are refused, and what users without full rights may do. */
import { once } from 'node:events';
import rhea from 'rhea';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { apiOf, fill, numbered } from '../../../support/api.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { channelTo } from '../../../support/clients.ts';

const [a, b] = await startTestBrokers(2);
const api = apiOf(a);

test('listings have pages, filters, an order and columns', async () => {
  for (const [name, messages] of Object.entries({ 'Paged.1': 1, 'paged.2': 10, 'paged.3': 2 })) {
    const channel = await channelTo(a.amqpUrl);
    await channel.assertQueue(name);
    await fill(channel, name, numbered(messages));
  }
  expect(await api.get('queues?name=paged&page=2&page_size=2&columns=name,message_stats.publish')).toEqual({
    items: [{ name: 'paged.3', message_stats: { publish: 2 } }],
    page: 2,
    page_size: 2,
    page_count: 2,
    item_count: 1,
    filtered_count: 3,
    total_count: (await api.get('queues')).length,
  });
  expect(
    await api.get('queues/%2F?name=d.[23]$&use_regex=true&sort=messages&sort_reverse=true&columns=messages'),
  ).toEqual([{ messages: 10 }, { messages: 2 }]);
});

test('connections and consumers of both protocols are listed from another broker, and closed with a reason', async () => {
  const channel = await channelTo(b.amqpUrl, { clientProperties: { connection_name: 'old' } });
  await channel.assertQueue('consumed');
  await channel.prefetch(7);
  await channel.consume('consumed', () => {}, { consumerTag: 'tag' });
  const modern = rhea.create_container().connect({
    host: '127.0.0.1',
    port: b.amqpPort,
    reconnect: false,
    properties: { connection_name: 'new' },
  });
  modern.on('disconnected', () => {});
  onTestFinished(() => modern.close());
  await once(modern.open_receiver({ name: 'link', source: '/queues/consumed' }), 'receiver_open');

  const { consumer_details: consumers } = await api.get('queues/%2F/consumed');
  expect(consumers).toMatchObject([
    { consumer_tag: 'tag', prefetch_count: 7, ack_required: true, channel_details: { node: 'b', number: 1 } },
    { consumer_tag: 'link' },
  ]);
  expect(await api.get('consumers/%2F')).toHaveLength(2);
  const connections = await api.get('connections?sort=protocol');
  expect(connections).toMatchObject([
    {
      node: 'b',
      user: 'guest',
      vhost: '/',
      protocol: 'AMQP 0-9-1',
      user_provided_name: 'old',
      port: b.amqpPort,
    },
    { protocol: 'AMQP 1.0', user_provided_name: 'new', channels: 1 },
  ]);
  const close = ({ name }) =>
    api.call('DELETE', `connections/${encodeURIComponent(name)}`, undefined, { 'x-reason': 'tidying' });
  const told = new Promise((resolve) => channel.model.once('close', resolve));
  await close(connections[0]);
  expect((await told).message).toContain('CONNECTION_FORCED - tidying');
  await expect.poll(() => api.get('connections')).toMatchObject([{ protocol: 'AMQP 1.0' }]);
  const [[{ error }]] = await Promise.all([once(modern, 'connection_error'), close(connections[1])]);
  expect(error).toMatchObject({ condition: 'amqp:connection:forced', description: 'tidying' });
});

describe('a bad request is refused with its cause', () => {
  const [queue, publish] = ['queues/%2F/full', 'exchanges/%2F/amq.default/publish'];
  const full = { arguments: { 'x-max-length': 1, 'x-overflow': 'reject-publish' } };
  beforeAll(async () => {
    await api.put(queue, full);
    await api.post(publish, { routing_key: 'full', payload: '' });
  });
  test.each([
    ['PUT', queue, {}, 400, 'inequivalent arg'],
    ['PUT', queue, { durable: 'yes' }, 400, 'durable must be true or false'],
    ['PUT', 'exchanges/%2F/x', { type: 'odd' }, 400, 'unknown exchange type'],
    ['DELETE', `${queue}?if-empty=true`, undefined, 400, 'not empty'],
    ['DELETE', 'queues/%2F/absent', undefined, 404, 'no queue absent'],
    ['DELETE', 'exchanges/%2F/amq.topic', undefined, 403, 'system exchange'],
    ['POST', publish, { routing_key: 'full', payload: '' }, 400, 'refused the message'],
    ['POST', publish, { payload: '%', payload_encoding: 'base64' }, 400, 'not base64'],
    ['POST', publish, { payload: '', properties: { user_id: 'kim' } }, 400, 'user_id'],
    ['POST', publish, { payload: '', properties: { expiration: '-1' } }, 400, 'expiration'],
    ['POST', publish, { payload: '', properties: { colour: 'red' } }, 400, 'not a property'],
    ['POST', publish, { payload: '', routing_key: 'k'.repeat(256) }, 400, 'routing_key'],
    ['POST', 'exchanges/%2F/absent/publish', { payload: '' }, 404, 'no exchange'],
    ['POST', `${queue}/get`, { ackmode: 'maybe' }, 400, 'ackmode'],
    ['PUT', `${queue}/home`, { node: 'z' }, 404, 'no broker named z'],
    ['PUT', 'exchanges/%2F/amq.topic/home', { node: 'b' }, 409, 'built in'],
    ['GET', 'queues?page=99', undefined, 400, 'out of range'],
    ['GET', 'queues?name=(&use_regex=true', undefined, 400, 'regular expression'],
    ['GET', 'queues?name=(.?){1000}(.?){1000}&use_regex=true', undefined, 400, 'too large'],
  ])('%s %s %#', async (method, path, json, status, reason) => {
    expect(await api.call(method, path, json)).toMatchObject({
      status,
      body: { reason: expect.stringContaining(reason) },
    });
  });
});

describe('permissions', () => {
  const message = { routing_key: 'field', payload: '' };
  beforeAll(async () => {
    await api.put('queues/%2F/field');
    await api.put('exchanges/%2F/field');
    await api.put('users/kim', { password: 'pw' });
    await api.put('permissions/%2F/kim', { configure: '', write: '^field$', read: '' });
    await api.put('users/watcher', { password: 'pw', tags: 'monitoring' });
  });
  test.each([
    ['GET', 'queues/%2F/field', 200, 200],
    ['GET', 'queues/%2F/full', 404, 200],
    ['GET', 'nodes', 403, 200],
    ['GET', '/metrics', 403, 200],
    ['GET', 'users', 403, 403],
    ['GET', 'definitions', 403, 403],
    ['GET', 'definitions/%2F', 403, 403],
    ['POST', 'definitions', 403, 403],
    ['POST', 'exchanges/%2F/field/publish', 200, 403],
    ['POST', 'exchanges/%2F/amq.default/publish', 403, 403],
    ['POST', 'queues/%2F/field/get', 403, 403],
    ['PUT', 'queues/%2F/field', 403, 403],
    ['PUT', 'exchanges/%2F/field', 403, 403],
    ['PUT', 'queues/%2F/field/home', 403, 403],
    ['DELETE', 'queues/%2F/field', 403, 403],
    ['DELETE', 'exchanges/%2F/field', 403, 403],
    ['DELETE', 'queues/%2F/field/contents', 403, 403],
    ['DELETE', 'connections/username/guest', 403, 403],
  ])('%s %s gives a writer %i and a monitor %i', async (method, path, ...wanted) => {
    const statusFor = async (user) =>
      (await apiOf(a, `${user}:pw`).call(method, path, method === 'POST' ? message : undefined)).status;
    expect([await statusFor('kim'), await statusFor('watcher')]).toEqual(wanted);
  });

  test("a user sees only its own connections, consumers and queues' totals", async () => {
    await (await channelTo(b.amqpUrl)).consume('field', () => {});
    await channelTo(b.amqpUrl.replace('guest:guest', 'kim:pw'));
    const kim = apiOf(a, 'kim:pw');
    expect(await kim.get('whoami')).toEqual({ name: 'kim', tags: [] });
    expect(await kim.get('connections')).toMatchObject([{ user: 'kim' }]);
    expect(await kim.get('consumers')).toEqual([]);
    expect(await kim.get('queues/%2F/field')).toMatchObject({ consumers: 1, consumer_details: [] });
    expect(await kim.get('overview')).toMatchObject({
      object_totals: { queues: 1, connections: 1 },
      queue_totals: { messages: 0 },
    });
    const [{ name }] = await api.get('connections/username/guest');
    expect((await kim.call('DELETE', `connections/${encodeURIComponent(name)}`)).status).toBe(404);
  });
});
