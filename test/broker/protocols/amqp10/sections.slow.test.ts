import { beforeAll, expect, test } from 'vitest';
import { startTestBrokers } from '../../../support/brokers.ts';
import { channelTo, freshName } from '../../../support/clients.ts';
import { hex, RawClient } from './raw-client.ts';
import rhea from 'rhea';

let broker;

beforeAll(async () => {
  [broker] = await startTestBrokers(1, { 'max-memory': '100%' });
});

const SECTIONS = {
  header: '005370 c0020141',
  annotations: '005372 c10902 a303782d61 a10162',
  properties: '005373 c00401 a10169',
  application: '005374 c10702 a1016b a10176',
  first: '005375 a00131',
  second: '005375 a00132',
  footer: '005378 c10100',
};
const bytesOf = (names: string) => hex(names.replace(/\w+/g, (name) => SECTIONS[name]));

test.each([
  'header properties annotations application first second footer',
  'application properties annotations header first second footer',
  'header annotations properties application footer first second',
])('the sections %s are put in order', async (order) => {
  const queue = freshName();
  const client = await RawClient.open(broker.amqpPort);
  await client.sender(0, queue);
  expect(await client.publish(0, bytesOf(order), bytesOf(order))).toEqual(['accepted', 'accepted']);
  await client.receiver(1, queue, 1);
  const { payload } = await client.next('transfer');
  const bare = bytesOf('properties application first second footer');
  expect(payload.subarray(-bare.length)).toEqual(bare);
  expect(rhea.message.decode(payload)).toMatchObject({ durable: true, message_annotations: { 'x-a': 'b' } });
  const { content, properties } = await (await channelTo(broker.amqpUrl)).get(queue);
  expect([String(content), properties]).toMatchObject([
    '12',
    { messageId: 'i', deliveryMode: 2, headers: { k: 'v', 'x-a': 'b' } },
  ]);
});

test("a quorum queue stores every message, and its consumers still see the publisher's durability", async () => {
  const [queue, channel] = [freshName(), await channelTo(broker.amqpUrl)];
  await channel.assertQueue(queue, { arguments: { 'x-queue-type': 'quorum' } });
  const client = await RawClient.open(broker.amqpPort);
  await client.sender(0, queue);
  await client.publish(0, bytesOf('first'), bytesOf('first'));
  expect((await channel.get(queue)).properties.deliveryMode).toBeUndefined();
  await client.receiver(1, queue, 1);
  expect(rhea.message.decode((await client.next('transfer')).payload).durable).toBe(false);
});
