/** The targets of publishing links. They turn a 1.0 message into the broker's `Message`, and publish it to the core. */
import { decodeText, view } from '../../../runtime/index.ts';
import { HeaderField, Property, type Sections, values } from '../../codec/amqp10/index.ts';
import { fitsShortText } from '../../codec/convert/index.ts';
import { type Client, ensureQueue, type PublishResult } from '../../core/index.ts';
import type { Receipt } from '../../federation/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../model/index.ts';
import { type Address, parseAddress } from './address.ts';
import { AmqpError, isKind } from './errors.ts';
import { MAX_OUTER_BYTES } from './limits.ts';
import type { Target } from './publisher-link.ts';

/** Declares the queue that a bare name stands for. It may exist as another's exclusive queue, which is fine. */
export async function ensureBareName(client: Client, name: string): Promise<void> {
  try {
    await ensureQueue(client, name);
  } catch (error) {
    if (!isKind(error, 'RESOURCE_LOCKED')) throw error;
  }
}

/** The target of a link that was attached to one queue or exchange. */
export class FixedTarget implements Target {
  constructor(
    private readonly client: Client,
    private readonly address: Address,
  ) {}

  get isQueue(): boolean {
    return this.address.kind !== 'exchange';
  }

  publish(sections: Sections, receipt: Receipt): PublishResult {
    return this.client.publish(messageOf(sections, this.address, this.client), receipt);
  }
}

/** The target of a link without an address, which routes each message by its `to` property. */
export class RelayTarget implements Target {
  readonly isQueue = false;
  private last: { readonly to: string; readonly address: Address } | undefined = undefined;
  /** The receipt of the last message for which a queue was declared, so that its retry doesn't declare it again. */
  private madeFor: Receipt | undefined = undefined;

  constructor(private readonly client: Client) {}

  publish(sections: Sections, receipt: Receipt): PublishResult {
    const to = values.textOf(sections.properties[Property.to]);
    if (to === undefined) {
      const description = "a message on a link without a target needs a 'to' address";
      throw new AmqpError('amqp:precondition-failed', description);
    }
    if (this.last?.to !== to) this.last = { to, address: parseAddress(to) };
    const { address } = this.last;
    const result = this.client.publish(messageOf(sections, address, this.client), receipt);
    if (result !== 'unroutable' || address.kind !== 'name' || this.madeFor === receipt) return result;
    this.madeFor = receipt;
    return ensureBareName(this.client, address.routingKey);
  }
}

function subjectKey(properties: Sections['properties']): string {
  const subject = values.textOf(properties[Property.subject]) ?? '';
  if (fitsShortText(subject)) return subject;
  throw new AmqpError('amqp:invalid-field', 'a subject that is the routing key has at most 255 bytes');
}

function messageOf(sections: Sections, address: Address, client: Client): Message {
  const { bareStart, properties } = sections;
  if (bareStart > MAX_OUTER_BYTES) {
    const description = `a message's header and annotations are over the limit of ${MAX_OUTER_BYTES} bytes`;
    throw new AmqpError('amqp:resource-limit-exceeded', description);
  }
  const userId = properties[Property.userId];
  const { user } = client;
  const isClaimed = userId?.type === 'binary' && userId.value.length > 0;
  if (isClaimed && decodeText(userId.value) !== user.name && !client.impersonates) {
    const description = `a message's user-id must be the login name, '${user.name}'`;
    throw new AmqpError('amqp:unauthorized-access', description);
  }
  const routingKey = address.bySubject ? subjectKey(properties) : address.routingKey;
  return messageIn(sections, address.exchange, routingKey);
}

/** Wraps a 1.0 message as the broker stores it, without copying its bytes. Bridges use this too. */
export function messageIn(sections: Sections, exchange: string, routingKey: string): Message {
  const { bytes, bareStart, header } = sections;
  const priority = header[HeaderField.priority];
  const ttl = header[HeaderField.ttl];
  return new Message(
    MessageFormat.amqp10,
    exchange,
    routingKey,
    header[HeaderField.durable]?.value === true,
    priority?.type === 'ubyte' ? priority.value : 0,
    ttl?.type === 'uint' ? ttl.value : NO_TTL,
    view(bytes, 0, bareStart),
    view(bytes, bareStart, bytes.length),
  );
}
