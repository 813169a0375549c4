import { isUtf8 } from 'node:buffer';
import { Message, MessageFormat, NO_TTL } from '../../model/index.ts';
import { decodeProperties, encodeProperties, type Field, type Table } from '../amqp091/index.ts';
import { Code, HeaderField, Property, Sections, type Value, values } from '../amqp10/index.ts';
import { queueOfAddress } from './address.ts';
import { DEATHS_ANNOTATION, DEATHS_HEADER, deathsIn, fieldOfDeaths } from './deaths.ts';
import { fieldOf, fitsShortText, tableOf, uuidText } from './fields.ts';

const { lookUp, textOf } = values;

/** The `type` of a 0-9-1 message whose body is encoded 1.0 sections. */
export const ENCODED_BODY_TYPE = 'amqp-1.0';
/** The annotations that carry 0-9-1's `type` property and `CC` header, for which 1.0 has no other place. */
export const TYPE_ANNOTATION = 'x-basic-type';
export const CC_ANNOTATION = 'x-cc';

const NO_HEADERS: Table = new Map();
const NO_SECTIONS = new Sections(Buffer.alloc(0));

/** Returns a message as a 0-9-1 consumer gets it. One that was published over 1.0 is converted. */
export function toAmqp091(message: Message): Message {
  if (message.format === MessageFormat.amqp091) return message;
  const outer = new Sections(message.properties);
  const bare = new Sections(message.body);
  const headers = headersIn(outer, bare);
  const text = (index: number): string | undefined => shortText(textOf(bare.properties[index]));
  const replyTo = textOf(bare.properties[Property.replyTo]);
  const userId = bare.properties[Property.userId];
  const created = bare.properties[Property.creationTime];
  const encoded = bare.bodyCode === Code.amqpValue || bare.bodyCode === Code.amqpSequence;
  const properties = encodeProperties({
    messageId: convertId(bare.properties[Property.messageId], 'x-message-id', headers),
    correlationId: convertId(bare.properties[Property.correlationId], 'x-correlation-id', headers),
    headers: headers.size > 0 ? headers : undefined,
    contentType: text(Property.contentType),
    contentEncoding: text(Property.contentEncoding),
    deliveryMode: outer.header[HeaderField.durable]?.value === true ? 2 : undefined,
    priority: outer.header[HeaderField.priority]?.type === 'ubyte' ? message.priority : undefined,
    replyTo: replyTo === undefined ? undefined : shortText(queueOfAddress(replyTo)),
    expiration: message.ttlMs === NO_TTL ? undefined : String(message.ttlMs),
    timestamp: created?.type === 'timestamp' ? created.value / 1000n : undefined,
    type: encoded ? ENCODED_BODY_TYPE : shortText(textOf(lookUp(outer.annotations, TYPE_ANNOTATION))),
    userId:
      userId?.type === 'binary' && isUtf8(userId.value) ? shortText(userId.value.toString()) : undefined,
    appId: text(Property.groupId),
  });
  const body = encoded ? message.body.subarray(bare.bodyStart) : bare.data();
  const { exchange, routingKey, persistent, priority, ttlMs } = message;
  const format = MessageFormat.amqp091;
  return new Message(format, exchange, routingKey, persistent, priority, ttlMs, properties, body);
}

/** Returns the headers that routing sees. For 1.0 they are the application properties and `x-` annotations. */
export function headersOf(message: Message): Table {
  if (message.format === MessageFormat.amqp091)
    return decodeProperties(message.properties).headers ?? NO_HEADERS;
  return headersIn(new Sections(message.properties), new Sections(message.body));
}

/** Like `headersOf` for a 1.0 message, but without its application properties, which may have any name, even `CC`. */
export function annotationsOf(message: Message): Table {
  return headersIn(new Sections(message.properties), NO_SECTIONS);
}

function headersIn(outer: Sections, bare: Sections): Map<string, Field> {
  const headers = tableOf(bare.applicationProperties);
  for (const [name, field] of tableOf(outer.annotations)) {
    if (name === CC_ANNOTATION) headers.set('CC', field);
    else if (name.startsWith('x-') && name !== TYPE_ANNOTATION) headers.set(name, field);
  }
  const deaths = deathsIn(lookUp(outer.annotations, DEATHS_ANNOTATION));
  if (deaths !== undefined) headers.set(DEATHS_HEADER, fieldOfDeaths(deaths)).delete(DEATHS_ANNOTATION);
  return headers;
}

function shortText(text: string | undefined): string | undefined {
  return fitsShortText(text) ? text : undefined;
}

/** An id that can't be a short string goes into a header instead. */
function convertId(id: Value | undefined, header: string, headers: Map<string, Field>): string | undefined {
  if (id === undefined || id.type === 'null') return undefined;
  if (id.type === 'uuid') return uuidText(id.value);
  if (id.type === 'ulong') return String(id.value);
  const text = shortText(textOf(id));
  if (text === undefined)
    headers.set(header, id.type === 'binary' ? { type: 'x', value: id.value } : fieldOf(id));
  return text;
}
