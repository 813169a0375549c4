import { once } from 'node:events';
import rhea from 'rhea';
import { beforeAll, expect, test } from 'vitest';
import { startTestBrokers } from '../../../support/brokers.ts';
import { channelTo, freshName } from '../../../support/clients.ts';
import { connectRhea, openReceiver, openSender, refusalOf } from './clients.ts';

let brokers;
beforeAll(async () => {
  brokers = await startTestBrokers(3);
});

const described = (value, descriptor) => rhea.types.wrap_described(value, descriptor);

async function setUp(address?: string) {
  const home = await channelTo(brokers[1].amqpUrl);
  const { queue } = await home.assertQueue(freshName());
  const source = address ?? `/queues/${queue}`;
  const sender = await openSender(await connectRhea(brokers[0]), source);
  const send = (...all) =>
    Promise.all(all.map((n) => sender.post({ body: n, subject: `s${n}`, application_properties: { n } })));
  return { home, queue, address: source, send, connection: await connectRhea(brokers[2]) };
}

test.each(['apache.org:selector-filter:string', 0x468c00000004])(
  'the descriptor %s is applied and echoed, alone',
  async (descriptor) => {
    const { home, queue, address, send, connection } = await setUp();
    await send(1, 2, 3);
    const text = "n > 2 or JMSType = 's1'";
    const filter = { 'jms-selector': described('n = 2', 'example:other'), mine: described(text, descriptor) };
    const receiver = await openReceiver(connection, { source: { address, filter } });
    const echoed = receiver.source.filter;
    expect([Object.keys(echoed), echoed.mine.value, echoed.mine.descriptor.value]).toEqual([
      ['mine'],
      text,
      descriptor,
    ]);
    expect([(await receiver.take()).message.body, (await receiver.take()).message.body]).toEqual([1, 3]);
    expect((await home.checkQueue(queue)).messageCount).toBe(1);
  },
);

test('a bad selector refuses the link, and says where', async () => {
  const { address, connection } = await setUp();
  const receiver = connection.open_receiver({ source: { address, filter: rhea.filter.selector('n = = 1') } });
  expect(await refusalOf(receiver)).toMatchObject({
    condition: 'amqp:invalid-field',
    description: 'invalid selector: expected a name or a value at position 5',
  });
});

test.each([
  ['an exchange drops', '/exchanges/amq.topic/k', 0],
  ['a queue keeps', undefined, 40],
])('a source on %s what the selector leaves, and a drain finds the rest', async (_, place, left) => {
  const { address, send, connection } = await setUp(place);
  const source = { address, filter: rhea.filter.selector('n >= 40') };
  const receiver = await openReceiver(connection, { source, credit_window: 0 });
  expect(receiver.source.filter).toBeTruthy();
  await send(...Array.from({ length: 42 }, (_, n) => n));
  receiver.add_credit(3);
  receiver.drain_credit();
  await once(receiver, 'receiver_drained');
  expect(receiver.got.map(({ message }) => message.body)).toEqual([40, 41]);
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const queues = await (await fetch(`${brokers[0].httpUrl}/api/queues`, { headers })).json();
  expect(queues.filter(({ consumers }) => consumers > 0).map((row) => row.messages_ready)).toEqual([left]);
});

test("neither a selector nor its receiver sees a 0-9-1 message's BCC keys", async () => {
  const { home, queue, address, connection } = await setUp();
  home.sendToQueue(queue, Buffer.from('body'), { BCC: ['secret'], headers: { n: 1 } });
  const filter = rhea.filter.selector('n = 1 AND BCC IS NULL');
  const { message } = await (await openReceiver(connection, { source: { address, filter } })).take();
  expect(message.application_properties).toEqual({ n: 1 });
  expect(JSON.stringify(message)).not.toMatch(/secret|BCC/);
});
