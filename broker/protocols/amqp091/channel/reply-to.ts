import { changeProperties, decodeProperties } from '../../../codec/amqp091/index.ts';
import { withProperties } from '../../../codec/convert/index.ts';
import { DIRECT_REPLY_TO } from '../../../core/index.ts';
import type { Message } from '../../../model/index.ts';
import { failedPrecondition } from '../errors.ts';

/** The bit in the first byte of the property flags that says whether `reply-to` is present. */
const HAS_REPLY_TO = 0x02;
const DIRECT_REPLY_BYTES = Buffer.from(DIRECT_REPLY_TO);

/** Direct reply-to: replaces `amq.rabbitmq.reply-to` in a request by the address of its channel's reply consumer. */
export function withReplyAddress(message: Message, address: string | undefined): Message {
  const { properties } = message;
  if (((properties[0] ?? 0) & HAS_REPLY_TO) === 0 || !properties.includes(DIRECT_REPLY_BYTES)) return message;
  if (decodeProperties(properties).replyTo !== DIRECT_REPLY_TO) return message;
  if (address === undefined) throw failedPrecondition('fast reply consumer does not exist');
  return withProperties(message, changeProperties(properties, { replyTo: address }));
}
