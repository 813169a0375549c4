import { DecodeError, encodeText, isText } from '../../../runtime/index.ts';
import { type Message, MessageFormat } from '../../model/index.ts';
import { decodeProperties, type Properties } from '../amqp091/index.ts';
import {
  Code,
  encodeValues,
  type Entry,
  HeaderField,
  Property,
  Sections,
  type Value,
  values,
} from '../amqp10/index.ts';
import { queueAddress } from './address.ts';
import { DEATHS_ANNOTATION, DEATHS_HEADER, deathsIn, valueOfDeaths } from './deaths.ts';
import { valueOf } from './fields.ts';
import { CC_ANNOTATION, ENCODED_BODY_TYPE, TYPE_ANNOTATION } from './to-amqp091.ts';

const { binary, composite, described, map, string, stringOrBinary, symbol } = values;

const UUID_URN = /^urn:uuid:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const DATA_START_BYTES = 8;

/** The parts of a message for a 1.0 consumer. The adapter adds what differs between deliveries, such as their count. */
interface Amqp10Parts {
  /** What the publisher asked for. `Message.persistent` can differ, as a quorum queue stores every message. */
  readonly durable: boolean;
  /** Undefined if the publisher set none: 1.0's default is 4, and 0-9-1's is 0. */
  readonly priority: number | undefined;
  readonly annotations: readonly Entry[];
  /** The bare message and the footer, in pieces, so that a large body isn't copied. */
  readonly bare: readonly Buffer[];
}

/** Prepares a message for a 1.0 consumer or a selector. One that was published over 0-9-1 is converted. */
export function toAmqp10(message: Message): Amqp10Parts {
  if (message.format === MessageFormat.amqp10) {
    const { header, annotations } = new Sections(message.properties);
    const priority = header[HeaderField.priority]?.type === 'ubyte' ? message.priority : undefined;
    const durable = header[HeaderField.durable]?.value === true;
    return { durable, priority, annotations, bare: [message.body] };
  }
  const properties = decodeProperties(message.properties);
  const annotations: Entry[] = [];
  const application: Entry[] = [];
  for (const [name, field] of properties.headers ?? []) {
    // A name that isn't UTF-8 can't be the key of an annotation or an application property.
    if (!isText(name)) continue;
    const deaths =
      name === DEATHS_HEADER && !properties.headers?.has(DEATHS_ANNOTATION) && deathsIn(valueOf(field));
    if (deaths) annotations.push([symbol(DEATHS_ANNOTATION), valueOfDeaths(deaths)]);
    else if (name.startsWith('x-')) annotations.push([symbol(name), valueOf(field)]);
    else if (name === 'CC' && field.type === 'A') annotations.push([symbol(CC_ANNOTATION), valueOf(field)]);
    else if (field.type !== 'A' && field.type !== 'F') application.push([string(name), valueOf(field)]);
  }
  if (properties.type !== undefined && !properties.headers?.has(TYPE_ANNOTATION)) {
    annotations.push([symbol(TYPE_ANNOTATION), stringOrBinary(properties.type)]);
  }
  const head = encodeValues(
    propertiesSection(properties),
    application.length > 0 ? described(Code.applicationProperties, map(application)) : undefined,
  );
  const encoded = properties.type === ENCODED_BODY_TYPE && isEncodedBody(message.body);
  const bare = encoded ? [head, message.body] : [head, dataStart(message.body.length), message.body];
  return { durable: properties.deliveryMode === 2, priority: properties.priority, annotations, bare };
}

function propertiesSection(properties: Properties): Value | undefined {
  const fields: (Value | undefined)[] = [];
  const set = <From>(index: number, source: From | undefined, convert: (source: From) => Value): void => {
    if (source !== undefined) fields[index] = convert(source);
  };
  set(Property.messageId, properties.messageId, convertId);
  set(Property.userId, properties.userId, (name) => binary(encodeText(name)));
  set(Property.replyTo, properties.replyTo, (queue) => string(queueAddress(queue)));
  set(Property.correlationId, properties.correlationId, convertId);
  // The content type, encoding and group id have no binary form in 1.0, so they are dropped unless they are UTF-8.
  const ifText = (text: string | undefined): string | undefined => (text && !isText(text) ? undefined : text);
  set(Property.contentType, ifText(properties.contentType), symbol);
  set(Property.contentEncoding, ifText(properties.contentEncoding), symbol);
  set(Property.creationTime, properties.timestamp, (value) => valueOf({ type: 'T', value }));
  set(Property.groupId, ifText(properties.appId), string);
  return fields.length > 0 ? composite(Code.properties, Array.from(fields)) : undefined;
}

function convertId(id: string): Value {
  if (!UUID_URN.test(id)) return stringOrBinary(id);
  return { type: 'uuid', value: Buffer.from(id.slice('urn:uuid:'.length).replaceAll('-', ''), 'hex') };
}

/** Any publisher can set the type `amqp-1.0`, so the body is checked. One that isn't 1.0 sections is sent as data. */
function isEncodedBody(body: Buffer): boolean {
  try {
    const { bodyStart, bodyCode } = new Sections(body);
    return bodyStart === 0 && bodyCode !== 0;
  } catch (error) {
    if (error instanceof DecodeError) return false;
    throw error;
  }
}

function dataStart(bytes: number): Buffer {
  const start = Buffer.allocUnsafe(DATA_START_BYTES);
  // A data section starts with its descriptor, and then the format code of a binary with a four-byte size.
  start.writeUInt32BE(0x00_53_00_b0 | (Code.data << 8));
  start.writeUInt32BE(bytes, 4);
  return start;
}
