/** What a bridge changes in a message: it notes where the message has been, and takes out the publisher's login. */
import { createHash } from 'node:crypto';
import {
  Code,
  encodeValues,
  headersOf,
  Property,
  Sections,
  textField,
  values,
  withHeaders,
} from '../convert/index.ts';
import { Message, MessageFormat } from '../model/index.ts';
import { changeProperties } from '../table/index.ts';
import type { Node } from './ends.ts';

const VIA = 'x-oigy-via';
export const MOST_STAMPS = 64;

/** Short, and tells nothing of hosts and names. An exchange is another place for each routing key. */
export function stampOf(broker: string, { queue, exchange, address }: Node, routingKey: string): string {
  const place = exchange === undefined ? [queue, address] : [null, null, exchange, routingKey];
  return createHash('sha256')
    .update(JSON.stringify([broker, place]))
    .digest('base64url')
    .slice(0, 11);
}

export function stampsIn(message: Message): string[] {
  const field = headersOf(message).get(VIA);
  return field?.type === 'S' ? field.value.toString().split(' ') : [];
}

/** A broker refuses a message that names another user than the one who sends it. */
function withoutUser(message: Message): Message {
  const { format, exchange, routingKey, persistent, priority, ttlMs } = message;
  let { properties, body } = message;
  if (format === MessageFormat.amqp091) properties = changeProperties(properties, { userId: undefined });
  else {
    const bare = new Sections(body);
    if (bare.properties[Property.userId]?.type !== 'binary') return message;
    const application = bare.applicationProperties;
    const head = encodeValues(
      values.composite(Code.properties, bare.properties.with(Property.userId, values.NULL)),
      application.length > 0
        ? values.described(Code.applicationProperties, values.map(application))
        : undefined,
    );
    body = Buffer.concat([head, body.subarray(bare.bodyStart)]);
  }
  return new Message(format, exchange, routingKey, persistent, priority, ttlMs, properties, body);
}

/** The source has routed by `CC` already, and its keys would mean other queues at the target. */
export function stamped(message: Message, stamps: readonly string[]): Message {
  const changes = new Map([
    [VIA, textField([...new Set(stamps)].join(' '))],
    ['CC', undefined],
  ]);
  return withHeaders(withoutUser(message), changes);
}

export function withRefusal(message: Message, reason: string): Message {
  const changes = new Map([
    ['x-oigy-refused', textField(reason)],
    ['x-oigy-routing-key', textField(message.routingKey)],
    ['CC', undefined],
  ]);
  return withHeaders(message, changes);
}
