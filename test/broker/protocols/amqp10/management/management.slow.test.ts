import rhea from 'rhea';
import { beforeAll, expect, test } from 'vitest';
import { startTestBrokers } from '../../../../support/brokers.ts';
import { channelTo, freshName } from '../../../../support/clients.ts';
import { connectRhea, openSender } from '../clients.ts';
import { encode, RawClient } from '../raw-client.ts';

let broker;
beforeAll(async () => {
  [broker] = await startTestBrokers(1);
});

const PAIR = { name: 'pair', snd_settle_mode: 1, properties: { paired: true } };

/** rhea can't attach two links of one name, so this is the raw client. */
async function manage() {
  const client = await RawClient.open(broker.amqpPort);
  await client.sender(0, '/management', PAIR);
  expect((await client.receiver(1, '/management', 100, PAIR)).properties).toEqual({ paired: true });
  return async (subject, to, body = null) => {
    const id = freshName();
    client.transfer(0, encode(body, { message_id: id, subject, to, reply_to: '$me' }), { settled: true });
    const reply = rhea.message.decode((await client.next('transfer')).payload);
    expect(reply.correlation_id).toBe(id);
    return [reply.subject, reply.body];
  };
}

test('queues are declared, read, purged and deleted', async () => {
  const request = await manage();
  const path = '/queues/a%2Fb';
  const declared = {
    name: 'a/b',
    vhost: '/',
    durable: true,
    exclusive: false,
    auto_delete: false,
    type: 'classic',
  };
  const body = { arguments: { note: 'n' } };
  expect(await request('PUT', path, body)).toMatchObject(['201', { ...declared, ...body, message_count: 0 }]);
  await (await openSender(await connectRhea(broker), path)).post({ body: 'm' });
  expect(await request('PUT', path, body)).toMatchObject(['200', { message_count: 1 }]);
  expect(await request('PUT', path, { durable: false })).toEqual([
    '409',
    expect.stringContaining('inequivalent'),
  ]);
  expect(await request('GET', path)).toMatchObject([
    '200',
    { ...declared, message_count: 1, consumer_count: 0 },
  ]);
  const [, { leader, replicas }] = await request('GET', path);
  expect([leader, replicas]).toEqual(['a', ['a']]);
  expect(await request('DELETE', `${path}/messages`)).toEqual(['200', { message_count: 1 }]);
  expect(await request('DELETE', path)).toEqual(['200', { message_count: 0 }]);
  expect((await request('GET', path))[0]).toBe('404');
});

test('exchanges and bindings are made, found and removed', async () => {
  const request = await manage();
  await request('PUT', '/queues/bound', {});
  expect((await request('PUT', '/exchanges/x', { type: 'headers' }))[0]).toBe('204');
  const binding = {
    source: 'x',
    destination_queue: 'bound',
    binding_key: 'k;=',
    arguments: { colour: 'red' },
  };
  expect((await request('POST', '/bindings', binding))[0]).toBe('204');
  await request('POST', '/bindings', { source: 'amq.direct', destination_exchange: 'x', binding_key: 'k' });
  const sender = await openSender(await connectRhea(broker), '/exchanges/amq.direct/k');
  const post = (colour) => sender.post({ application_properties: { colour }, body: 'm' });
  expect([await post('red'), await post('blue')]).toEqual(['accepted', 'released']);

  const [, found] = await request('GET', '/bindings?src=x&dstq=bound&key=k%3B%3D');
  expect(found).toMatchObject([binding]);
  expect((await request('DELETE', found[0].location))[0]).toBe('204');
  expect(await post('red')).toBe('released');
  await request('DELETE', '/bindings/src=amq.direct;dste=x;key=k;args=');
  expect(await request('GET', '/bindings?src=amq.direct&dste=x&key=k')).toEqual(['200', []]);
  expect((await request('DELETE', '/exchanges/x'))[0]).toBe('204');
  await expect((await channelTo(broker.amqpUrl)).checkExchange('x')).rejects.toThrow('NOT_FOUND');
});

test.each([
  ['PATCH', '/queues/q', {}, '400'],
  ['GET', '/users', null, '400'],
  ['PUT', '/queues/q', 'text', '400'],
  ['PUT', '/queues/q', { durable: 'yes' }, '400'],
  ['PUT', '/queues/q', { colour: 'red' }, '400'],
  ['PUT', '/queues/%ff', {}, '400'],
  ['PUT', '/queues/amq.mine', {}, '403'],
  ['POST', '/bindings', { source: 'amq.direct' }, '400'],
])('%s %s with %o is answered with %s', async (verb, path, body, status) => {
  expect(await (await manage())(verb, path, body)).toEqual([status, expect.any(String)]);
});

test('a request without a link for its reply is rejected', async () => {
  const client = await RawClient.open(broker.amqpPort);
  await client.sender(0, '/management');
  expect(await client.publish(0, encode({}, { subject: 'PUT', to: '/queues/q' }))).toEqual(['rejected']);
});
