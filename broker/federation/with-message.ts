import { type Message, NO_MESSAGE } from '../model/index.ts';
import type { Delivery } from './api.ts';

/** The same delivery, showing another message. */
export function withMessage(delivery: Delivery, message: Message): Delivery {
  const { redelivered, returns, publishedAtMs } = delivery;
  const shown = {
    message,
    redelivered,
    returns,
    publishedAtMs,
    ack: () => delivery.ack(),
    reject: () => delivery.reject(),
    requeue: () => delivery.requeue(),
    release: () => delivery.release(),
    giveBack: () => delivery.giveBack(),
    forgetMessage(): void {
      shown.message = NO_MESSAGE;
      delivery.forgetMessage?.();
    },
  };
  return shown;
}
