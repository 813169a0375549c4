import rhea from 'rhea';
import { beforeAll, expect, test } from 'vitest';
import { startTestBrokers } from '../../../support/brokers.ts';
import { freshName } from '../../../support/clients.ts';
import { connectRhea, openReceiver, openSender, refusalOf } from './clients.ts';

let broker;
beforeAll(async () => {
  [broker] = await startTestBrokers(1);
});

test.each([
  ['/topic/a.b', 'ignored', '/exchanges/amq.topic/a.b', 'a.b'],
  ['/exchange/amq.direct/a%2Fb%20', undefined, '/exchanges/amq.direct/a%2Fb%2520', 'a/b%20'],
  ['/exchange/amq.direct', 'red', '/exchange/amq.direct/red', 'red'],
  ['amq.topic', 'a.b', 'amq.topic/a.*', 'a.b'],
  ['amq.topic/a/b', undefined, 'amq.topic', 'a/b'],
  ['amq.fanout', undefined, 'amq.fanout', ''],
  ['/exchanges/amq.topic', 'ignored', '/topic/#', ''],
])('what is sent to %s with the subject %s reaches %s', async (target, subject, source, key) => {
  const connection = await connectRhea(broker);
  const receiver = await openReceiver(connection, source);
  const sender = await openSender(connection, target);
  expect(await sender.post({ subject, body: 'hello' })).toBe('accepted');
  expect((await receiver.take()).message.message_annotations['x-routing-key']).toBe(key);
});

test.each(['apache.org:legacy-amqp-topic-binding:string', 0x468c00000000])(
  'the filter %s gives the key on an exchange, and is left out on a queue',
  async (descriptor) => {
    const connection = await connectRhea(broker);
    const filter = { mine: rhea.types.wrap_described('news', descriptor) };
    const receiver = await openReceiver(connection, { source: { address: 'amq.topic', filter } });
    expect(receiver.source.filter.mine.value).toBe('news');
    const sender = await openSender(connection, 'amq.topic');
    for (const subject of ['gossip', 'news']) await sender.post({ subject, body: subject });
    expect((await receiver.take()).message.body).toBe('news');
    const onQueue = await openReceiver(connection, { source: { address: freshName(), filter } });
    expect(onQueue.source.filter).toBeFalsy();
  },
);

test('/queue/Q makes the queue that /amq/queue/Q needs', async () => {
  const [connection, queue] = [await connectRhea(broker), freshName()];
  const missing = await refusalOf(connection.open_receiver(`/amq/queue/${queue}`));
  expect(missing.condition).toBe('amqp:not-found');
  await (await openSender(connection, `/queue/${queue}`)).post({ body: 'hello' });
  const receiver = await openReceiver(connection, `/amq/queue/${queue}`);
  expect((await receiver.take()).message.body).toBe('hello');
});

test('a subject too long for a routing key is rejected, and the link goes on', async () => {
  const sender = await openSender(await connectRhea(broker), 'amq.direct');
  expect(await sender.post({ subject: 'x'.repeat(256), body: '' })).toBe('rejected');
  expect(await sender.post({ subject: 'x'.repeat(255), body: '' })).toBe('released');
});

test.each(['/queue/a/b', '/topic/', '/exchange/a/b/c', `/topic/${'x'.repeat(256)}`])(
  'the malformed address %# is refused',
  async (address) => {
    const connection = await connectRhea(broker);
    expect((await refusalOf(connection.open_sender(address))).condition).toBe('amqp:invalid-field');
  },
);
