import { Message } from '../../model/index.ts';
import type { Segment } from '../log/index.ts';
import type { Account } from './slots.ts';

/** Where a `Message` object is already cached and written, so that adding it to another copy shares its body. */
export class Location {
  account: Account | undefined = undefined;
  segment: Segment | undefined = undefined;
  offset = 0;
}

export function locationOf(message: Message): Location {
  return (message.stored ??= new Location()) as Location;
}

/** Copies of these messages in one buffer of their own, so that they pin nothing else. */
export function repack(messages: ReadonlySet<Message>): Map<Message, Message> {
  let bytes = 0;
  for (const message of messages) bytes += message.size;
  const packed = Buffer.allocUnsafeSlow(bytes);
  let end = 0;
  const pack = (part: Buffer): Buffer => packed.subarray(end, (end += part.copy(packed, end)));
  const copies = new Map<Message, Message>();
  for (const message of messages) {
    const { format, exchange, routingKey, persistent, priority, ttlMs } = message;
    const parts = [pack(message.properties), pack(message.body)] as const;
    copies.set(message, new Message(format, exchange, routingKey, persistent, priority, ttlMs, ...parts));
  }
  return copies;
}
