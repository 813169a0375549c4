/** Bridges between two federations, with a proxy between them that the tests can close. */
import { beforeAll, describe, expect, test } from 'vitest';
import { channelTo } from '../../support/clients.ts';
import { apiOf, fill, numbered } from '../../support/api.ts';
import { startTestBrokers, type TestBroker } from '../../support/brokers.ts';
import { oigy } from '../../support/program.ts';
import { bridgeAt, fresh, gateTo, reader } from './support/tools.ts';

let edge: TestBroker;
let centre: TestBroker;

beforeAll(async () => {
  [[edge], [centre]] = await Promise.all([startTestBrokers(1), startTestBrokers(1)]);
});

const bridge = (body: object, at = edge) => bridgeAt(at, body);
const gate = () => gateTo(centre);

describe.each(['0-9-1', '1.0'])('over AMQP %s', (protocol) => {
  describe.each(['out', 'in'])('%s', (direction) => {
    const ends = () => (direction === 'out' ? [edge, centre] : [centre, edge]);
    const between = (url: string, source: string, target: string) => ({
      source: { queue: source, ...(direction === 'in' && { url, protocol }) },
      target: { queue: target, ...(direction === 'out' && { url, protocol }) },
    });

    test('messages keep their order, properties and headers, and wait out an outage', async () => {
      const [from, to] = ends();
      const [source, target, proxy] = [fresh('source'), fresh('target'), await gate()];
      const channel = await channelTo(from.amqpUrl);
      await channel.assertQueue(source);
      const { got, bodies } = await reader(to, target);
      const { row } = await bridge(between(proxy.url, source, target));
      const properties = {
        contentType: 'text/plain',
        messageId: 'm',
        correlationId: 'c',
        priority: 3,
        timestamp: 1_700_000_000,
      };
      const headers = { text: 'späť', whole: -5, part: 0.5, flag: true, 'x-list': [1, 'two'] };
      channel.sendToQueue(source, Buffer.from('first'), {
        ...properties,
        headers,
        persistent: true,
        userId: 'guest',
      });
      await fill(channel, source, numbered(500));
      await expect.poll(bodies).toEqual(['first', ...numbered(500)]);
      expect(got[0].properties).toMatchObject({ ...properties, headers, deliveryMode: 2, userId: undefined });

      await fill(channel, source, numbered(500, 500));
      proxy.shut();
      await fill(channel, source, numbered(100, 1000));
      await expect.poll(row).toMatchObject({ state: 'waiting', reason: expect.any(String) });
      proxy.open();
      await expect.poll(() => new Set(bodies()).size).toBe(1101);
      await expect.poll(() => apiOf(from).get(`queues/%2F/${source}`)).toMatchObject({ messages: 0 });
    });

    test('a full target holds messages at the source until it has room', async () => {
      const [from, to] = ends();
      const [source, target] = [fresh('source'), fresh('target')];
      const limit = { 'x-max-length': 3, 'x-overflow': 'reject-publish' };
      await (await channelTo(to.amqpUrl)).assertQueue(target, { arguments: limit });
      const channel = await channelTo(from.amqpUrl);
      await channel.assertQueue(source);
      await fill(channel, source, numbered(6));
      const { row } = await bridge(between(centre.amqpUrl, source, target));
      await expect.poll(row).toMatchObject({ forwarded: 3, refused: 0 });
      await expect.poll(() => apiOf(from).get(`queues/%2F/${source}`)).toMatchObject({ messages: 3 });
      const { bodies } = await reader(to, target, limit);
      await expect.poll(() => bodies().sort()).toEqual(numbered(6));
    });
  });
});

test('a bridge moves with its queue when its broker is lost', async () => {
  const [a, b] = await startTestBrokers(2);
  const target = fresh('target');
  const proxy = await gate();
  proxy.shut();
  const { name } = await bridge(
    { source: { exchange: 'amq.fanout' }, target: { url: proxy.url, queue: target } },
    a,
  );
  const channel = await channelTo(b.amqpUrl);
  for (const body of numbered(50)) channel.publish('amq.fanout', '', Buffer.from(body), { persistent: true });
  await channel.waitForConfirms();
  await a.stop();
  const { bodies } = await reader(centre, target);
  proxy.open();
  await expect.poll(bodies).toEqual(numbered(50));
  expect(await apiOf(b).get(`bridges/%2F/${name}`)).toMatchObject({ node: 'b' });
});

test('the command line adds, lists and deletes one, says why it waits, and shows no password', async () => {
  const run = (...words) => oigy(['bridges', ...words, '--http', edge.httpUrl.replace('http://', '')]).ended;
  const url = centre.amqpUrl.replace('guest:guest', 'nobody:hunter2');
  expect(
    await run(
      'add',
      'up',
      '--from-exchange',
      'amq.direct',
      '--from-key',
      'k',
      '--to',
      url,
      '--to-queue',
      'q',
    ),
  ).toMatchObject({ status: 0 });
  await expect.poll(() => apiOf(edge).get('bridges/%2F/up')).toMatchObject({ state: 'waiting' });
  const { stdout } = await run('list');
  expect(stdout).toMatch(
    /up +a +exchange amq.direct +queue q on amqp:\/\/nobody@127.*waiting: .*ACCESS.REFUSED/,
  );
  expect(stdout).not.toContain('hunter2');
  expect(await run('delete', 'up')).toMatchObject({ status: 0 });
  expect((await apiOf(edge).call('GET', 'queues/%2F/oigy.bridge.up')).status).toBe(404);
});
