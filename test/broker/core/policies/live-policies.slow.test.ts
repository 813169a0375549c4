/** Policies that are set through the HTTP API of running brokers. */
import { beforeAll, expect, test } from 'vitest';
import { startTestBrokers, type TestBroker } from '../../../support/brokers.ts';
import { apiOf } from '../../../support/api.ts';
import { channelTo, freshName, nextIn } from '../../../support/clients.ts';

let brokers: TestBroker[];
let api;
const read = async (path) => apiOf(brokers[2]).get(path);

beforeAll(async () => {
  brokers = await startTestBrokers(3);
  api = apiOf(brokers[0]);
});

const QUORUM = { 'x-queue-type': 'quorum' };

test('a policy that is set on one broker takes hold of a live queue on another, and lets go', async () => {
  const [publisher, home, consumer] = await Promise.all(brokers.map(({ amqpUrl }) => channelTo(amqpUrl)));
  const [name, target] = [freshName(), freshName()];
  for (const queue of [name, target]) await home.assertQueue(queue);
  for (const messageId of ['1', '2']) await publisher.send('', name, { messageId, persistent: true });
  const definition = {
    'max-length': 1,
    'dead-letter-exchange': '',
    'dead-letter-routing-key': target,
    copies: 3,
  };
  const policy = { pattern: `^${name}$`, definition };
  const path = `policies/%2F/${name}`;
  expect([
    (await api.call('PUT', path, policy)).status,
    (await api.call('PUT', path, policy)).status,
  ]).toEqual([201, 204]);
  const row = { vhost: '/', name, ...policy, 'apply-to': 'all', priority: 0 };
  expect([await read(path), await read('policies'), await read('policies/%2F')]).toEqual([row, [row], [row]]);
  expect((await nextIn(consumer, target)).properties.messageId).toBe('1');
  const shown = { policy: name, effective_policy_definition: definition, members: { length: 3 } };
  await expect.poll(() => read(`queues/%2F/${name}`)).toMatchObject(shown);

  expect([(await api.call('DELETE', path)).status, (await api.call('DELETE', path)).status]).toEqual([
    204, 404,
  ]);
  await publisher.send('', name);
  expect(await consumer.count(name)).toBe(2);
});

test('a policy gives exchanges an alternate, unless they have their own', async () => {
  const channel = await channelTo(brokers[1].amqpUrl);
  for (const name of ['spare', 'own']) {
    await channel.assertExchange(name, 'fanout');
    await channel.assertQueue(name);
    await channel.bindQueue(name, name, '');
  }
  await channel.assertExchange('in.before', 'direct');
  const policy = { pattern: '^(in\\.|amq\\.topic|$)', definition: { 'alternate-exchange': 'spare' } };
  await api.call('PUT', 'policies/%2F/spare', policy);
  await channel.assertExchange('in.after', 'direct');
  await channel.assertExchange('in.own', 'direct', { alternateExchange: 'own' });
  for (const exchange of ['in.before', 'in.after', 'in.own', 'amq.topic', ''])
    await channel.send(exchange, 'k');
  expect((await read('exchanges/%2F/in.after')).policy).toBe('spare');
  await api.call('DELETE', 'policies/%2F/spare');
  await channel.send('in.before', 'k');
  expect([await channel.count('spare'), await channel.count('own')]).toEqual([3, 1]);
});

test("a vhost's policies go with it", async () => {
  const policy = { pattern: '', definition: { expires: 1 } };
  expect((await api.call('PUT', 'policies/v/p', policy)).status).toBe(404);
  await api.call('PUT', 'vhosts/v');
  expect((await api.call('PUT', 'policies/v/p', policy)).status).toBe(201);
  await api.call('DELETE', 'vhosts/v');
  expect(await read('policies')).toEqual([]);
});

test.each([
  [{ definition: { 'ha-mode': 'all', expires: 1 } }, 'not recognised as policy settings: ha-mode.'],
  [{ definition: {} }, "can't be empty"],
  [{ definition: undefined }, 'give pattern'],
  [{ definition: { 'message-ttl': -1 } }, "'-1' is not a valid message-ttl"],
  [{ definition: { 'max-length': '5' } }, 'not a valid max-length'],
  [{ definition: { overflow: 'burst' } }, 'not a valid overflow'],
  [{ definition: { copies: 8 } }, 'from 1 to 7'],
  [{ definition: { copies: 1, 'min-copies': 2 } }, 'more than copies'],
  [{ definition: { 'dead-letter-exchange': 5 } }, "an exchange's name"],
  [{ definition: { 'alternate-exchange': 'oigy.events' } }, 'only the broker'],
  [{ pattern: '(' }, 'invalid pattern'],
  [{ priority: 'high' }, 'must be a number'],
  [{ 'apply-to': 'stream' }, "apply-to 'stream'"],
])('%j is refused', async (change, reason) => {
  const response = await api.call('PUT', 'policies/%2F/bad', {
    pattern: 'x',
    definition: { expires: 1 },
    ...change,
  });
  expect([response.status, response.body.reason]).toEqual([400, expect.stringContaining(reason)]);
});

test('an at-least-once dead letter that found no place follows a corrected policy', async () => {
  const channel = await channelTo(brokers[0].amqpUrl);
  const [source, target] = [freshName(), freshName()];
  const insisting = { 'dead-letter-strategy': 'at-least-once', overflow: 'reject-publish' };
  const sendTo = (exchange) =>
    api.call('PUT', `policies/%2F/${source}`, {
      pattern: `^${source}$`,
      definition: { ...insisting, 'dead-letter-exchange': exchange, 'dead-letter-routing-key': target },
    });
  await sendTo('misspelt');
  await channel.assertQueue(target);
  await channel.assertQueue(source, { arguments: QUORUM });
  await channel.send('', source);
  channel.reject(await nextIn(channel, source), false);
  expect(await channel.count(source)).toBe(0);
  await sendTo('');
  const { properties } = await nextIn(channel, target);
  expect(properties.headers['x-death']).toMatchObject([{ queue: source, reason: 'rejected', count: 1 }]);
});
