/** Messages that a topic may match, though the broker can't tell. None of them may vanish with a positive confirm. */
import { once } from 'node:events';
import amqplib from 'amqplib';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { startBroker } from '../../../app/library/index.ts';
import { connectRhea, openSender } from '../../broker/protocols/amqp10/clients.ts';
import { apiOf } from '../../support/api.ts';
import { channelTo, nextIn } from '../../support/clients.ts';
import { bodiesIn, confirmOf, declared, subscribe } from './clients.ts';

const ALERTS = { 'x-xpath': '/alert' };
const LEVELS = { 'x-jsonpath': '$.level' };
/** amqplib has no call for it. */
const TX_SELECT = (90 << 16) + 10;
const LARGE = 'x'.repeat(4 * 1024 * 1024);
const DEEP = `<alert>${'<a>'.repeat(300)}${'</a>'.repeat(300)}</alert>`;

let broker;
const warnings = [];
beforeAll(async () => {
  const log = (level, message, fields) => level === 'warn' && warnings.push({ message, ...fields });
  const started = await startBroker({ log });
  broker = { amqpUrl: started.url, amqpPort: Number(new URL(started.url).port), httpUrl: started.httpUrl };
  return () => started.close();
});

test.each([
  ['over 4194304 bytes', `<alert>${LARGE}</alert>`],
  ['over 4194304 bytes', `\ufeff {"level": "${LARGE}"}`],
  ['nested over 256 deep', DEEP],
  ['nested over 256 deep', `{"level": ${'['.repeat(300)}${']'.repeat(300)}}`],
  ['over 250000 nodes', `{"level": [${'1,'.repeat(250_000)}1]}`],
  ["&town; isn't expanded", '<!DOCTYPE alert [<!ENTITY town "Bergen">]><alert>&town;</alert>'],
  ['IBM037 is unknown', '<?xml version="1.0" encoding="IBM037"?><alert/>'],
])('body %# is refused, and the log says: %s', async (cause, body) => {
  const channel = await channelTo(broker.amqpUrl);
  const exchange = await declared(channel, 'x-content');
  for (const topic of [ALERTS, LEVELS]) await subscribe(channel, exchange, topic);
  expect(await confirmOf(channel, exchange, body)).toBe('nack');
  expect(await confirmOf(channel, exchange, body)).toBe('nack');
  expect(await confirmOf(channel, exchange, '<alert/>')).toBe('ack');
  expect(warnings.filter((each) => each.exchange === exchange)).toEqual([
    expect.objectContaining({ cause: expect.stringContaining(cause) }),
  ]);
});

test('nothing is refused that is plainly in another language, or that its queue gets anyway', async () => {
  const channel = await channelTo(broker.amqpUrl);
  const exchange = await declared(channel, 'x-content');
  await subscribe(channel, exchange, LEVELS);
  const queue = await subscribe(channel, exchange, ALERTS, { 'x-selector': 'TRUE' });
  for (const body of [`GIF89a${LARGE}`, `<alert>${'{'.repeat(300)}</alert>`, DEEP])
    expect(await confirmOf(channel, exchange, body)).toBe('ack');
  expect(await channel.count(queue)).toBe(3);
});

test('an alternate exchange takes it, even if another topic matches, but only if it leads to a queue', async () => {
  const channel = await channelTo(broker.amqpUrl);
  const alternate = await declared(channel, 'fanout');
  const exchange = await declared(channel, 'x-content', { 'alternate-exchange': alternate });
  await subscribe(channel, exchange, ALERTS);
  const all = await subscribe(channel, exchange, { 'x-selector': 'TRUE' });
  expect(await confirmOf(channel, exchange, DEEP)).toBe('nack');
  const rest = await subscribe(channel, alternate, {});
  expect(await confirmOf(channel, exchange, DEEP)).toBe('ack');
  expect([await bodiesIn(channel, all), await bodiesIn(channel, rest)]).toEqual([[DEEP, DEEP], [DEEP]]);
});

test('every kind of publisher is told', async () => {
  const channel = await channelTo(broker.amqpUrl);
  const exchange = await declared(channel, 'x-content');
  await subscribe(channel, exchange, ALERTS);

  const sender = await openSender(await connectRhea(broker), `/exchanges/${exchange}`);
  const rejected = once(sender, 'rejected');
  expect(await sender.post({ body: DEEP })).toBe('rejected');
  expect((await rejected)[0].delivery.remote_state.error.description).toContain('256 deep');

  const body = { routing_key: '', payload: DEEP };
  const response = await apiOf(broker).call('POST', `exchanges/%2F/${exchange}/publish`, body);
  expect([response.status, response.body.reason]).toEqual([400, expect.stringContaining('256 deep')]);

  const connection = await amqplib.connect(broker.amqpUrl);
  onTestFinished(() => connection.close());
  const plain = await connection.createChannel();
  plain.publish(exchange, '', Buffer.from(DEEP), { mandatory: true });
  expect((await once(plain, 'return'))[0].content.toString()).toBe(DEEP);

  await plain.rpc(TX_SELECT, {}, TX_SELECT + 1);
  plain.publish(exchange, '', Buffer.from(DEEP));
  expect((await once(plain, 'error'))[0].message).toMatch(/406 .*256 deep/);
});

test('a bridge sets it aside and goes on', async () => {
  const channel = await channelTo(broker.amqpUrl);
  const exchange = await declared(channel, 'x-content');
  const [queue, source] = [await subscribe(channel, exchange, ALERTS), await subscribe(channel, exchange)];
  for (const body of [DEEP, '<alert/>']) channel.sendToQueue(source, Buffer.from(body));
  const ends = { source: { url: broker.amqpUrl, queue: source }, target: { exchange } };
  expect((await apiOf(broker).call('PUT', 'bridges/%2F/alerts', ends)).status).toBeLessThan(300);
  expect((await nextIn(channel, queue)).content.toString()).toBe('<alert/>');
  await channel.assertQueue('oigy.bridge.alerts.refused');
  const { properties } = await nextIn(channel, 'oigy.bridge.alerts.refused');
  expect(properties.headers['x-oigy-refused']).toContain('256 deep');
});

test('a replay logs that it left out a message that it could not judge', async () => {
  const channel = await channelTo(broker.amqpUrl);
  const exchange = await declared(channel, 'x-content', { 'x-retain': 2 });
  for (const body of [DEEP, '<alert/>']) expect(await confirmOf(channel, exchange, body)).toBe('ack');
  const queue = await subscribe(channel, exchange, { ...ALERTS, 'x-replay': true });
  expect(await bodiesIn(channel, queue)).toEqual(['<alert/>']);
  expect(warnings).toContainEqual(
    expect.objectContaining({ exchange, cause: expect.stringContaining('256 deep') }),
  );
});
