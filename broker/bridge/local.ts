/** The end of a bridge that is in this federation. */
import { BrokerError, type Client, ensureQueue } from '../core/index.ts';
import type { Delivery } from '../federation/index.ts';
import { Message } from '../model/index.ts';
import type { Attempt, Node, Outcome, Outlet, Taken } from './ends.ts';

/** With large messages, fewer than the window are on their way. */
const WINDOW_BYTES = 8 * 1024 * 1024;

export async function localInlet(
  client: Client,
  { queue = '', exchange }: Node,
  attempt: Attempt,
  take: (taken: Taken) => void,
): Promise<void> {
  // One that lost its bindings would stay empty, and the bridge would seem well.
  if (exchange === undefined) await ensureQueue(client, queue);
  const inHand = new Set<Delivery>();
  let bytes = 0;
  const deliver = (delivery: Delivery): void => {
    const { message } = delivery;
    inHand.add(delivery);
    bytes += message.size;
    const settle = (): void => {
      if (!inHand.delete(delivery)) return;
      bytes -= message.size;
      delivery.ack();
      subscription.wake();
    };
    take({ message, settle });
  };
  const sink = {
    credit: () => (bytes < WINDOW_BYTES ? attempt.window - inHand.size : 0),
    deliver,
    cancelled: () => attempt.fail(new Error(`the queue ${queue} was deleted`)),
  };
  const subscription = await client.consume(queue, sink, { exclusive: false, priority: 0 });
  attempt.onEnd(() => {
    void subscription.cancel();
    // An outage isn't held against the messages.
    for (const delivery of inHand) delivery.release();
    inHand.clear();
  });
  subscription.wake();
}

function addressed(message: Message, exchange: string, routingKey: string): Message {
  const { format, persistent, priority, ttlMs, properties, body } = message;
  return new Message(format, exchange, routingKey, persistent, priority, ttlMs, properties, body);
}

/** The window bounds what it publishes, so a congested queue needn't be waited for. */
export async function localOutlet(client: Client, { queue, exchange = '' }: Node): Promise<Outlet> {
  await (queue === undefined ? client.checkExchange(exchange) : ensureQueue(client, queue));
  const publish = async (message: Message, settled: (outcome: Outcome) => void): Promise<void> => {
    const receipt = { settled: (stored: boolean) => settled(stored ? 'confirmed' : 'full') };
    let result = client.publish(message, receipt);
    for (; result instanceof Promise; result = client.publish(message, receipt)) await result;
    if (result !== 'unroutable') return;
    if (queue !== undefined) throw new Error(`the queue ${queue} was deleted`);
    settled('confirmed');
  };
  let last = Promise.resolve();
  return (message, routingKey) =>
    new Promise((resolve, reject) => {
      last = last
        .then(() => publish(addressed(message, exchange, queue ?? routingKey), resolve))
        .catch((error: unknown) => {
          const isInvalid = error instanceof BrokerError && error.kind === 'PRECONDITION_FAILED';
          if (isInvalid) resolve({ refused: error.message });
          else reject(error as Error);
        });
    });
}
