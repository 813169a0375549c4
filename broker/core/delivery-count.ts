import { withHeaders } from '../convert/index.ts';
import type { Delivery } from '../federation/index.ts';

/** A quorum queue's delivery, which says in a header how often the message has come back, if it has. */
export function withDeliveryCount(delivery: Delivery): Delivery {
  const { message, redelivered, returns } = delivery;
  if (returns === 0) return delivery;
  return {
    message: withHeaders(message, new Map([['x-delivery-count', { type: 'l', value: BigInt(returns) }]])),
    redelivered,
    returns,
    ack: () => delivery.ack(),
    reject: () => delivery.reject(),
    requeue: () => delivery.requeue(),
    release: () => delivery.release(),
  };
}
