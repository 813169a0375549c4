/** Bridges between federations: on poor links, to targets that refuse, and in rings and diamonds. */
import { beforeAll, describe, expect, test } from 'vitest';
import { channelTo } from '../../../support/clients.ts';
import { apiOf, fill, numbered } from '../../../support/api.ts';
import { startTestBrokers, type TestBroker } from '../../../support/brokers.ts';
import { testFaults } from '../support/faults.ts';
import { bridgeAt, fresh, gateTo, reader, subscriber } from '../support/tools.ts';

let sites: TestBroker[];

beforeAll(async () => {
  sites = (await Promise.all([1, 1, 1, 1].map((count) => startTestBrokers(count)))).flat();
});

testFaults(() => ({ edge: sites[0], far: sites[1] }));

describe.each([
  ['pushed', '0-9-1'],
  ['pushed', '1.0'],
  ['pulled', '0-9-1'],
])('with messages %s over AMQP %s', (how, protocol) => {
  test.each([
    ['a ring', '01 12 20'],
    ['a ring that the publisher is outside of', '01 12 23 31'],
    ['a ring that runs both ways', '01 12 20 10 21 02'],
    ['a diamond', '01 02 13 23'],
  ])('%s gives every site each message once', async (_shape, edges) => {
    const key = fresh('key');
    const pairs = edges.split(' ').map((edge) => Array.from(edge, (index) => sites[index]));
    const node = { exchange: 'amq.topic', routing_key: key };
    const bridges = [];
    for (const [from, to] of pairs) {
      // Each through a proxy of its own, so that no two know a site by the same address.
      const remote = { url: (await gateTo(how === 'pushed' ? to : from)).url, protocol, ...node };
      const ends = how === 'pushed' ? { source: node, target: remote } : { source: remote, target: node };
      bridges.push(await bridgeAt(how === 'pushed' ? from : to, ends));
    }
    const readers = await Promise.all([...new Set(pairs.flat())].map((site) => subscriber(site, key)));
    for (const { running } of bridges) await running();
    // Equal messages are still different ones.
    const sent = ['same', 'same', 'same', ...numbered(5)].sort();
    for (const body of sent) readers[0].channel.publish('amq.topic', key, Buffer.from(body));
    for (const { row } of bridges)
      await expect.poll(() => row().then(({ forwarded, looped }) => forwarded + looped)).toBe(sent.length);
    for (const { channel, queue, bodies, got } of readers) {
      await fill(channel, queue, ['the end']);
      await expect.poll(() => bodies().sort()).toEqual([...sent, 'the end']);
      expect(got[0].properties.headers ?? {}).not.toHaveProperty('x-oigy-arrival');
    }
  });
});

test('a full queue behind the target exchange costs its other queues one repeat at a time', async () => {
  const [edge, far] = sites;
  const [key, full, channel] = [fresh('key'), fresh('full'), await channelTo(far.amqpUrl)];
  await channel.assertQueue(full, { arguments: { 'x-max-length': 0, 'x-overflow': 'reject-publish' } });
  await channel.bindQueue(full, 'amq.topic', key);
  const { bodies } = await subscriber(far, key);
  const target = { url: far.amqpUrl, exchange: 'amq.topic', routing_key: key };
  const { row } = await bridgeAt(edge, { source: { queue: key }, target });
  await fill(await channelTo(edge.amqpUrl), key, numbered(100));
  await expect.poll(() => bodies().length).toBeGreaterThan(101);
  expect(bodies().length).toBeLessThan(150);
  await channel.deleteQueue(full);
  await expect.poll(row).toMatchObject({ state: 'running', forwarded: 100 });
});

test("a source isn't dialled again while the target refuses what was already read", async () => {
  const [edge, far] = sites;
  const [queue, gate, there] = [fresh('held'), await gateTo(far), await channelTo(far.amqpUrl)];
  const limit = { 'x-max-length': 1, 'x-overflow': 'reject-publish' };
  await (await channelTo(edge.amqpUrl)).assertQueue(queue, { arguments: limit });
  await there.assertQueue(queue);
  await fill(there, queue, numbered(2));
  const { row } = await bridgeAt(edge, { source: { url: gate.url, queue }, target: { queue } });
  await expect.poll(row).toMatchObject({ forwarded: 1, reason: 'the target refuses messages for now' });
  gate.shut();
  gate.open();
  await expect
    .poll(row)
    .toMatchObject({ reason: expect.stringContaining('the source is not dialled again') });
  await expect.poll(() => there.checkQueue(queue)).toMatchObject({ consumerCount: 0, messageCount: 1 });
  const { bodies } = await reader(edge, queue, limit);
  await expect.poll(bodies).toEqual(['0', '1', '1']);
});

test('of several URLs, the first that answers is used, and none shows its password', async () => {
  const [edge, far] = sites;
  const [queue, first, second] = [fresh('listed'), await gateTo(far), await gateTo(far)];
  const [{ bodies }, channel] = [await reader(far, queue), await channelTo(edge.amqpUrl)];
  first.shut();
  const { row } = await bridgeAt(edge, {
    source: { queue },
    target: { url: [first.url, second.url], queue },
  });
  await fill(channel, queue, ['by the second']);
  await expect.poll(row).toMatchObject({ forwarded: 1 });
  second.shut();
  first.open();
  await fill(channel, queue, ['by the first']);
  await expect.poll(bodies).toEqual(['by the second', 'by the first']);
  expect(JSON.stringify(await apiOf(edge).get('bridges'))).not.toContain('guest:guest');
});

test('a message that is larger than all of the target queue is set aside', async () => {
  const [edge, far] = sites;
  const [queue, there] = [fresh('small'), await channelTo(far.amqpUrl)];
  const { bodies } = await reader(edge, queue, { 'x-max-length-bytes': 10, 'x-overflow': 'reject-publish' });
  await there.assertQueue(queue);
  await fill(there, queue, ['eleven long', 'ten will d']);
  const { refusedQueue } = await bridgeAt(edge, { source: { url: far.amqpUrl, queue }, target: { queue } });
  await expect.poll(bodies).toEqual(['ten will d']);
  await expect.poll((await reader(edge, refusedQueue)).bodies).toEqual(['eleven long']);
});

test('a source exchange that is deleted and declared again is bound again', async () => {
  const [edge, far] = sites;
  const [exchange, channel] = [fresh('again'), await channelTo(edge.amqpUrl)];
  const { bodies } = await reader(far, exchange);
  await channel.assertExchange(exchange, 'fanout');
  await (
    await bridgeAt(edge, { source: { exchange }, target: { url: far.amqpUrl, queue: exchange } })
  ).running();
  await channel.deleteExchange(exchange);
  await channel.assertExchange(exchange, 'fanout');
  await expect
    .poll(() => apiOf(edge).get('bindings'))
    .toContainEqual(expect.objectContaining({ source: exchange }));
  channel.publish(exchange, '', Buffer.from('back'));
  await expect.poll(bodies).toEqual(['back']);
});
