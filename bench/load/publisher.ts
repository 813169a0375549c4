import { connect091, type WatchedConnection } from './connections.ts';
import type { Ledger } from './ledger.ts';
import { pace } from './pace.ts';

const MAX_IN_FLIGHT = 5000;

export interface Publisher extends WatchedConnection {
  readonly unconfirmed: number;
  /** The most publishes that ever waited for a confirm at once. */
  readonly mostUnconfirmed: number;
  /** Publishes up to `count` messages at once, as far as the limit on unconfirmed ones allows. */
  burst(count: number): void;
  /** Publishes at this rate from now on. 0 stops. */
  setRate(perSecond: number): void;
}

/** Starts an amqplib client that publishes the ledger's messages to a queue, persistent and with confirms. */
export async function startPublisher(url: string, queue: string, ledger: Ledger): Promise<Publisher> {
  const { model, watched } = await connect091(url);
  const channel = await model.createConfirmChannel();
  channel.on('error', watched.drop);
  let stopPacing: (() => void) | undefined;

  function publish(): boolean {
    if (watched.dropped !== undefined || publisher.unconfirmed >= MAX_IN_FLIGHT) return false;
    const { number, body } = ledger.send();
    publisher.mostUnconfirmed = Math.max(publisher.mostUnconfirmed, ++publisher.unconfirmed);
    channel.sendToQueue(queue, body, { persistent: true }, (error: unknown) => {
      publisher.unconfirmed--;
      if (!error) ledger.confirm(number);
      // amqplib also calls back with an error for each publish that a closing channel leaves unanswered.
      else if (error instanceof Error && error.message === 'message nacked') ledger.refuse(number);
    });
    return true;
  }

  const publisher = Object.assign(watched, {
    unconfirmed: 0,
    mostUnconfirmed: 0,
    burst(count: number): void {
      for (let left = count; left > 0 && publish(); ) left--;
    },
    setRate(perSecond: number): void {
      stopPacing?.();
      stopPacing = perSecond > 0 ? pace(perSecond, publish) : undefined;
    },
  });
  watched.closing.on(() => publisher.setRate(0));
  return publisher;
}
