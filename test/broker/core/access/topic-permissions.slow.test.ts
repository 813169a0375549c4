/** Topic permissions and limits: the ways that RabbitMQ doesn't have, and changes under open connections. */
import { beforeAll, expect, test, vi } from 'vitest';
import { apiOf } from '../../../support/api.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { connectRhea, openReceiver, refusalOf } from '../../protocols/amqp10/clients.ts';
import { channelTo, freshName, outcome } from '../../../support/clients.ts';

const OWN = '^{username}\\.';
let api;
let broker;

beforeAll(async () => {
  const [first, second] = await startTestBrokers(2);
  [api, broker] = [apiOf(first), second];
});

async function newUser(name = freshName()) {
  await api.put(`users/${name}`, { password: 'p' });
  await api.put(`permissions/%2F/${name}`, { configure: '.*', write: '.*', read: '.*' });
  const limit = (exchange, pattern = OWN) =>
    api.put(`topic-permissions/%2F/${name}`, { exchange, write: pattern, read: pattern });
  return { name, limit, url: `amqp://${name}:p@127.0.0.1:${broker.amqpPort}` };
}

test("a replay gives a device its own retained messages, and no other's", async () => {
  const { name, limit, url } = await newUser();
  const admin = await channelTo(broker.amqpUrl);
  await admin.assertExchange('commands', 'topic', { arguments: { 'x-retain': 1 } });
  for (const key of [`${name}.open`, 'other.open']) await admin.send('commands', key);
  await admin.assertQueue(name);
  await limit('commands');
  const replay = (key) =>
    outcome(url, (channel) => channel.bindQueue(name, 'commands', key, { 'x-replay': true }));
  expect([await replay('#'), await replay(`${name}.#`)]).toEqual([
    expect.stringMatching(/^403 .*topic '#'/),
    'accepted',
  ]);
  expect(await api.post(`queues/%2F/${name}/get`, { count: 9 })).toMatchObject([{ payload: `${name}.open` }]);
});

test('an AMQP 1.0 receiver on an exchange needs the key of its subscription', async () => {
  const { name, limit } = await newUser();
  await limit('amq.topic');
  const connection = await connectRhea(broker, { username: name, password: 'p' });
  expect(await refusalOf(connection.open_receiver('/exchanges/amq.topic/%23'))).toMatchObject({
    condition: 'amqp:unauthorized-access',
  });
  const receiver = await openReceiver(connection, `/exchanges/amq.topic/${name}.%23`);
  await (await channelTo(broker.amqpUrl)).send('amq.topic', `${name}.open`);
  expect((await receiver.take()).message.message_annotations).toMatchObject({
    'x-routing-key': `${name}.open`,
  });
});

test('a change holds at once for an open channel, also on an exchange that is declared later', async () => {
  const { name, limit, url } = await newUser();
  const exchange = freshName();
  await limit(exchange);
  const send = async (channel) => {
    await channel.assertExchange(exchange, 'topic');
    await channel.send(exchange, `${name}.level`);
    await limit(exchange, '^nothing$');
    await channel.send(exchange, `${name}.level`);
  };
  expect(await outcome(url, send)).toMatch(/^403 .*write access to topic/);
  await api.delete(`topic-permissions/%2F/${name}/${exchange}`);
  expect(await outcome(url, (channel) => channel.send(exchange, 'any'))).toBe('accepted');
});

test('topic permissions and limits go with their user', async () => {
  const { name, limit } = await newUser();
  await limit('amq.topic');
  await api.put(`user-limits/${name}/max-connections`, { value: 0 });
  expect(await api.get(`topic-permissions/%2F/${name}`)).toEqual([
    { vhost: '/', user: name, exchange: 'amq.topic', write: OWN, read: OWN },
  ]);
  expect(await api.get('user-limits')).toEqual([{ user: name, value: { 'max-connections': 0 } }]);
  await api.delete(`users/${name}`);
  const { url } = await newUser(name);
  expect(await outcome(url, (channel) => channel.send('amq.topic', 'any'))).toBe('accepted');
});

test.each([
  ['topic-permissions/%2F/USER', { exchange: 'amq.topic', write: '(', read: '' }, 'invalid pattern'],
  ['topic-permissions/%2F/USER', { exchange: 'amq.topic', write: '' }, 'write and read'],
  ['user-limits/USER/max-queues', { value: 1 }, 'no limit max-queues'],
  ['user-limits/USER/max-channels', { value: 1.5 }, 'whole number'],
  ['vhosts/USER', { default_queue_type: 'quorom' }, 'classic or quorum'],
  [
    'operator-policies/%2F/USER',
    { pattern: '', definition: { 'dead-letter-exchange': 'x' } },
    'not recognised',
  ],
])('PUT %s refuses %j', async (path, body, reason) => {
  const { name } = await newUser();
  expect(await api.call('PUT', path.replace('USER', name), body)).toMatchObject({
    status: 400,
    body: { reason: expect.stringContaining(reason) },
  });
});

test('a connection of either protocol counts against the limit until its socket is gone, and a request never', async () => {
  const { name, url } = await newUser();
  await api.put(`user-limits/${name}/max-connections`, { value: 1 });
  await api.put(`user-limits/${name}/max-channels`, { value: 1 });
  const again = () => vi.waitFor(() => channelTo(url), { timeout: 30_000 });
  const first = await connectRhea(broker, { username: name, password: 'p' });
  await expect(channelTo(url)).rejects.toThrow(/ConnectionOpenOk/);
  expect(await apiOf(broker, `${name}:p`).post('exchanges/%2F/amq.topic/publish', { payload: '' })).toEqual({
    routed: false,
  });
  first.socket.destroy();
  (await again()).connection.stream.destroy(new Error('the cable was pulled'));
  expect(await (await again()).checkExchange('amq.topic')).toEqual({});
});
