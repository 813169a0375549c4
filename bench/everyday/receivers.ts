/** The ways in which applications consume. */
import { receive } from '../load/index.ts';
import type { Stage } from './stage.ts';

/** Connects one consumer to all the queues. It gives `take` each body, with the index of its queue. */
export type Receiver = (
  stage: Stage,
  queues: readonly string[],
  take: (body: Buffer, queue: number) => void,
) => Promise<unknown>;

/** Acknowledges each message by itself. Without a prefetch, it asks for no acknowledgements. */
export function subscribed(prefetch?: number): Receiver {
  return async (stage, queues, take) => {
    const channel = await stage.channel('consumer');
    const noAck = prefetch === undefined;
    if (!noAck) await channel.prefetch(prefetch);
    for (const [at, queue] of queues.entries()) {
      await channel.consume(
        queue,
        (message) => {
          if (message === null) return;
          if (!noAck) channel.ack(message);
          take(message.content, at);
        },
        { noAck },
      );
    }
  };
}

/** Asks with basic.get again and again, until its channel is closed. */
export const polling: Receiver = async (stage, queues, take) => {
  const channel = await stage.channel('consumer');
  const ask = async (queue: string, at: number): Promise<never> => {
    for (;;) {
      const message = await channel.get(queue);
      if (message === false) continue;
      channel.ack(message);
      take(message.content, at);
    }
  };
  // After the time is over, a failure shows as messages that never arrive.
  Promise.all(queues.map(ask)).catch((error: unknown) => stage.isRunning && stage.fail(error));
};

export const fromAmqp10: Receiver = async (stage, queues, take) => {
  for (const [at, queue] of queues.entries()) {
    const onMessage = (body: Buffer, _: boolean, ack: () => void): void => {
      ack();
      take(body, at);
    };
    const watched = await receive('1.0', {
      url: stage.broker('consumer').amqpUrl,
      queue,
      prefetch: 100,
      onMessage,
    });
    stage.own(() => watched.close());
  }
};
