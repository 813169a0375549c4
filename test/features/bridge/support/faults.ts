/** What must hold for a bridge whether the other broker is oigy or RabbitMQ. */
import { describe, expect, onTestFinished, test } from 'vitest';
import { openSource } from '../../../../features/bridge/transfer/amqp091/index.ts';
import { BridgeAttempt } from '../../../../features/bridge/transfer/attempt.ts';
import { decodeProperties } from '../../../../broker/codec/amqp091/index.ts';
import { channelTo } from '../../../support/clients.ts';
import { apiOf, fill, numbered } from '../../../support/api.ts';
import { bridgeAt, fresh, gateTo, PROTOCOLS, reader, subscriber } from './tools.ts';

const padded = (count: number, bytes: number) => numbered(count).map((body) => body.padEnd(bytes));
const typed = (type: string, value: unknown) => ({ '!': type, value });

/** The headers of a queue's next message, with their types, which amqplib doesn't tell. */
function typedHeadersIn(broker, queue: string) {
  return new Promise((resolve, reject) => {
    const attempt = new BridgeAttempt({ window: 1, windowBytes: Infinity }, reject);
    onTestFinished(() => attempt.end());
    const take = ({ message }) => resolve(Object.fromEntries(decodeProperties(message.properties).headers));
    openSource(
      { name: 'test', url: broker.amqpUrl, protocol: '0-9-1' },
      { queue, routingKeys: [] },
      attempt,
      take,
    ).catch(reject);
  });
}

/** A user of the broker who may publish to amq.topic only with keys that begin with `ok`. */
export async function restrictedUser(broker) {
  const [api, user] = [apiOf(broker), fresh('user')];
  const allow = (write: string) =>
    api.put(`topic-permissions/%2F/${user}`, { exchange: 'amq.topic', write, read: '.*' });
  await api.put(`users/${user}`, { password: 'a long secret', tags: '' });
  await api.put(`permissions/%2F/${user}`, { configure: '.*', write: '.*', read: '.*' });
  await allow('^ok');
  return { user, allow, url: broker.amqpUrl.replace('guest:guest', `${user}:a%20long%20secret`) };
}

export async function fromQuorumQueue(
  { edge, far },
  protocol: string,
  bodies: string[],
  deliveryLimit: number,
  budgetBytes: number,
) {
  const [queue, gate, channel] = [fresh('orders'), await gateTo(far), await channelTo(far.amqpUrl)];
  await channel.assertQueue(queue, {
    arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': deliveryLimit },
  });
  await fill(channel, queue, bodies);
  gate.budgetBytes = budgetBytes;
  const here = await reader(edge, queue);
  const { row } = await bridgeAt(edge, { source: { url: gate.url, protocol, queue }, target: { queue } });
  return { gate, row, bodies: here.bodies };
}

export function testFaults(brokers: () => { edge; far }) {
  describe.each(PROTOCOLS)('over AMQP %s', (protocol) => {
    test("a link that keeps breaking doesn't use up the source's delivery limit", async () => {
      const sent = padded(40, 10_000);
      const { gate, bodies } = await fromQuorumQueue(brokers(), protocol, sent, 5, 50_000);
      await expect.poll(() => new Set(bodies()).size, { timeout: 90_000 }).toBe(sent.length);
      expect(gate.breaks).toBeGreaterThan(6);
    });

    test('order holds while the window grows', async () => {
      const sent = numbered(1500);
      const { bodies } = await fromQuorumQueue(brokers(), protocol, sent, 0, Infinity);
      await expect.poll(() => bodies().length).toBeGreaterThanOrEqual(sent.length);
      expect(bodies()).toEqual(sent);
    });

    test('a bridge whose target exchange is deleted keeps its messages until it is back', async () => {
      const { edge, far } = brokers();
      const [queue, exchange] = [fresh('out'), fresh('exchange')];
      const [here, there] = [await channelTo(edge.amqpUrl), await channelTo(far.amqpUrl)];
      await there.assertExchange(exchange, 'topic');
      const gate = await gateTo(far);
      const target = { url: gate.url, protocol, exchange, routing_key: 'key' };
      const { row } = await bridgeAt(edge, { source: { queue }, target });
      await fill(here, queue, ['unbound', 'as well']);
      await expect.poll(row).toMatchObject({ state: 'running', forwarded: 2 });

      await there.deleteExchange(exchange);
      await fill(here, queue, numbered(5));
      await expect.poll(row).toMatchObject({ state: 'waiting', reason: expect.stringContaining(exchange) });
      expect(await row()).toMatchObject({ forwarded: 2, refused: 0 });
      gate.shut();
      await there.assertExchange(exchange, 'topic');
      const { bodies } = await subscriber(far, 'key', exchange);
      gate.open();
      await expect.poll(bodies).toEqual(numbered(5));
    });

    test('a routing key of its own that the target forbids makes it wait', async () => {
      const { edge, far } = brokers();
      const [queue, key, { url, allow }] = [fresh('out'), fresh('forbidden'), await restrictedUser(far)];
      const { bodies } = await subscriber(far, key);
      const target = { url, protocol, exchange: 'amq.topic', routing_key: key };
      const { row } = await bridgeAt(edge, { source: { queue }, target });
      await fill(await channelTo(edge.amqpUrl), queue, numbered(3));
      await expect.poll(row).toMatchObject({ state: 'waiting', reason: expect.stringContaining(key) });
      await allow('.*');
      await expect.poll(bodies).toEqual(numbered(3));
    });

    test.each(['in', 'out'])('headers keep their types on the way %s', async (direction) => {
      const { edge, far } = brokers();
      const [from, to] = direction === 'in' ? [far, edge] : [edge, far];
      const [queue, channel] = [fresh('typed'), await channelTo(from.amqpUrl)];
      await channel.assertQueue(queue);
      await (await channelTo(to.amqpUrl)).assertQueue(queue);
      const text = (value: string) => ({ type: 'S', value: Buffer.from(value) });
      const inBoth = {
        double: [typed('double', 2), { type: 'd', value: 2 }],
        float: [typed('float', 2), { type: 'f', value: 2 }],
        int8: [typed('int8', -2), { type: 'b', value: -2 }],
        uint8: [typed('uint8', 2), { type: 'B', value: 2 }],
        int16: [typed('int16', 2), { type: 's', value: 2 }],
        uint16: [typed('uint16', 2), { type: 'u', value: 2 }],
        int32: [typed('int32', 2), { type: 'I', value: 2 }],
        uint32: [typed('uint32', 2), { type: 'i', value: 2 }],
        int64: [typed('int64', 2n ** 62n + 1n), { type: 'l', value: 2n ** 62n + 1n }],
        time: [typed('timestamp', 1_700_000_000), { type: 'T', value: 1_700_000_000n }],
        flag: [true, { type: 't', value: true }],
        nothing: [null, { type: 'V', value: null }],
        text: ['späť', text('späť')],
        'x-list': [[typed('double', 2)], { type: 'A', value: [{ type: 'd', value: 2 }] }],
      };
      const only091 = {
        bytes: [Buffer.of(255, 0), { type: 'x', value: Buffer.of(255, 0) }],
        decimal: [
          typed('decimal', { places: 1, digits: 20 }),
          { type: 'D', value: { scale: 1, digits: 20 } },
        ],
        table: [{ a: typed('float', 2) }, { type: 'F', value: new Map([['a', { type: 'f', value: 2 }]]) }],
      };
      const cases = Object.entries({ ...inBoth, ...(protocol === '0-9-1' && only091) });
      const side = (index: number) => Object.fromEntries(cases.map(([name, each]) => [name, each[index]]));
      channel.sendToQueue(queue, Buffer.from('m'), { headers: side(0) });
      const remote = { url: far.amqpUrl, protocol, queue };
      await bridgeAt(
        edge,
        direction === 'in' ? { source: remote, target: { queue } } : { source: { queue }, target: remote },
      );
      expect(await typedHeadersIn(to, queue)).toMatchObject(side(1));
    });

    test('a message comes back to its exchange by no spelling of the address', async () => {
      const { edge, far } = brokers();
      const [key, queue] = [fresh('key'), fresh('bound')];
      const [here, there] = [await subscriber(edge, key), await subscriber(far, key)];
      await there.channel.assertQueue(queue);
      await there.channel.bindQueue(queue, 'amq.topic', key);
      const exchange = { exchange: 'amq.topic', routing_key: key };
      const url = far.amqpUrl.replace('127.0.0.1', 'localhost');
      const down = await bridgeAt(edge, { source: { url, protocol, queue }, target: exchange });
      const up = await bridgeAt(edge, {
        source: exchange,
        target: { url: far.amqpUrl, protocol, ...exchange },
      });
      there.channel.publish('amq.topic', key, Buffer.from('there'));
      here.channel.publish('amq.topic', key, Buffer.from('here'));
      for (const { row } of [down, up]) await expect.poll(row).toMatchObject({ forwarded: 1, looped: 1 });
      for (const { bodies } of [here, there])
        await expect.poll(() => bodies().sort()).toEqual(['here', 'there']);
    });
  });

  test('messages with routing keys that the target forbids are set aside, and no other is repeated', async () => {
    const { edge, far } = brokers();
    const [exchange, { url, allow }] = [fresh('exchange'), await restrictedUser(far)];
    const [channel, gate] = [await channelTo(edge.amqpUrl), await gateTo(far)];
    const there = await subscriber(far, `*.${exchange}.*`);
    await channel.assertExchange(exchange, 'topic');
    gate.shut();
    const { row, refusedQueue } = await bridgeAt(edge, {
      source: { exchange },
      target: { url: url.replace(/\d+$/, new URL(gate.url).port), exchange: 'amq.topic' },
    });
    const keys = numbered(300).map(
      (n) => `${Number(n) % 60 === 30 ? 'no' : 'ok'}.${exchange}.${Number(n) % 90}`,
    );
    const publish = (key: string) =>
      channel.publish(exchange, key, Buffer.from(key), { expiration: 600_000 });
    for (const key of keys) publish(key);
    await channel.waitForConfirms();
    gate.open();
    await expect.poll(row).toMatchObject({ state: 'running', forwarded: 295, refused: 5 });
    await expect.poll(there.bodies).toEqual(keys.filter((key) => key.startsWith('ok')));
    const aside = await reader(edge, refusedQueue);
    await expect.poll(aside.bodies).toEqual(keys.filter((key) => key.startsWith('no')));
    expect(aside.got[0].properties.headers).toMatchObject({
      'x-oigy-refused': expect.stringContaining('refused for user'),
      'x-oigy-exchange': exchange,
      'x-oigy-routing-key': keys[30],
    });

    await allow('.*');
    publish(keys[30]);
    await expect.poll(row).toMatchObject({ forwarded: 296, refused: 5 });
  });

  test('a deleted bridge takes its queue on the other broker along', async () => {
    const { edge, far } = brokers();
    const source = { url: far.amqpUrl, exchange: 'amq.topic', routing_key: fresh('key') };
    const { name, path, running } = await bridgeAt(edge, { source, target: { queue: fresh('in') } });
    const own = async () => (await apiOf(far).get('queues')).filter((each) => each.name.includes(`${name}.`));
    await running();
    await expect.poll(own).toHaveLength(1);
    await apiOf(edge).delete(path);
    await expect.poll(own).toEqual([]);
  });
}
