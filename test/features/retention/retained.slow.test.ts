import { beforeAll, expect, test } from 'vitest';
import { startTestBrokers } from '../../support/brokers.ts';
import { connectRhea, openSender } from '../../broker/protocols/amqp10/clients.ts';
import { apiOf } from '../../support/api.ts';
import { channelTo, freshName, outcome } from '../../support/clients.ts';
import { bodiesIn, declared, publishAll, subscribe } from '../content-topics/clients.ts';

let a, b, c;
beforeAll(async () => {
  [a, b, c] = await startTestBrokers(3);
});

const REPLAY = { 'x-replay': true };
const replayed = async (channel, exchange, ...bindings) =>
  bodiesIn(channel, await subscribe(channel, exchange, ...bindings.map((args) => ({ ...REPLAY, ...args }))));

/** An exchange at home on a, a publisher on b and a subscriber on c. `send` takes bodies that start with their key. */
async function retaining(type, args) {
  const [home, publisher, subscriber] = await Promise.all([a, b, c].map(({ amqpUrl }) => channelTo(amqpUrl)));
  const exchange = await declared(home, type, args);
  const send = async (bodies, options = {}) => {
    for (const body of bodies) publisher.publish(exchange, body.split(' ')[0], Buffer.from(body), options);
    await publisher.waitForConfirms();
  };
  return {
    exchange,
    publisher,
    subscriber,
    send,
    replay: (...bindings) => replayed(subscriber, exchange, ...bindings),
  };
}

test('keeps the last N of each key, for the bindings that ask and match', async () => {
  const { exchange, subscriber, send, replay } = await retaining('topic', { 'x-retain': 2 });
  await send(['a.x 1', 'a.y 1', 'a.x 2', 'b.x 1', 'a.x 3']);
  expect(await replay({ key: 'a.*' })).toEqual(['a.y 1', 'a.x 2', 'a.x 3']);
  expect(await replay({ key: '#', 'x-replay': false })).toEqual([]);
  expect(await replay({ key: 'a.*' }, { key: '*.x' })).toEqual(['a.y 1', 'a.x 2', 'a.x 3', 'b.x 1']);

  const queue = await subscribe(subscriber, exchange, { ...REPLAY, key: 'b.*' }, { ...REPLAY, key: 'b.*' });
  await send(['b.x 2']);
  expect(await bodiesIn(subscriber, queue)).toEqual(['b.x 1', 'b.x 2']);
});

test('replays by content, by headers and by blind keys, from both protocols', async () => {
  const content = await retaining('x-content', { 'x-retain': 5 });
  await content.send(['<a n="1"/>', '<a n="2"/>', '{"n": 2}']);
  const sender = await openSender(await connectRhea(b), `/exchanges/${content.exchange}`);
  expect(await sender.post({ body: '<a n="3"/>' })).toBe('accepted');
  expect(await content.replay({ 'x-xpath': '/a[@n > 1]' })).toEqual([
    '<a n="2"/>',
    expect.stringContaining('n="3"'),
  ]);

  const headers = await retaining('headers', { 'x-retain': 5 });
  for (const unit of ['fire', 'police']) await headers.send([unit], { headers: { unit } });
  expect(await headers.replay({ unit: 'fire', 'x-match': 'all-with-x' })).toEqual(['fire']);

  const direct = await retaining('direct', { 'x-retain': 5 });
  await direct.send(['open 1'], { BCC: ['hidden'] });
  expect(await direct.replay({ key: 'hidden' })).toEqual(['open 1']);
});

test('a body that doesn’t parse is returned, and replaces nothing', async () => {
  const { exchange, publisher, subscriber, replay } = await retaining('x-content', { 'x-retain': 1 });
  await subscribe(subscriber, exchange, { 'x-xpath': '/other' });
  const returned = [];
  publisher.on('return', ({ content }) => returned.push(content.toString()));
  await publishAll(publisher, exchange, ['<a/>', '<a'], { mandatory: true });
  expect(returned).toEqual(['<a']);
  expect(await replay({ 'x-xpath': '/a' })).toEqual(['<a/>']);
});

test('x-retain-bytes drops the oldest of any key, and x-retain-ms the old', async () => {
  const sized = await retaining('fanout', { 'x-retain': 9, 'x-retain-bytes': 7 });
  await sized.send(['a 1', 'b 1', 'a 2', 'c too long to keep']);
  expect(await sized.replay({})).toEqual(['b 1', 'a 2']);

  const aged = await retaining('fanout', { 'x-retain': 9, 'x-retain-ms': 50 });
  await aged.send(['a 1']);
  await expect.poll(() => aged.replay({})).toEqual([]);
});

test('replays through an exchange, without going round a cycle', async () => {
  const { exchange, subscriber, send } = await retaining('fanout', { 'x-retain': 5 });
  await send(['a 1', 'b 1']);
  const onward = await declared(subscriber, 'topic');
  const queue = await subscribe(subscriber, onward, { key: 'b' });
  await subscriber.bindExchange(exchange, onward, '#');
  await subscriber.bindExchange(onward, exchange, '', REPLAY);
  expect(await bodiesIn(subscriber, queue)).toEqual(['b 1']);
  expect(await replayed(subscriber, exchange, {})).toEqual(['a 1', 'b 1']);
});

test('a transaction that commits after the bind reaches the queue', async () => {
  const { exchange, publisher, subscriber } = await retaining('fanout', { 'x-retain': 5 });
  const channel = await publisher.another();
  const [SELECT, SELECT_OK, COMMIT, COMMIT_OK] = [10, 11, 20, 21].map((method) => (90 << 16) | method);
  await channel.rpc(SELECT, {}, SELECT_OK);
  channel.publish(exchange, '', Buffer.from('late'));
  await channel.checkExchange(exchange);
  const queue = await subscribe(subscriber, exchange, REPLAY);
  await channel.rpc(COMMIT, {}, COMMIT_OK);
  expect(await bodiesIn(subscriber, queue)).toEqual(['late']);
});

test('subscribers that bind while two brokers publish get every message once, in order', async () => {
  const { exchange, publisher, subscriber } = await retaining('fanout', { 'x-retain': 3 });
  const publishers = { b: publisher, a: await channelTo(a.amqpUrl) };
  const sent = { a: 0, b: 0 };
  const burst = (key) =>
    publishAll(
      publishers[key],
      exchange,
      Array.from({ length: 5 }, () => `${key} ${sent[key]++}`),
      { key },
    );
  await Promise.all([burst('a'), burst('b')]);
  let binding = true;
  const publishing = ['a', 'b'].map(async (key) => {
    while (binding) await burst(key);
    await burst(key);
  });
  const queues = [];
  const other = await channelTo(b.amqpUrl);
  for (let round = 0; round < 4; round++) {
    const shared = await subscribe(subscriber, exchange);
    await Promise.all([subscriber, other].map((channel) => channel.bindQueue(shared, exchange, '', REPLAY)));
    queues.push(
      shared,
      ...(await Promise.all([subscriber, other].map((each) => subscribe(each, exchange, REPLAY)))),
    );
  }
  binding = false;
  await Promise.all(publishing);
  for (const queue of queues) {
    const bodies = await bodiesIn(subscriber, queue);
    for (const key of ['a', 'b']) {
      const got = bodies.filter((body) => body.startsWith(key));
      expect(got.length).toBeGreaterThanOrEqual(3 + 5);
      expect(got).toEqual(got.map((_, at) => `${key} ${sent[key] - got.length + at}`));
    }
  }
});

test('a queue that refuses the replay isn’t bound', async () => {
  const { exchange, send } = await retaining('fanout', { 'x-retain': 5 });
  await send(['a 1', 'a 2']);
  const queue = freshName();
  const refusal = await outcome(c.amqpUrl, async (channel) => {
    await channel.assertQueue(queue, { maxLength: 1, overflow: 'reject-publish' });
    await channel.bindQueue(queue, exchange, '', REPLAY);
  });
  expect(refusal).toMatch(/^406 .*cannot replay exchange .* is full$/);
  expect(await apiOf(c).get(`bindings/%2F/e/${exchange}/q/${queue}`)).toEqual([]);
});

test('retained messages are out of reach of clients, and go with their exchange', async () => {
  const { exchange, publisher, subscriber, send, replay } = await retaining('fanout', { 'x-retain': 5 });
  await send(['a 1'], { persistent: true });
  const names = (await apiOf(a).get('queues')).map(({ name }) => name);
  expect(names.filter((name) => name.includes('retained'))).toEqual([]);
  await publisher.deleteExchange(exchange);
  await subscriber.assertExchange(exchange, 'fanout', { arguments: { 'x-retain': 5 } });
  await send(['a 2']);
  expect(await replay({})).toEqual(['a 2']);
});

test.each([
  [{ 'x-retain': 0 }, "'x-retain' .*: expected an integer from 1 to 250000, got 0"],
  [{ 'x-retain': '1' }, "'x-retain' .*: expected an integer from 1 to 250000, got longstr"],
  [{ 'x-retain-ms': 5 }, "'x-retain-ms' .*: it goes only with x-retain"],
  [{ 'x-retain': 1, 'x-copies': 9 }, "'x-copies' .*: expected an integer from 1 to 7"],
])('refuses to declare %j', async (args, problem) => {
  expect(await outcome(a.amqpUrl, (channel) => declared(channel, 'topic', args))).toMatch(
    new RegExp(`^406 .*${problem}$`),
  );
});

test('a second declare must retain the same', async () => {
  const { exchange } = await retaining('topic', { 'x-retain': 1 });
  expect(await outcome(b.amqpUrl, (channel) => channel.assertExchange(exchange, 'topic'))).toMatch(
    /^406 .*inequivalent arg 'x-retain'/,
  );
});
