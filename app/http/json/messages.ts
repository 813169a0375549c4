/**
 * Reads a message from the JSON of a publish, and writes a message's properties as JSON. This is on the path of a
 * message and is loaded at every start, so it checks its fields without a schema library.
 */
import {
  decodeProperties,
  encodeProperties,
  MAX_BODY_BYTES,
  Message,
  MessageFormat,
  NO_TTL,
  type Properties,
} from '../../../broker/index.ts';
import { type Body, type Call, HttpError } from '../route.ts';
import { argumentsFromJson, tableToJson } from './tables.ts';

const LONGEST_TEXT_BYTES = 255;
/** The most that fits in the one frame in which a 0-9-1 consumer gets the properties. */
const LARGEST_PROPERTIES_BYTES = 128 * 1024 - 20;
const LONGEST_EXPIRATION_MS = 315_360_000_000;
const BASE64 = /^[\w+/\s-]*(=\s*){0,2}$/;

const TEXTS = {
  content_type: 'contentType',
  content_encoding: 'contentEncoding',
  correlation_id: 'correlationId',
  reply_to: 'replyTo',
  expiration: 'expiration',
  message_id: 'messageId',
  type: 'type',
  user_id: 'userId',
  app_id: 'appId',
  cluster_id: 'clusterId',
} as const;

function shortText(name: string, value: unknown): string {
  const given = typeof value === 'number' ? String(value) : value;
  if (typeof given === 'string' && Buffer.byteLength(given) <= LONGEST_TEXT_BYTES) return given;
  throw new HttpError(400, `${name} must be a string of at most ${LONGEST_TEXT_BYTES} bytes`);
}

function wholeNumber(name: string, value: unknown, most: number): number {
  const number = typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value;
  if (typeof number === 'number' && Number.isInteger(number) && number >= 0 && number <= most) return number;
  throw new HttpError(400, `${name} must be a whole number from 0 to ${most}`);
}

export function propertiesFrom(json: unknown): Properties {
  if (typeof json !== 'object' || json === null) throw new HttpError(400, 'properties must be an object');
  const properties: Properties = {};
  for (const [name, value] of Object.entries(json as Record<string, unknown>)) {
    if (value === null) continue;
    if (Object.hasOwn(TEXTS, name)) properties[TEXTS[name as keyof typeof TEXTS]] = shortText(name, value);
    else if (name === 'headers') properties.headers = argumentsFromJson(value);
    else if (name === 'delivery_mode') properties.deliveryMode = wholeNumber(name, value, 2);
    else if (name === 'priority') properties.priority = wholeNumber(name, value, 255);
    else if (name === 'timestamp')
      properties.timestamp = BigInt(wholeNumber(name, value, Number.MAX_SAFE_INTEGER));
    else throw new HttpError(400, `${name} is not a property of a message: put it in headers`);
  }
  return properties;
}

function bodyIn({ payload, payload_encoding: encoding = 'string' }: Body): Buffer {
  if (payload === undefined) throw new HttpError(400, 'give payload, a string');
  if (typeof payload !== 'string') throw new HttpError(400, 'payload must be a string');
  if (encoding !== 'string' && encoding !== 'base64')
    throw new HttpError(400, 'payload_encoding must be string or base64');
  if (encoding === 'base64' && !BASE64.test(payload)) throw new HttpError(400, 'the payload is not base64');
  const body = Buffer.from(payload, encoding === 'base64' ? 'base64' : 'utf8');
  if (body.length > MAX_BODY_BYTES)
    throw new HttpError(413, `the payload is over the limit of ${MAX_BODY_BYTES} bytes`);
  return body;
}

export function messageIn(call: Call, exchange: string, impersonates = false): Message {
  const properties = propertiesFrom(call.body.properties ?? {});
  const { userId, expiration, deliveryMode, priority = 0 } = properties;
  if (userId !== undefined && userId !== call.user.name && !impersonates)
    throw new HttpError(400, `user_id is ${userId}, but the user is ${call.user.name}`);
  const ttlMs =
    expiration === undefined ? NO_TTL : wholeNumber('expiration', expiration, LONGEST_EXPIRATION_MS);
  const encoded = encodeProperties(properties);
  if (encoded.length > LARGEST_PROPERTIES_BYTES)
    throw new HttpError(413, `the properties are over the limit of ${LARGEST_PROPERTIES_BYTES} bytes`);
  const routingKey = shortText('routing_key', call.body.routing_key ?? '');
  return new Message(
    MessageFormat.amqp091,
    exchange,
    routingKey,
    deliveryMode === 2,
    priority,
    ttlMs,
    encoded,
    bodyIn(call.body),
  );
}

export function propertiesToJson(encoded: Buffer): object {
  const properties = decodeProperties(encoded);
  const { headers, deliveryMode, priority, timestamp } = properties;
  return {
    ...Object.fromEntries(Object.entries(TEXTS).map(([name, field]) => [name, properties[field]])),
    delivery_mode: deliveryMode,
    priority,
    timestamp: timestamp === undefined ? undefined : Number(timestamp),
    headers: headers && tableToJson(headers),
  };
}
