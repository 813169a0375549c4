/**
 * Every queue feature with its publisher on broker a, its home on b and its consumer on c. Each story runs twice:
 * undisturbed, and with b stopping without warning at its `midway`. The stories run at once, to share the brokers.
 */
import { once } from 'node:events';
import amqp from 'amqplib';
import rhea from 'rhea';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { startTestBrokers } from '../../support/brokers.ts';
import { apiOf } from '../../support/api.ts';
import { freshName } from '../../support/clients.ts';

const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 20 });
const bodies = (messages) => messages.map(({ content }) => String(content));

/** One story's queue, and the ways to it. */
async function stage([a, b, c], midway, closers) {
  const [queue, graveyard] = [freshName(), freshName()];
  const [publisher, home, consumer] = await Promise.all(
    [a, b, c].map((at) => at.client.createConfirmChannel()),
  );
  const listen = async (name, options = {}, prefetch = 0) => {
    const channel = await c.client.createChannel();
    const got = [];
    await channel.prefetch(prefetch);
    const { consumerTag } = await channel.consume(name, (message) => got.push(message), options);
    const has = (...expected) => eventually(() => expect(bodies(got)).toEqual(expected));
    return { got, has, channel, cancel: () => channel.cancel(consumerTag) };
  };
  await publisher.assertQueue(graveyard);
  const graves = await listen(graveyard, { noAck: true });
  const send = (body, options = {}) =>
    new Promise((resolve) => {
      const told = (error) => resolve(error ? 'refused' : 'stored');
      publisher.sendToQueue(queue, Buffer.from(body), { persistent: true, ...options }, told);
    });
  const deadLettering = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': graveyard };
  return {
    queue,
    consumer,
    midway,
    send,
    sendAll: (...all) => Promise.all(all.map((body) => send(body))),
    declare: (values) => home.assertQueue(queue, { arguments: { ...deadLettering, ...values } }),
    listen: (options, prefetch) => listen(queue, options, prefetch),
    /** A home that stops may have published a dead message without settling it, so repeats don't count. */
    died: (...expected) =>
      eventually(() => {
        const told = graves.got.map((m) => `${m.content} ${m.properties.headers['x-first-death-reason']}`);
        expect([...new Set(told)]).toEqual(expected);
      }),
    api: apiOf(a),
    async select(selector) {
      const container = rhea.create_container().on('disconnected', () => {});
      const connection = container.connect({ host: '127.0.0.1', port: c.amqpPort, reconnect: false });
      closers.push(() => connection.close());
      const filter = rhea.filter.selector(selector);
      const receiver = connection.open_receiver({ source: { address: `/queues/${queue}`, filter } });
      const got = [];
      receiver.on('message', ({ message }) => got.push(String(message.body.content)));
      await once(receiver, 'receiver_open');
      return (...expected) => eventually(() => expect(got).toEqual(expected));
    },
  };
}

const STORIES = {
  async "a message's own TTL"({ declare, send, died, midway, listen }) {
    await declare({});
    await send('1', { expiration: 10 });
    await died('1 expired');
    await midway();
    await send('2', { expiration: 10 });
    await send('3', { expiration: 3_600_000 });
    await died('1 expired', '2 expired');
    await (await listen()).has('3');
  },

  async "a queue's TTL"({ declare, send, died, midway }) {
    await declare({ 'x-message-ttl': 10 });
    await send('1', { expiration: 3_600_000 });
    await died('1 expired');
    await midway();
    await send('2');
    await died('1 expired', '2 expired');
  },

  async "a policy's TTL, on messages that were there before it"({
    queue,
    declare,
    sendAll,
    died,
    midway,
    api,
  }) {
    await declare({});
    await sendAll('1', '2');
    await midway();
    await api.call('PUT', `policies/%2F/${queue}`, {
      pattern: `^${queue}$`,
      definition: { 'message-ttl': 1 },
    });
    await died('1 expired', '2 expired');
  },

  async 'x-expires, which waits for the last consumer'({ queue, declare, send, midway, listen, api }) {
    await declare({ 'x-expires': 3_600_000 });
    const only = await listen({ noAck: true });
    await midway();
    await send('1');
    await only.has('1');
    await api.call('PUT', `policies/%2F/${queue}`, { pattern: `^${queue}$`, definition: { expires: 1 } });
    await send('2');
    await only.has('1', '2');
    await only.cancel();
    await eventually(async () => expect((await api.call('GET', `queues/%2F/${queue}`)).status).toBe(404));
  },

  async 'consumer priorities'({ queue, declare, sendAll, midway, listen }) {
    await declare({});
    const low = await listen({ priority: -1 });
    const high = await listen({ priority: 5 }, 3);
    // The round trip shows that the home has both consumers' credit.
    await high.channel.checkQueue(queue);
    await sendAll('1');
    await high.has('1');
    await midway();
    await sendAll('2', '3', '4');
    await high.has('1', '2', '3');
    await low.has('4');
  },

  async priorities({ declare, send, midway, listen }) {
    await declare({ 'x-max-priority': 5 });
    await send('none');
    await send('top', { priority: 5 });
    await send('two', { priority: 2 });
    await midway();
    await send('over', { priority: 200 });
    await send('three', { priority: 3 });
    await (await listen()).has('top', 'over', 'three', 'two', 'none');
  },

  async 'an exclusive consumer'({ declare, send, midway, listen, queue, consumer }) {
    await declare({});
    const only = await listen({ exclusive: true });
    await midway();
    consumer.on('error', () => {});
    await expect(consumer.consume(queue, () => {})).rejects.toThrow(/403.*in exclusive use/);
    await send('1');
    await only.has('1');
  },

  async 'a single active consumer'({ declare, sendAll, midway, listen }) {
    await declare({ 'x-single-active-consumer': true });
    const first = await listen();
    const second = await listen();
    await sendAll('1', '2');
    await first.has('1', '2');
    await midway();
    await sendAll('3', '4');
    await first.has('1', '2', '3', '4');
    await first.cancel();
    await sendAll('5');
    await second.has('5');
  },

  async 'rejecting what was delivered earlier'({ declare, sendAll, died, midway, listen }) {
    await declare({});
    await sendAll('1', '2');
    const { got, has, channel } = await listen();
    await has('1', '2');
    await midway();
    channel.nack(got[1], true, false);
    await died('1 rejected', '2 rejected');
  },

  async 'a delivery limit'({ declare, send, died, midway, listen }) {
    await declare({ 'x-queue-type': 'quorum', 'x-delivery-limit': 2 });
    await send('1');
    const { got, has, channel } = await listen();
    await has('1');
    channel.nack(got[0]);
    await has('1', '1');
    // Its confirm shows that the standbys have the count, which went before it.
    await send('2');
    await has('1', '1', '2');
    await midway();
    channel.nack(got[1]);
    await has('1', '1', '2', '1');
    channel.nack(got[3]);
    await died('1 delivery_limit');
    expect(got.map((m) => m.properties.headers['x-delivery-count'])).toEqual([undefined, 1, undefined, 2]);
  },

  async selectors({ declare, send, midway, listen, select }) {
    await declare({});
    const sendNumbers = async (...all) => {
      for (const n of all) await send(String(n), { headers: { n } });
    };
    await sendNumbers(1, 2, 3);
    const even = await select('n % 2 = 0');
    await even('2');
    await midway();
    await sendNumbers(4, 5, 9);
    await even('2', '4');
    await (await select('n > 8'))('9');
    await (await listen()).has('1', '3', '5');
  },
};

const OVERFLOWS = [
  ['drop-head', 'stored', ['33', '44'], ['11 maxlen', '22 maxlen']],
  ['reject-publish', 'refused', ['11', '22'], []],
  ['reject-publish-dlx', 'refused', ['11', '22'], ['33 maxlen', '44 maxlen']],
] as const;

function overflowStory(argument, limit, [overflow, answer, kept, dead]) {
  return async ({ declare, sendAll, died, midway, listen }) => {
    await declare({ [argument]: limit, 'x-overflow': overflow });
    expect(await sendAll('11', '22', '33')).toEqual(['stored', 'stored', answer]);
    await died(...dead.slice(0, 1));
    await midway();
    expect(await sendAll('44')).toEqual([answer]);
    await died(...dead);
    await (await listen()).has(...kept);
  };
}

for (const overflow of OVERFLOWS) {
  for (const [argument, limit] of Object.entries({ 'x-max-length': 2, 'x-max-length-bytes': 4 }))
    STORIES[`${argument} with ${overflow[0]}`] = overflowStory(argument, limit, overflow);
}

describe.each(['undisturbed', 'across a re-homing'])('%s', (how) => {
  const endings = new Map();
  const closers = [];

  beforeAll(async () => {
    const brokers = await startTestBrokers(3);
    for (const broker of brokers) {
      const client = (await amqp.connect(broker.amqpUrl)).on('error', () => {});
      closers.push(() => client.close().catch(() => {}));
      Object.assign(broker, { client });
    }
    let behind = Object.keys(STORIES).length;
    let allThere;
    const passed = new Promise((resolve) => (allThere = resolve)).then(async () => {
      if (how !== 'undisturbed') await brokers[1].stop();
    });
    for (const [name, story] of Object.entries(STORIES)) {
      let there = false;
      const midway = () => {
        if (!there && --behind === 0) allThere();
        there = true;
        return passed;
      };
      const ending = stage(brokers, midway, closers).then(story);
      ending.catch(midway);
      endings.set(name, ending);
    }
  });

  afterAll(() => Promise.all(closers.map((close) => close())));

  test.each(Object.keys(STORIES))('%s', (name) => expect(endings.get(name)).resolves.toBeUndefined());
});
