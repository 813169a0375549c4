/** Bridges between broker processes and a real RabbitMQ, in both directions and over both protocols at once. */
import { expect, onTestFinished, test } from 'vitest';
import { startRabbitMqCluster } from '../../bench/rabbitmq/server.ts';
import { channelTo } from '../support/clients.ts';
import { apiOf, fill, numbered } from '../support/api.ts';
import { startCluster } from '../support/program.ts';

const PROTOCOLS = ['0-9-1', '1.0'];
const BATCH = 1500;

test('nothing is lost when RabbitMQ is stopped and started, or when the bridges lose their broker', {
  timeout: 300_000,
}, async () => {
  const [rabbits, cluster] = await Promise.all([
    startRabbitMqCluster(1, { configuration: ['max_message_size = 100000'] }),
    startCluster({ names: ['a', 'b', 'c'] }),
  ]);
  onTestFinished(() => rabbits.close());
  const [rabbit] = rabbits.nodes;
  const [home, other] = cluster.brokers;
  const api = apiOf(other);
  const here = await channelTo(other.amqpUrl);
  let there = await channelTo(rabbit.amqpUrl);
  const quorum = { arguments: { 'x-queue-type': 'quorum' } };
  for (const protocol of PROTOCOLS) {
    const remote = { url: rabbit.amqpUrl, protocol };
    for (const queue of [`up ${protocol}`, `down ${protocol}`]) {
      await there.assertQueue(queue, quorum);
      await here.assertQueue(queue);
    }
    const [up, down] = [{ queue: `up ${protocol}` }, { queue: `down ${protocol}` }];
    await apiOf(home).put(`bridges/%2F/up-${protocol}`, {
      source: up,
      target: { ...remote, ...up },
      prefetch: 20,
    });
    await apiOf(home).put(`bridges/%2F/down-${protocol}`, {
      source: { ...remote, ...down },
      target: down,
      prefetch: 20,
    });
  }
  const states = async () => (await api.get('bridges')).map(({ state }) => state);
  const all = (state: string) => [state, state, state, state];
  let sent = 0;
  /** Returns while the bridges are still at work on them. */
  const send = async (ways = ['up', 'down']) => {
    const bodies = numbered(BATCH, sent);
    sent += BATCH;
    await Promise.all(
      PROTOCOLS.flatMap((protocol) =>
        ways.map((way) => fill(way === 'up' ? here : there, `${way} ${protocol}`, bodies)),
      ),
    );
    return bodies;
  };
  await expect.poll(states).toEqual(all('running'));

  // RabbitMQ closes the channel or link on the large one. It must hold up none behind it, and repeat none before it.
  for (const protocol of PROTOCOLS) {
    await fill(here, `up ${protocol}`, [...numbered(15), 'x'.repeat(200_000), ...numbered(15, 15)]);
    await expect
      .poll(() => api.get(`bridges/%2F/up-${protocol}`))
      .toMatchObject({ forwarded: 30, refused: 1 });
    expect(await there.purgeQueue(`up ${protocol}`)).toEqual({ messageCount: 30 });
  }

  const beforeStop = await send();
  await rabbit.terminate();
  await expect.poll(states).toEqual(all('waiting'));
  const meanwhile = await send(['up']);
  await rabbit.start();
  await expect.poll(states).toEqual(all('running'));
  there = await channelTo(rabbit.amqpUrl);

  const beforeKill = await send();
  await home.kill();
  const afterKill = await send();

  for (const protocol of PROTOCOLS) {
    for (const [way, channel, more] of [
      ['up', there, meanwhile],
      ['down', here, []],
    ] as const) {
      const missing = new Set([...beforeStop, ...more, ...beforeKill, ...afterKill]);
      await channel.consume(`${way} ${protocol}`, ({ content }) => missing.delete(String(content)), {
        noAck: true,
      });
      await expect
        .poll(() => ({ way, protocol, missing: missing.size }), { timeout: 90_000 })
        .toEqual({ way, protocol, missing: 0 });
    }
    const aside = async () => (await api.call('GET', `queues/%2F/oigy.bridge.up-${protocol}.refused`)).body;
    await expect.poll(aside).toMatchObject({ messages: 1 });
  }
  expect((await api.get('bridges')).map(({ node }) => node)).not.toContain(home.name);
});
