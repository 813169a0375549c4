import { beforeAll, describe, expect, test } from 'vitest';
import { startTestBrokers } from '../../../support/brokers.ts';
import { channelTo, freshName, outcome } from '../../../support/clients.ts';

const QUORUM = { 'x-queue-type': 'quorum' };

describe.each([1, 3])('declares with %i brokers', (count) => {
  let here: string;
  let there: string;

  beforeAll(async () => {
    const brokers = await startTestBrokers(count);
    [here, there] = [brokers[0].amqpUrl, brokers.at(-1).amqpUrl];
  });

  test.each([
    [{}, { durable: false }, 'durable', "'false' but current is 'true'"],
    [{}, { autoDelete: true }, 'auto_delete', "'true' but current is 'false'"],
    [{}, { messageTtl: 5 }, 'x-message-ttl', "the value '5' of type 'byte' but current is none"],
    [{ messageTtl: 5 }, { messageTtl: 600 }, 'x-message-ttl', "'600' but current is '5'"],
    [{ arguments: { 'x-copies': 1 } }, {}, 'x-copies', "none but current is the value '1' of type 'byte'"],
    [{ arguments: QUORUM }, {}, 'x-queue-type', "'classic' but current is 'quorum'"],
  ])('a queue with %j is not one with %j', async (first, second, argument, difference) => {
    const { queue } = await (await channelTo(here)).assertQueue(freshName(), first);
    expect(await outcome(there, (channel) => channel.assertQueue(queue, second))).toBe(
      `406 PRECONDITION_FAILED - inequivalent arg '${argument}' for queue '${queue}' in vhost '/': received ${difference}`,
    );
  });

  test('a redeclare ignores integer widths and unknown arguments, and counts', async () => {
    const [first, second] = [await channelTo(here), await channelTo(there)];
    const { queue } = await first.assertQueue(freshName(), { maxLength: 5 });
    await first.send('', queue);
    const same = { 'x-max-length': { '!': 'long', value: 5 }, 'x-queue-type': 'classic', colour: 'red' };
    expect(await second.assertQueue(queue, { arguments: same })).toMatchObject({ messageCount: 1 });
  });

  test('of conflicting declares at the same moment, exactly one is accepted', async () => {
    const both = async (declare) => {
      const channels = [await channelTo(here), await channelTo(there)];
      const name = freshName();
      const results = await Promise.allSettled(channels.map((channel, side) => declare(channel, name, side)));
      return results.map((result) => result.reason?.code ?? 200).sort((a, b) => a - b);
    };
    for (let round = 0; round < 3; round++) {
      expect(await both((channel, name, side) => channel.assertQueue(name, { maxLength: side }))).toEqual([
        200, 406,
      ]);
      expect(
        await both((channel, name, side) => channel.assertExchange(name, side ? 'topic' : 'direct')),
      ).toEqual([200, 406]);
      expect(await both((channel, name) => channel.assertQueue(name, { exclusive: true }))).toEqual([
        200, 405,
      ]);
      expect(await both((channel, name) => channel.assertQueue(name))).toEqual([200, 200]);
    }
  });

  test('an exclusive queue is locked to others until its connection closes', async () => {
    const owner = await channelTo(here);
    const { queue } = await owner.assertQueue(freshName(), { exclusive: true });
    for (const act of [
      (channel) => channel.assertQueue(queue, { exclusive: true }),
      (channel) => channel.checkQueue(queue),
      (channel) => channel.bindQueue(queue, 'amq.direct', ''),
      (channel) => channel.consume(queue, () => {}),
      (channel) => channel.get(queue),
      (channel) => channel.purgeQueue(queue),
      (channel) => channel.deleteQueue(queue),
    ])
      expect(await outcome(there, act)).toMatch(/^405 RESOURCE_LOCKED - cannot obtain exclusive access/);
    const successor = await channelTo(there);
    await successor.send('', queue);
    expect(await owner.count(queue)).toBe(1);
    await owner.disconnect();
    await successor.assertQueue(queue, { exclusive: true });
    expect(await successor.count(queue)).toBe(0);
  });

  test('conditional deletes and exclusive consumers are refused in use', async () => {
    const channel = await channelTo(here);
    const { queue: name } = await channel.assertQueue(freshName());
    const queue = `queue '${name}' in vhost '/'`;
    await channel.assertExchange(name, 'fanout');
    await channel.bindQueue(name, name, '');
    await channel.send(name, '');
    expect(await outcome(there, (other) => other.deleteExchange(name, { ifUnused: true }))).toBe(
      `406 PRECONDITION_FAILED - exchange '${name}' in vhost '/' in use`,
    );
    expect(await outcome(there, (other) => other.deleteQueue(name, { ifEmpty: true }))).toBe(
      `406 PRECONDITION_FAILED - ${queue} not empty`,
    );
    await channel.consume(name, () => {}, { exclusive: true });
    expect(await outcome(there, (other) => other.deleteQueue(name, { ifUnused: true }))).toBe(
      `406 PRECONDITION_FAILED - ${queue} in use`,
    );
    expect(await outcome(there, (other) => other.consume(name, () => {}))).toBe(
      `403 ACCESS_REFUSED - ${queue} in exclusive use`,
    );
  });

  async function autoDeleteChain(queueOptions) {
    const [home, channel] = [await channelTo(here), await channelTo(there)];
    const [outer, inner] = [freshName(), freshName()];
    for (const name of [outer, inner]) await home.assertExchange(name, 'fanout', { autoDelete: true });
    const { queue } = await channel.assertQueue(freshName(), queueOptions);
    await channel.bindExchange(inner, outer, '');
    await channel.bindQueue(queue, inner, 'one');
    await channel.bindQueue(queue, inner, 'two');
    await channel.unbindQueue(queue, inner, 'two');
    const codes = () =>
      Promise.all(
        [outer, inner].map(
          async (name) => (await outcome(here, (one) => one.checkExchange(name))).split(' ')[0],
        ),
      );
    expect(await codes()).toEqual(['accepted', 'accepted']);
    return { channel, inner, queue, codes };
  }

  test.each(['unbind', 'delete'])('auto-delete exchanges are gone after the last %s', async (cause) => {
    const { channel, inner, queue, codes } = await autoDeleteChain({});
    await (cause === 'unbind' ? channel.unbindQueue(queue, inner, 'one') : channel.deleteQueue(queue));
    expect(await codes()).toEqual(['404', '404']);
  });

  test.each(['autoDelete', 'exclusive'])('auto-delete exchanges follow an %s queue', async (property) => {
    const { channel, queue, codes } = await autoDeleteChain({ [property]: true });
    await channel.consume(queue, () => {});
    await channel.disconnect();
    await expect.poll(codes).toEqual(['404', '404']);
  });
});

describe('refusals', () => {
  let url: string;

  beforeAll(async () => {
    url = (await startTestBrokers(1))[0].amqpUrl;
  });

  test.each([
    [{ 'x-expires': 0 }, "'x-expires' for queue 'q' in vhost '/': {value_zero,0}"],
    [{ 'x-max-length': '1' }, `'x-max-length' for queue 'q' in vhost '/': "expected integer, got longstr"`],
    [{ 'x-max-priority': 256 }, "'x-max-priority' for queue 'q' in vhost '/': {max_value_exceeded,256}"],
    [
      { 'x-delivery-limit': 1 },
      "'x-delivery-limit' for queue 'q' in vhost '/' of queue type rabbit_classic_queue",
    ],
    [
      { 'x-queue-type': 'stream' },
      `'x-queue-type' for queue 'q' in vhost '/': "unsupported queue type 'stream'"`,
    ],
    [{ 'x-copies': 8 }, "'x-copies' for queue 'q' in vhost '/': expected an integer from 1 to 7"],
    [{ 'x-min-copies': 3 }, "'x-min-copies' for queue 'q' in vhost '/': 3 is more than x-copies, which is 2"],
    [
      { 'x-partition-policy': 'stop' },
      "'x-partition-policy' for queue 'q' in vhost '/': expected 'continue' or 'pause'",
    ],
  ])('the arguments %j', async (table, text) => {
    expect(await outcome(url, (channel) => channel.assertQueue('q', { arguments: table }))).toBe(
      `406 PRECONDITION_FAILED - invalid arg ${text}`,
    );
  });

  test.each([
    ["403 ACCESS_REFUSED - queue name 'amq.q' contains reserved prefix", (c) => c.assertQueue('amq.q')],
    [
      "403 ACCESS_REFUSED - exchange name 'amq.x' contains reserved",
      (c) => c.assertExchange('amq.x', 'topic'),
    ],
    ["403 ACCESS_REFUSED - deletion of system exchange 'amq.topic'", (c) => c.deleteExchange('amq.topic')],
    [
      "403 ACCESS_REFUSED - deletion of system exchange 'oigy.events'",
      (c) => c.deleteExchange('oigy.events'),
    ],
    [
      '403 ACCESS_REFUSED - operation not permitted on the default exchange',
      (c) => c.bindQueue('q', '', 'k'),
    ],
    [
      "403 ACCESS_REFUSED - cannot publish to internal exchange 'oigy.events'",
      (c) => c.send('oigy.events', ''),
    ],
    [
      '403 ACCESS_REFUSED - only the broker publishes',
      (c) => c.bindExchange('oigy.events', 'amq.topic', '#'),
    ],
    [
      '403 ACCESS_REFUSED - only the broker publishes',
      (c) => c.assertExchange('x', 'topic', { alternateExchange: 'oigy.events' }),
    ],
    ["404 NOT_FOUND - no exchange 'x' in vhost '/'", (c) => c.bindQueue('q', 'x', '')],
    ["404 NOT_FOUND - no queue 'q' in vhost '/'", (c) => c.bindQueue('q', 'amq.direct', '')],
    ["406 PRECONDITION_FAILED - unknown exchange type 'nope'", (c) => c.assertExchange('x', 'nope')],
    ["406 PRECONDITION_FAILED - inequivalent arg 'type'", (c) => c.assertExchange('amq.topic', 'direct')],
    [
      "406 PRECONDITION_FAILED - invalid property 'non-durable'",
      (c) => c.assertQueue('q', { durable: false, arguments: QUORUM }),
    ],
    [
      '406 PRECONDITION_FAILED - Invalid x-match',
      (c) => c.bindExchange('amq.topic', 'amq.match', '', { 'x-match': 'most' }),
    ],
    [
      'accepted',
      (c) => Promise.all([c.deleteQueue('q'), c.deleteExchange('x'), c.unbindQueue('q', 'x', '')]),
    ],
    ['accepted', (c) => c.assertExchange('oigy.events', 'topic')],
  ])('%s', async (text, act) => {
    expect(await outcome(url, act)).toContain(text);
  });
});

test("a dead broker's exclusive queue can be declared anew", async () => {
  const [survivor, victim] = await startTestBrokers(2);
  const declare = (channel) => channel.assertQueue('mine', { exclusive: true });
  await declare(await channelTo(victim.amqpUrl));
  expect(await outcome(survivor.amqpUrl, declare)).toMatch(/^405/);
  await victim.stop();
  await expect.poll(() => outcome(survivor.amqpUrl, declare)).toBe('accepted');
});
