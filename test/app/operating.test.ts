/** The routes that count, look, publish, move and close, asked of a broker other than the one that has the answer. */
import { once } from 'node:events';
import { request } from 'node:http';
import rhea from 'rhea';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Rates } from '../../app/operator/rates.ts';
import { Tally } from '../../broker/index.ts';
import { channelTo } from '../support/clients.ts';
import { apiOf, fill, numbered } from '../support/api.ts';
import { startTestBrokers } from '../support/brokers.ts';

let brokers;
let a;
let b;
let api;

beforeAll(async () => {
  brokers = await startTestBrokers(3);
  [a, b] = brokers;
  api = apiOf(a);
});

const look = (queue, more = {}) =>
  api.post(`queues/%2F/${queue}/get`, { ackmode: 'ack_requeue_true', count: 1000, ...more });
const payloads = (messages) => messages.map(({ payload }) => payload);

test("a queue's counts add up in its row, the overview and the metrics", async () => {
  const channel = await channelTo(b.amqpUrl);
  await channel.assertQueue('count"ed');
  await fill(channel, 'count"ed', numbered(10));
  channel.ack(await channel.get('count"ed'));
  channel.nack(await channel.get('count"ed'));
  await channel.get('count"ed');
  channel.publish('amq.direct', 'nowhere', Buffer.alloc(0));
  await channel.waitForConfirms();

  const counts = { messages: 9, messages_ready: 8, messages_unacknowledged: 1 };
  const stats = { publish: 10, deliver_get: 3, redeliver: 1, ack: 1 };
  await expect
    .poll(() => api.get('queues/%2F/count%22ed'))
    .toMatchObject({ ...counts, node: 'b', copies: 2, message_stats: stats });
  expect(await api.get('overview')).toMatchObject({
    node: 'a',
    queue_totals: counts,
    object_totals: { queues: 1, connections: 1, channels: 1 },
    message_stats: { ...stats, publish: 11 },
  });
  const metrics = async () => (await apiOf(b).get('/metrics')).split('\n');
  expect(await metrics()).toEqual(
    expect.arrayContaining([
      'oigy_queue_messages_ready{vhost="/",queue="count\\"ed"} 8',
      '# TYPE oigy_messages_published_total counter',
      'oigy_messages_unroutable_total 1',
      'oigy_store_settled_ranges 1',
      'oigy_catalog_tombstones 0',
    ]),
  );
  const bounded = await apiOf(b).get('/metrics?queues=0');
  expect(bounded).toContain('\noigy_queues_omitted 1\n');
  expect(bounded).not.toContain('queue="');

  await api.delete('queues/%2F/count%22ed');
  expect(await metrics()).toContain('oigy_messages_delivered_total 3');
  expect(await metrics()).not.toContain('oigy_catalog_tombstones 0');
});

test("a subscription's figures are among its own broker's metrics", async () => {
  const channel = await channelTo(b.amqpUrl);
  await channel.assertQueue('timed');
  const contract = { 'x-qos-deadline': 600_000 };
  await channel.consume('timed', () => {}, { consumerTag: 't', noAck: true, arguments: contract });
  await fill(channel, 'timed', numbered(3));
  await expect
    .poll(() => apiOf(b).get('/metrics'))
    .toContain('\noigy_subscription_delivered_total{vhost="/",queue="timed",consumer_tag="t"} 3\n');
  expect(await api.get('/metrics')).toContain('\noigy_subscriptions{state="admitted"} 0\n');
});

test('subscriptions with one tag share their series: the sum of their counts, and the worse latency', async () => {
  const options = { consumerTag: 'same', noAck: true, arguments: { 'x-qos-deadline': 600_000 } };
  const channels = [await channelTo(b.amqpUrl), await channelTo(b.amqpUrl)];
  await channels[0].assertQueue('shared');
  for (const channel of channels) await channel.consume('shared', () => {}, options);
  const rows = async () => (await api.get('subscriptions')).filter(({ queue }) => queue === 'shared');
  let sent = 0;
  await expect
    .poll(async () => {
      await fill(channels[0], 'shared', [String(sent++)]);
      return (await rows()).filter(({ latency_ms }) => latency_ms.p99 > 0).length;
    })
    .toBe(2);
  const labels = '{vhost="/",queue="shared",consumer_tag="same"}';
  const metrics = () => apiOf(b).get('/metrics');
  await expect.poll(metrics).toContain(`\noigy_subscription_delivered_total${labels} ${sent}\n`);
  const worstMs = Math.max(...(await rows()).map(({ latency_ms }) => latency_ms.p99));
  expect(await metrics()).toContain(`\noigy_subscription_latency_p99_seconds${labels} ${worstMs / 1000}\n`);
});

test("retained messages are no queue's, and count in no total", async () => {
  const before = (await api.get('overview')).queue_totals;
  await api.put('exchanges/%2F/retaining', { type: 'topic', arguments: { 'x-retain': 5 } });
  await api.post('exchanges/%2F/retaining/publish', { routing_key: 'k', payload: '' });
  expect((await api.get('overview')).queue_totals.messages_ready).toBe(before.messages_ready);
});

test('a rate follows its counter, and falls to nothing when that stands still', () => {
  let now = 0;
  let due;
  const clock = { now: () => now, after: (delayMs, run) => (due = { atMs: now + delayMs, run }) };
  const tally = new Tally();
  const rates = new Rates(clock, () => [[tally, tally]]);
  const after = (ms, each) => {
    for (const end = now + ms; now < end; ) {
      now += 100;
      tally.published += each;
      if (now >= due.atMs) due.run();
    }
    return rates.stats(tally, tally).publish_details.rate;
  };
  expect([after(3000, 5), after(6100, 20), after(5000, 0)]).toEqual([50, 200, 0]);
});

test('each node reports its own resources', async () => {
  const positive = expect.toSatisfy((value) => value > 0);
  const figures = { uptime: positive, mem_used: positive, mem_limit: positive, disk_free: positive };
  expect(await api.get('nodes')).toMatchObject(
    brokers.map(({ name }) => ({ name, ...figures, disk_free_alarm: false })),
  );
});

test('a look shows the order of delivery, and changes neither it nor a flag', async () => {
  const channel = await channelTo(b.amqpUrl);
  await channel.assertQueue('looked', { maxPriority: 5 });
  for (const [body, priority] of [
    ['low', 0],
    ['held', 5],
    ['high', 4],
    ['middle', 2],
  ])
    channel.sendToQueue('looked', Buffer.from(body), { priority, BCC: 'secret' });
  await channel.waitForConfirms();
  await channel.get('looked');

  const seen = await look('looked');
  expect(payloads(seen)).toEqual(['high', 'middle', 'low']);
  expect(seen[0]).toMatchObject({ message_count: 2, routing_key: 'looked', properties: { priority: 4 } });
  expect(JSON.stringify(seen)).not.toContain('secret');
  expect(await look('looked', { count: 1, truncate: 2, encoding: 'base64' })).toMatchObject([
    { payload: 'aGk=', payload_bytes: 4 },
  ]);
  for (const body of payloads(seen)) {
    const { content, fields } = await channel.get('looked');
    expect([String(content), fields.redelivered]).toEqual([body, false]);
  }
});

test('a look reads a backlog from disk, and stops at its bound', async () => {
  const channel = await channelTo(b.amqpUrl);
  await channel.assertQueue('large', { arguments: { 'x-copies': 1 } });
  await fill(
    channel,
    'large',
    numbered(24).map((number) => number.padEnd(1024 * 1024)),
  );
  expect(payloads(await look('large', { truncate: 2 })).map(Number)).toEqual(numbered(24).map(Number));
  expect(await look('large')).toHaveLength(8);
  await api.delete('queues/%2F/large/contents');
  expect(await look('large')).toEqual([]);
});

test('what is published over HTTP reaches a consumer whole, and get can take or reject it', async () => {
  for (const status of [201, 204])
    expect(await api.call('PUT', 'queues/%2F/dead', { durable: true })).toMatchObject({ status });
  await api.put('queues/%2F/posted', {
    durable: true,
    arguments: { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' },
  });
  const properties = { delivery_mode: 2, message_id: 'm', timestamp: 5, headers: { n: [1, 'two'] } };
  const publish = (json) => api.post('exchanges/%2F/amq.default/publish', { routing_key: 'posted', ...json });
  for (const json of [{ payload: '/w==', payload_encoding: 'base64' }, { payload: 'é' }, { payload: 'bad' }])
    expect(await publish({ properties, ...json })).toEqual({ routed: true });
  expect(await publish({ routing_key: 'absent', payload: '' })).toEqual({ routed: false });

  expect(await (await channelTo(b.amqpUrl)).get('posted', { noAck: true })).toMatchObject({
    content: Buffer.of(255),
    properties: { deliveryMode: 2, messageId: 'm', timestamp: 5, headers: { n: [1, 'two'] } },
  });
  expect(await look('posted', { count: 1, ackmode: 'ack_requeue_false' })).toMatchObject([
    { payload: 'é', properties },
  ]);
  expect(payloads(await look('posted', { ackmode: 'reject_requeue_false' }))).toEqual(['bad']);
  await expect.poll(async () => payloads(await look('dead'))).toEqual(['bad']);
  await expect.poll(() => api.get('queues/%2F/posted')).toMatchObject({ messages: 0 });
});

test('only four large bodies are read at a time', async () => {
  const path = 'exchanges/%2F/amq.direct/publish';
  const payload = 'x'.repeat(1_100_000);
  const unfinished = numbered(5).map(() =>
    request(`${a.httpUrl}/api/${path}`, { method: 'POST', auth: 'guest:guest' }),
  );
  const refused = new Promise((resolve) => {
    for (const each of unfinished)
      each
        .on('error', () => {})
        .on('response', resolve)
        .write(payload);
  });
  expect(await refused).toMatchObject({ statusCode: 503 });
  for (const each of unfinished) each.destroy();
  await expect.poll(() => api.post(path, { payload })).toEqual({ routed: false });
});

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

test('a long queue that is moved to a broker without a copy stays there, with its messages in order', async () => {
  const channel = await channelTo(b.amqpUrl);
  await channel.assertQueue('moved');
  await fill(channel, 'moved', numbered(600));
  const { members } = await api.get('queues/%2F/moved');
  const { name: node } = brokers.find(({ name }) => !members.includes(name));
  expect(await api.put('queues/%2F/moved/home', { node })).toEqual({ from: 'b', node });
  await fill(channel, 'moved', ['600']);
  await expect.poll(async () => payloads(await look('moved'))).toEqual(numbered(601));
  expect(await api.get('queues/%2F/moved')).toMatchObject({ node, messages: 601 });

  await api.put('exchanges/%2F/moved', { type: 'topic' });
  await api.put('exchanges/%2F/moved/home', { node: 'c' });
  expect(await api.get('exchanges/%2F/moved')).toMatchObject({ node: 'c', type: 'topic' });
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

test('health names what is wrong as brokers go, and stays 200', async () => {
  const health = () => apiOf(a, ':').get('health');
  const kinds = async () => (await health()).reasons?.map(({ kind }) => kind);
  await api.put('queues/%2F/kept', { durable: true });
  await expect.poll(health).toEqual({ status: 'ok' });
  await brokers[2].stop();
  await expect.poll(kinds).toContain('brokers_down');
  await b.stop();
  await expect.poll(kinds).toEqual(expect.arrayContaining(['island', 'too_few_copies']));
  await expect.poll(() => api.get('queues/%2F/kept')).toMatchObject({ online: ['a'], copies: 2 });
  expect(await api.get('nodes/b')).not.toHaveProperty('uptime');
});

test('a broker that is low on disk is degraded, fails the alarm check and refuses publishes', async () => {
  const short = apiOf((await startTestBrokers(1, { 'min-free-disk': '100%' }))[0]);
  expect(await short.get('health')).toMatchObject({ status: 'degraded', reasons: [{ kind: 'low_disk' }] });
  expect(await short.call('GET', 'health/checks/alarms')).toEqual({
    status: 503,
    body: { status: 'failed', reason: 'a is low on disk' },
  });
  expect((await short.call('POST', 'exchanges/%2F/amq.direct/publish', { payload: '' })).status).toBe(503);
});
