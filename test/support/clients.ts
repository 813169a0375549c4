import amqp from 'amqplib';
import { onTestFinished, vi } from 'vitest';

let names = 0;

export const freshName = () => `name-${++names}`;

/** A 0-9-1 connection that closes with the test. */
export async function connectAmqplib(url: string, options = {}) {
  const connection = await amqp.connect(url, { noDelay: true, ...options });
  connection.on('error', () => {});
  onTestFinished(() => connection.close().catch(() => {}));
  return connection;
}

/** A confirm channel on a connection of its own. */
export async function channelTo(url: string, options = {}) {
  const connection = await connectAmqplib(url, options);
  const channel = await connection.createConfirmChannel();
  const failed = new Promise<Error & { code: number }>((resolve) => channel.on('error', resolve));
  return Object.assign(channel, {
    failed,
    model: connection,
    disconnect: () => connection.close(),
    another: () => connection.createChannel(),
    /** Resolves with the confirm. */
    send: (exchange, key, options = {}) =>
      new Promise<void>((resolve, reject) => {
        channel.publish(exchange, key, Buffer.from(key), options, (error) =>
          error ? reject(error) : resolve(),
        );
      }),
    count: async (queue) => (await channel.checkQueue(queue)).messageCount,
  });
}

export type TestChannel = Awaited<ReturnType<typeof channelTo>>;

/** The code and text with which the broker closes a new channel for doing this, or "accepted". */
export async function outcome(url: string, act: (channel: TestChannel) => Promise<unknown>) {
  const channel = await channelTo(url);
  try {
    await act(channel);
    return 'accepted';
  } catch {
    const { code, message } = await channel.failed;
    return `${code} ${/with message "(.*)"$/s.exec(message)?.[1]}`;
  }
}

/** Waits for a queue's next message, and leaves it unacknowledged. */
export function nextIn(channel: TestChannel, queue: string) {
  return vi.waitUntil(() => channel.get(queue), { timeout: 30_000, interval: 10 });
}
