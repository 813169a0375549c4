import { Deque } from '../../runtime/index.ts';
import { type Protocol, receive, type WatchedConnection } from './connections.ts';
import type { Ledger } from './ledger.ts';
import { pace } from './pace.ts';

export interface ConsumerOptions {
  readonly protocol: Protocol;
  readonly prefetch: number;
  /** The rate of acknowledgements, which with the prefetch limits the rate of deliveries. Undefined: no limit. */
  readonly perSecond?: number;
}

export interface Consumer extends WatchedConnection {
  /** Acknowledges at once from now on. */
  hurry(): void;
}

/** Starts a consumer that records each delivery in the ledger and acknowledges it. */
export async function startConsumer(
  url: string,
  queue: string,
  ledger: Ledger,
  { protocol, prefetch, perSecond }: ConsumerOptions,
): Promise<Consumer> {
  const pendingAcks = new Deque<() => void>();
  let paced = perSecond !== undefined;
  const connection = await receive(protocol, {
    url,
    queue,
    prefetch,
    onMessage(body, redelivered, ack) {
      ledger.deliver(body, redelivered, performance.now());
      if (paced) pendingAcks.push(ack);
      else ack();
    },
  });

  function ackOne(): boolean {
    const ack = connection.dropped === undefined ? pendingAcks.shift() : undefined;
    ack?.();
    return ack !== undefined;
  }

  const stopPacing = perSecond === undefined ? undefined : pace(perSecond, ackOne);
  connection.closing.on(() => {
    stopPacing?.();
    // Later acks are held back for good, because amqplib throws on an ack for a closing channel.
    paced = true;
  });
  const hurry = (): void => {
    stopPacing?.();
    paced = false;
    while (ackOne());
  };
  return Object.assign(connection, { hurry });
}
