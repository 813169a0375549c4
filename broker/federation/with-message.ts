import { type Message, NO_MESSAGE } from '../model/index.ts';
import type { Delivery } from './api.ts';

/** Wraps a delivery so that its consumer sees another message, such as one with added headers. */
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
