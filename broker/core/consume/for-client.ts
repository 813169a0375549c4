import { withHeaders } from '../../codec/convert/index.ts';
import { type Delivery, withMessage } from '../../federation/index.ts';
import { withoutBlindKeys } from '../routing/index.ts';

/** A delivery as clients get it: without its BCC keys, and for a quorum queue with a header that counts its returns. */
export function forClient(delivery: Delivery, showsCount: boolean): Delivery {
  const { returns } = delivery;
  let message = withoutBlindKeys(delivery.message);
  if (showsCount && returns > 0)
    message = withHeaders(message, new Map([['x-delivery-count', { type: 'l', value: BigInt(returns) }]]));
  return message === delivery.message ? delivery : withMessage(delivery, message);
}
