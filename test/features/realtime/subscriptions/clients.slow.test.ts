/** Real clients of both protocols on real brokers. Nothing here depends on how fast the machine is. */
import { once } from 'node:events';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { startRhea } from '../../../broker/protocols/amqp10/clients.ts';
import { apiOf } from '../../../support/api.ts';
import { startTestBrokers, type TestBroker } from '../../../support/brokers.ts';
import { connectAmqplib } from '../../../support/clients.ts';

let a: TestBroker;
let b: TestBroker;

/** Takes 46% of a link. Its deadline is far beyond any stall of a busy machine. */
const HALF = {
  'x-qos-class': 'hard',
  'x-qos-bytes': 10_000,
  'x-qos-period': 100,
  'x-qos-deadline': 600_000,
  'x-qos-from': 'a',
};

beforeAll(async () => {
  [a, b] = await startTestBrokers(2, { 'link-capacity': '2 Mbit' });
});

async function connect(url: string) {
  const connection = await connectAmqplib(url);
  const close = () => connection.close();
  const channel = async () => (await connection.createConfirmChannel()).on('error', () => {});
  return { channel, close };
}

const listed = async (queue: string) =>
  (await apiOf(a).get('subscriptions')).filter((row) => row.queue === queue);

async function declare(name: string, args = {}) {
  const channel = await (await connect(a.amqpUrl)).channel();
  await channel.assertQueue(name, { durable: false, arguments: args });
  onTestFinished(async () => {
    await expect.poll(() => listed(name)).toEqual([]);
  });
  return channel;
}

async function consume(url: string, queue: string, args = {}, noAck = true) {
  const connection = await connect(url);
  const channel = await connection.channel();
  const got = [];
  const { consumerTag } = await channel.consume(queue, (message) => got.push(message), {
    noAck,
    arguments: args,
  });
  return { ...connection, channel, got, consumerTag };
}

async function attach(queue: string, properties: object) {
  const receiver = startRhea(b).open_receiver({ source: `/queues/${queue}`, properties });
  const got = [];
  receiver.on('message', ({ message }) => got.push(message)).on('receiver_error', () => {});
  return { receiver, got };
}

test('a reservation is admitted, listed, announced, refused when full, and freed by a cancel or a disconnect', async () => {
  const channel = await declare('first');
  await declare('second');
  const { queue: events } = await channel.assertQueue('', { exclusive: true });
  await channel.bindQueue(events, 'oigy.events', 'qos.*');
  const heard = [];
  await channel.consume(
    events,
    ({ fields, content }) => heard.push(`${fields.routingKey} ${JSON.parse(String(content)).queue}`),
    { noAck: true },
  );

  const first = await consume(b.amqpUrl, 'first', HALF);
  channel.sendToQueue('first', Buffer.from('hello'));
  await expect.poll(() => first.got).toHaveLength(1);
  expect(first.got[0].properties.headers ?? {}).toEqual({});
  expect(await listed('first')).toEqual([
    {
      vhost: '/',
      queue: 'first',
      consumer_tag: first.consumerTag,
      user: 'guest',
      node: 'b',
      state: 'admitted',
      reason: null,
      contract: {
        class: 'hard',
        bytes: 10_000,
        period_ms: 100,
        deadline_ms: 600_000,
        late: 'deliver',
        from: ['a'],
        sample: false,
      },
      path: [
        { from: 'a', to: 'b', bytes_per_second: 113_120 },
        { from: 'b', to: 'a', bytes_per_second: 3840 },
      ],
      delivered: 1,
      missed: 0,
      dropped: 0,
      superseded: 0,
      latency_ms: { p50: expect.any(Number), p99: expect.any(Number), max: expect.any(Number) },
    },
  ]);

  const full = 'no room for the reservation: the link from a to b has 99380 B/s free, and 113120 were asked';
  await expect(consume(b.amqpUrl, 'second', HALF)).rejects.toMatchObject({
    code: 406,
    message: expect.stringContaining(full),
  });
  const { receiver } = await attach('second', HALF);
  await once(receiver, 'receiver_error');
  expect(receiver.error).toMatchObject({
    condition: 'amqp:resource-limit-exceeded',
    description: expect.stringContaining(full),
  });

  await first.channel.cancel(first.consumerTag);
  await (await consume(b.amqpUrl, 'second', HALF)).close();
  await consume(b.amqpUrl, 'first', HALF);
  await expect
    .poll(() => heard)
    .toEqual(
      ['admitted first', 'released first', 'admitted second', 'released second', 'admitted first'].map(
        (each) => `qos.${each}`,
      ),
    );
});

test('a hard subscription has its queue to itself', async () => {
  await declare('own');
  const other = await consume(a.amqpUrl, 'own');
  await expect(consume(b.amqpUrl, 'own', HALF)).rejects.toThrow(/406.*needs a queue of its own/);
  await other.close();
  await consume(b.amqpUrl, 'own', HALF);
  await expect(consume(a.amqpUrl, 'own')).rejects.toThrow(/403.*in exclusive use/);
});

test.each([
  [
    { 'x-qos-class': 'firm' },
    "'x-qos-class' for queue 'bad' in vhost '/': expected one of 'hard', 'soft', 'best-effort'",
  ],
  [
    { ...HALF, 'x-qos-bytes': -1 },
    "'x-qos-bytes' for queue 'bad' in vhost '/': expected a whole number of bytes from 1 to 16777216",
  ],
  [
    { ...HALF, 'x-qos-period': 0.5 },
    "'x-qos-period' for queue 'bad' in vhost '/': expected a whole number of milliseconds",
  ],
  [
    { ...HALF, 'x-qos-from': ['a', 7] },
    "'x-qos-from' for queue 'bad' in vhost '/': expected the names of 1 to 64 brokers",
  ],
  [{ ...HALF, 'x-qos-from': 'a, moon' }, "none is called 'moon'"],
  [{ ...HALF, 'x-qos-sample': 'maybe' }, 'expected true or false'],
  [{ ...HALF, 'x-qos-late': 'dead-letter' }, 'needs a queue with x-dead-letter-exchange'],
  [
    { 'x-qos-class': 'soft', 'x-qos-bytes': 5 },
    "'x-qos-period' for queue 'bad' in vhost '/': a soft subscription needs it",
  ],
  [{ 'x-qos-deadlin': 5 }, 'unknown: there are x-qos-class, -bytes'],
])('%j is refused by name', async (args, text) => {
  await declare('bad');
  await expect(consume(b.amqpUrl, 'bad', args)).rejects.toMatchObject({
    code: 406,
    message: expect.stringContaining(text),
  });
});

test("a queue's arguments are checked, and are defaults that a consumer can override", async () => {
  await expect(declare('wrong', { 'x-qos-late': 3 })).rejects.toThrow(/406.*x-qos-late/);
  await declare('defaults', { ...HALF, 'x-qos-class': 'Soft', 'x-qos-bytes': '300' });
  await consume(b.amqpUrl, 'defaults');
  await attach('defaults', { 'x-qos-bytes': 500, 'x-qos-from': ['a', 'b'] });
  await expect
    .poll(async () =>
      (await listed('defaults'))
        .map(({ contract }) => `${contract.class} ${contract.bytes} ${contract.from}`)
        .sort(),
    )
    .toEqual(['soft 300 a', 'soft 500 a,b']);
});

test('late messages are marked on both protocols, dropped, or dead-lettered', async () => {
  const channel = await declare('dead');
  for (const name of ['marked', 'annotated', 'dropped', 'buried']) {
    await declare(name, { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' });
    channel.sendToQueue(name, Buffer.from(name), { headers: { own: 1 } });
  }
  await channel.waitForConfirms();
  // However slow the machine, they only get later.
  await new Promise((resolve) => setTimeout(resolve, 30));
  const soft = { ...HALF, 'x-qos-class': 'soft', 'x-qos-bytes': 100, 'x-qos-deadline': 5 };
  const marked = await consume(b.amqpUrl, 'marked', soft);
  const annotated = await attach('annotated', soft);
  const dropped = await consume(b.amqpUrl, 'dropped', { ...soft, 'x-qos-late': 'drop' });
  const buried = await consume(b.amqpUrl, 'buried', { ...soft, 'x-qos-late': 'dead-letter' });
  const dead = await consume(a.amqpUrl, 'dead');
  await expect.poll(() => marked.got[0]?.properties.headers).toEqual({ own: 1, 'x-qos-late': true });
  await expect.poll(() => annotated.got[0]?.message_annotations).toMatchObject({ 'x-qos-late': true });
  await expect.poll(() => listed('dropped')).toMatchObject([{ delivered: 0, missed: 1, dropped: 1 }]);
  await expect.poll(() => dead.got.map(({ content }) => String(content))).toEqual(['buried']);
  expect([dropped.got, buried.got]).toEqual([[], []]);
  expect((await channel.checkQueue('dropped')).messageCount).toBe(0);
});

test('a hard subscriber keeps its prefetch, and what was taken ahead for it goes back unflagged', async () => {
  const channel = await declare('ahead');
  const subscriber = await (await connect(b.amqpUrl)).channel();
  await subscriber.prefetch(2);
  const got = [];
  const { consumerTag } = await subscriber.consume('ahead', (message) => got.push(message), {
    arguments: HALF,
  });
  for (let count = 0; count < 200; count++) channel.sendToQueue('ahead', Buffer.from(String(count)));
  await channel.waitForConfirms();
  await expect.poll(() => got).toHaveLength(2);
  await expect.poll(async () => (await channel.checkQueue('ahead')).messageCount).toBeLessThan(197);
  subscriber.ack(got[0]);
  await expect.poll(() => got).toHaveLength(3);
  await subscriber.cancel(consumerTag);
  expect(got.map(({ content }) => String(content))).toEqual(['0', '1', '2']);
  await expect.poll(async () => (await channel.checkQueue('ahead')).messageCount).toBe(197);
  const rest = await consume(a.amqpUrl, 'ahead');
  await expect.poll(() => rest.got).toHaveLength(197);
  expect(rest.got.map(({ content, fields }) => [Number(content), fields.redelivered])).toEqual(
    rest.got.map((_, index) => [index + 3, false]),
  );
});

test('reserving takes a permission, and ends with it', async () => {
  await declare('guarded');
  await apiOf(a).put('users/sensor', { password: 'secret', tags: [] });
  const permit = (configure: string) =>
    apiOf(a).put('permissions/%2F/sensor', { configure, write: '', read: '.*' });
  const url = b.amqpUrl.replace('guest:guest', 'sensor:secret');
  await permit('');
  await expect(consume(url, 'guarded', HALF)).rejects.toThrow(/403.*configure access to 'oigy.qos'/);
  await (await consume(url, 'guarded', { 'x-qos-deadline': 100 })).close();
  await permit('^oigy\\.qos$');
  const { got } = await consume(url, 'guarded', HALF);
  await permit('');
  await expect.poll(() => got).toEqual([null]);
  await expect.poll(() => listed('guarded')).toEqual([]);
});

test('deleting the queue ends the subscription and frees its path', async () => {
  const channel = await declare('doomed');
  const { got } = await consume(b.amqpUrl, 'doomed', HALF);
  await channel.deleteQueue('doomed');
  await expect.poll(() => got).toEqual([null]);
  await expect.poll(() => listed('doomed')).toEqual([]);
});
