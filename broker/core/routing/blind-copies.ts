/**
 * `BCC` keys stay with a stored 0-9-1 message, to route it when it dies. They are kept in front of its properties,
 * behind property flags that no client may send, so one bit tells whether a message has any. A stored format.
 */
import { withProperties } from '../../codec/convert/index.ts';
import { type Message, MessageFormat } from '../../model/index.ts';
import { WireReader, WireWriter } from '../../codec/amqp091/index.ts';

const BLIND_FLAG = 0x0002;
/** The prefix is two bytes of flags and four for the length of the keys. */
const PREFIX_BYTES = 6;

function hasBlindKeys({ format, properties }: Message): boolean {
  return ((properties[1] ?? 0) & BLIND_FLAG) !== 0 && format === MessageFormat.amqp091;
}

const endOfKeys = (properties: Buffer): number => PREFIX_BYTES + properties.readUInt32BE(2);

/** Makes the stored form of a message. It is not valid AMQP, so only queues may be given it. */
export function withBlindKeys(message: Message, keys: readonly string[]): Message {
  if (keys.length === 0) return message;
  const list = new WireWriter();
  for (const key of keys) list.shortText(key);
  const bytes = list.finish();
  const prefix = new WireWriter().u16(BLIND_FLAG).u32(bytes.length).finish();
  return withProperties(message, Buffer.concat([prefix, bytes, message.properties]));
}

/** Every message that comes out of a queue must pass through this before its properties are read. */
export function withoutBlindKeys(stored: Message): Message {
  if (!hasBlindKeys(stored)) return stored;
  return withProperties(stored, stored.properties.subarray(endOfKeys(stored.properties)));
}

export function blindKeysOf(stored: Message): string[] {
  const keys: string[] = [];
  if (!hasBlindKeys(stored)) return keys;
  const input = new WireReader(stored.properties.subarray(PREFIX_BYTES, endOfKeys(stored.properties)));
  while (input.remaining > 0) keys.push(input.shortText());
  return keys;
}
