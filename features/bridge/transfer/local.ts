/** The source and the target in this federation. They use the core's client API directly, without a socket. */
import { textField, withHeaders } from '../../../broker/codec/convert/index.ts';
import { BrokerError, type Client, ensureQueue } from '../../../broker/core/index.ts';
import type { Delivery } from '../../../broker/federation/index.ts';
import { Message, NO_TTL } from '../../../broker/model/index.ts';
import { ARRIVAL_HEADER } from '../bridged.ts';
import type { BridgeAttempt } from './attempt.ts';
import { isOwnRouteRefused, type EndConfig, type Outcome, type Target, type Receive } from './ends.ts';

async function findQueue(client: Client, queue: string, end: EndConfig): Promise<void> {
  await (end.declare === false ? client.checkQueue(queue) : ensureQueue(client, queue, end.arguments));
}

export async function openLocalSource(
  client: Client,
  end: EndConfig,
  attempt: BridgeAttempt,
  take: Receive,
): Promise<void> {
  const { queue = '', exchange } = end;
  // A queue that is fed by an exchange isn't declared again: without its bindings it would silently stay empty.
  if (exchange === undefined) await findQueue(client, queue, end);
  const unacked = new Set<Delivery>();
  let bytes = 0;
  const deliver = (delivery: Delivery): void => {
    const { message } = delivery;
    unacked.add(delivery);
    bytes += message.size;
    const settle = (): void => {
      if (!unacked.delete(delivery)) return;
      bytes -= message.size;
      delivery.ack();
      // The wake-up is deferred, because a message that has looped is settled from inside its own delivery.
      queueMicrotask(() => subscription.wake());
    };
    take({ message, settle });
  };
  const sink = {
    credit: () => (bytes < attempt.windowBytes ? attempt.window - unacked.size : 0),
    deliver,
    cancelled: () => attempt.fail(new Error(`the queue ${queue} was deleted`)),
  };
  const subscription = await client.consume(queue, sink, { exclusive: false, priority: 0 });
  attempt.onEnd(() => {
    void subscription.cancel();
    // Releasing doesn't count as a failed delivery, so an outage can't use up a message's delivery limit.
    for (const delivery of unacked) delivery.release();
    unacked.clear();
  });
  subscription.wake();
}

/** Resolves with false if no queue takes the message. Otherwise it resolves with true, and `stored` is called later. */
async function publish(
  client: Client,
  message: Message,
  stored: (isStored: boolean, cause?: string) => void,
): Promise<boolean> {
  const receipt = { settled: stored };
  let result = client.publish(message, receipt);
  for (; result instanceof Promise; result = client.publish(message, receipt)) await result;
  return result !== 'unroutable';
}

/** This target ignores back-pressure, as the bridge's window bounds what it publishes. Each message gets an outcome. */
export async function openLocalTarget(
  client: Client,
  end: EndConfig,
  attempt: BridgeAttempt,
): Promise<Target> {
  const { queue, exchange } = end;
  if (queue !== undefined) await findQueue(client, queue, end);
  else if (exchange) await client.checkExchange(exchange);
  let last = Promise.resolve();
  const send = async (message: Message, done: (outcome: Outcome) => void): Promise<void> => {
    try {
      // A queue may call the receipt synchronously, and the bridge must not re-enter the queue from there.
      const stored = (isStored: boolean, refused?: string): void =>
        queueMicrotask(() => done(refused === undefined ? (isStored ? 'confirmed' : 'full') : { refused }));
      if (await publish(client, message, stored)) return;
      if (queue !== undefined) throw new Error(`the queue ${queue} was deleted`);
      done('confirmed');
    } catch (error) {
      const isOwn =
        error instanceof BrokerError &&
        (error.kind === 'PRECONDITION_FAILED' || isOwnRouteRefused(end, error.message));
      if (isOwn) return done({ refused: error.message });
      attempt.fail(error);
      done('failed');
    }
  };
  return { send: (message, done) => void (last = last.then(() => send(message, done))) };
}

/** Stores a message that can't be forwarded in the given queue. It is made persistent, and its TTL is removed. */
export async function setAside(
  client: Client,
  queue: string,
  received: Message,
  reason: string,
): Promise<void> {
  const headers = new Map([
    ['x-oigy-refused', textField(reason)],
    ['x-oigy-exchange', textField(received.exchange)],
    ['x-oigy-routing-key', textField(received.routingKey)],
    [ARRIVAL_HEADER, undefined],
    ['CC', undefined],
    ['BCC', undefined],
  ]);
  const { format, priority, properties, body } = withHeaders(received, headers);
  const message = new Message(format, '', queue, true, priority, NO_TTL, properties, body);
  await ensureQueue(client, queue);
  const isStored = await new Promise<boolean>((resolve, reject) => {
    publish(client, message, resolve).then((isRouted) => isRouted || resolve(false), reject);
  });
  if (!isStored) throw new Error(`neither the target nor ${queue} takes a message: ${reason}`);
}
