/** Bridges between two federations: loops, refused messages, invalid definitions, and import and export. */
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { channelTo } from '../../support/clients.ts';
import { apiOf, fill } from '../../support/api.ts';
import { startTestBrokers, type TestBroker } from '../../support/brokers.ts';
import { bridgeAt, fresh, reader, subscriber } from './support/tools.ts';

let edge: TestBroker;
let centre: TestBroker;

beforeAll(async () => {
  [[edge], [centre]] = await Promise.all([startTestBrokers(1), startTestBrokers(1)]);
});

const bridge = (body: object, at = edge) => bridgeAt(at, body);

test('two bridges join an exchange both ways, and nothing comes round again', async () => {
  const exchange = 'amq.topic';
  const [key, url] = [fresh('key'), centre.amqpUrl];
  const out = await bridge({ source: { exchange, routing_key: `${key}.#` }, target: { url, exchange } });
  const back = await bridge({ source: { url, exchange, routing_key: [`${key}.*`] }, target: { exchange } });
  await Promise.all([out.running(), back.running()]);
  const readers = await Promise.all([edge, centre].map((broker) => subscriber(broker, `${key}.#`)));
  for (const [index, { channel }] of readers.entries())
    channel.publish(exchange, `${key}.${index}`, Buffer.from(`from ${index}`));
  for (const { row } of [out, back]) await expect.poll(row).toMatchObject({ forwarded: 1, looped: 1 });
  for (const { got } of readers) {
    const seen = () => got.map(({ content, fields }) => `${content} ${fields.routingKey}`).sort();
    await expect.poll(seen).toEqual([`from 0 ${key}.0`, `from 1 ${key}.1`]);
  }
});

test('a message that would go back to its queue, or that is too large for the target, is set aside', async () => {
  const [here, there, url] = [fresh('here'), fresh('there'), centre.amqpUrl];
  const out = await bridge({ source: { queue: here }, target: { url, queue: there } });
  const back = await bridge({ source: { url, queue: there }, target: { queue: here } });
  const channel = await channelTo(edge.amqpUrl);
  await fill(channel, here, ['round']);
  const aside = await reader(edge, `oigy.bridge.${back.name}.refused`);
  await expect.poll(aside.bodies).toEqual(['round']);
  expect(aside.got[0].properties.headers).toMatchObject({
    'x-oigy-refused': 'it has been at the target before',
  });

  // With the header that the bridge adds, these no longer fit in a frame.
  const headers = Object.fromEntries(['a', 'b'].map((name) => [name, 'x'.repeat(43_670)]));
  await apiOf(edge).post('exchanges/%2F/amq.default/publish', {
    routing_key: here,
    payload: 'huge',
    properties: { headers: { ...headers, c: headers.a } },
  });
  await fill(channel, here, ['after']);
  await expect.poll(out.row).toMatchObject({ forwarded: 2, refused: 1 });
});

test.each([
  [{ source: { queue: 'q' }, target: { queue: 'r' } }, 'exactly one of source and target must have the url'],
  [
    { source: { queue: 'q' }, target: { url: 'http://x:secret@h', queue: 'r' } },
    'target.url must be like amqp://',
  ],
  [{ source: { queu: 'q' }, target: {} }, 'source has no field queu: did you mean queue?'],
  [
    { source: { queue: 'q' }, target: { url: 'amqp://localhost:1' } },
    'target must name one queue, exchange or address',
  ],
  [
    { source: { queue: 'q' }, target: { url: 'amqp://localhost:1', protocol: '1.0', exchange: 'x' } },
    'needs a routing_key',
  ],
  [
    { source: { queue: 'q' }, target: { url: 'amqp://localhost:1', queue: 'r' }, prefetch: 0 },
    'prefetch must be',
  ],
])('%j is refused', async (body, reason) => {
  const answer = await apiOf(edge).call('PUT', 'bridges/%2F/bad', body);
  expect(answer).toMatchObject({ status: 400, body: { reason: expect.stringContaining(reason) } });
  expect(answer.body.reason).not.toContain('secret');
});

test("RabbitMQ's shovels import as bridges, and an export brings them back", async () => {
  const [source, target] = [fresh('source'), fresh('target')];
  const value = {
    'src-uri': 'amqp://',
    'src-queue': source,
    'dest-uri': [centre.amqpUrl],
    'dest-queue': target,
    'ack-mode': 'on-confirm',
  };
  const parameters = [
    { component: 'shovel', vhost: '/', name: 'moved', value },
    {
      component: 'shovel',
      vhost: '/',
      name: 'brief',
      value: { ...value, 'src-delete-after': 'queue-length' },
    },
  ];
  const api = apiOf(edge);
  expect(await api.post('definitions', { parameters })).toMatchObject({
    left_out: [{ name: 'brief', reason: 'a bridge has no src-delete-after' }],
  });
  const exported = await api.get('definitions');
  await api.delete('bridges/%2F/moved');
  await api.post('definitions', { parameters: exported.parameters });
  onTestFinished(() => api.delete('bridges/%2F/moved'));
  await fill(await channelTo(edge.amqpUrl), source, ['hello']);
  await expect.poll((await reader(centre, target)).bodies).toEqual(['hello']);
});
