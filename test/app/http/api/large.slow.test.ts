/** The routes' bounds on large bodies and long queues. */
import { request } from 'node:http';
import { expect, test } from 'vitest';
import { apiOf, fill, numbered } from '../../../support/api.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { channelTo } from '../../../support/clients.ts';

const brokers = await startTestBrokers(3);
const [a, b] = brokers;
const api = apiOf(a);

const look = (queue, more = {}) =>
  api.post(`queues/%2F/${queue}/get`, { ackmode: 'ack_requeue_true', count: 1000, ...more });
const payloads = (messages) => messages.map(({ payload }) => payload);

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
