import { vi } from 'vitest';
import { freshName, type TestChannel } from '../../support/clients.ts';

export async function declared(channel: TestChannel, type: string, args = {}) {
  return (await channel.assertExchange(freshName(), type, { arguments: args })).exchange;
}

/** A new queue, with one binding for each table of arguments. A table's `key` is the routing key. */
export async function subscribe(channel: TestChannel, exchange: string, ...bindings) {
  const { queue } = await channel.assertQueue(freshName());
  for (const { key = '', ...args } of bindings) await channel.bindQueue(queue, exchange, key, args);
  return queue;
}

export async function publishAll(channel: TestChannel, exchange: string, bodies: string[], options = {}) {
  for (const body of bodies) channel.publish(exchange, options.key ?? '', Buffer.from(body), options);
  await channel.waitForConfirms();
}

/** Takes all that is in the queue now. */
export async function bodiesIn(channel: TestChannel, queue: string) {
  const count = await channel.count(queue);
  const bodies: string[] = [];
  if (count === 0) return bodies;
  const take = ({ content }) => bodies.push(content.toString());
  const { consumerTag } = await channel.consume(queue, take, { noAck: true });
  await vi.waitUntil(() => bodies.length >= count, { timeout: 30_000, interval: 2 });
  await channel.cancel(consumerTag);
  return bodies;
}

export function confirmOf(channel: TestChannel, exchange: string, body: string | Buffer) {
  return new Promise((resolve) =>
    channel.publish(exchange, '', Buffer.from(body), {}, (error) => resolve(error ? 'nack' : 'ack')),
  );
}
