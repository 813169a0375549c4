import type { Message } from '../model/index.ts';
import type { Delivery } from './api.ts';

/** The same delivery, showing another message. */
export function withMessage(delivery: Delivery, message: Message): Delivery {
  const { redelivered, returns, publishedAtMs } = delivery;
  return {
    message,
    redelivered,
    returns,
    publishedAtMs,
    ack: () => delivery.ack(),
    reject: () => delivery.reject(),
    requeue: () => delivery.requeue(),
    release: () => delivery.release(),
    giveBack: () => delivery.giveBack(),
  };
}
