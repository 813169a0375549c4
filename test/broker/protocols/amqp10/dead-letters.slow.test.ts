/** A message that was accepted must survive what the broker adds to it later, where no publisher can be refused. */
import rhea from 'rhea';
import { beforeAll, expect, test } from 'vitest';
import { MAX_OUTER_BYTES } from '../../../../broker/protocols/amqp10/limits.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { channelTo, freshName } from '../../../support/clients.ts';
import { encode, hex, RawClient, stateOf } from './raw-client.ts';

let a, b;
beforeAll(async () => {
  [a, b] = await startTestBrokers(2);
});

/** Has the message expire in each of the queues in turn, and returns it from a last queue on another broker. */
async function afterDeaths(payload, queues) {
  const [near, far] = await Promise.all([a, b].map(({ amqpUrl }) => channelTo(amqpUrl)));
  const last = freshName();
  await far.assertQueue(last);
  for (const [index, queue] of queues.entries()) {
    await near.assertExchange(queue, 'fanout');
    await near.assertQueue(queue, { messageTtl: 0, deadLetterExchange: queue });
    if (index > 0) await near.bindQueue(queue, queues[index - 1], '');
  }
  await near.bindQueue(last, queues.at(-1), '');
  const dead = new Promise((resolve) => void far.consume(last, resolve));
  const client = await RawClient.open(a.amqpPort);
  await client.sender(0, `/queues/${queues[0]}`);
  expect(await client.publish(0, payload)).toEqual(['accepted']);
  return dead;
}

test('an application property named CC is no list of routing keys', async () => {
  const payload = encode('m', { application_properties: { CC: 'bob' } });
  const { properties } = await afterDeaths(payload, ['inbox-cc', freshName()]);
  expect(properties.headers.CC).toBe('bob');
});

test('a header that holds all the values that a message may have', async () => {
  const header = Buffer.concat([hex('005370 d0 00010004 00010000'), Buffer.alloc(65_536, 0x41)]);
  const { content } = await afterDeaths(Buffer.concat([header, hex('005375 a0 01 6d')]), [freshName()]);
  expect(String(content)).toBe('m');
});

test('a history with more routing keys than a message may have values', async () => {
  const keys = Array.from({ length: 1000 }, () => 'k');
  const payload = encode(rhea.message.data_section(Buffer.from('m')), {
    message_annotations: { 'x-cc': keys },
  });
  const { content } = await afterDeaths(payload, Array.from({ length: 99 }, freshName));
  expect(String(content)).toBe('m');
});

test('annotations that could outgrow a link between brokers are rejected', async () => {
  const client = await RawClient.open(a.amqpPort);
  await client.sender(0, freshName());
  const payload = encode('m', { message_annotations: { 'x-note': 'n'.repeat(MAX_OUTER_BYTES) } });
  client.transfer(0, payload.subarray(0, 100_000), { more: true });
  client.send('transfer', { handle: 0 }, payload.subarray(100_000));
  expect(stateOf(await client.next('disposition')).error.description).toContain('header and annotations');
});
