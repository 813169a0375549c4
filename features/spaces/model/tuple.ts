/** A tuple is a JSON array. This file validates tuples, and converts them to and from the messages that store them. */
import { DecodeError, whyRounded } from '../../../runtime/index.ts';
import { Sections, values } from '../../../broker/codec/amqp10/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../../broker/model/index.ts';
import { encodeProperties } from '../../../broker/codec/amqp091/index.ts';
import { bad, LIMITS, SpaceRefusal } from './limits.ts';

export type Json = null | boolean | number | string | Tuple | JsonObject;
export type Tuple = readonly Json[];
export interface JsonObject {
  readonly [key: string]: Json;
}

/** A tuple on its way into a space. */
export interface Write {
  readonly tuple: Tuple;
  readonly ttlMs?: number | undefined;
}

export const JSON_TYPE = 'application/json';
const PROPERTIES = encodeProperties({ contentType: JSON_TYPE, deliveryMode: 2 });
/** Room for the sections around a 1.0 message's body. */
const ENVELOPE_BYTES = 64 * 1024;
const utf8 = new TextDecoder('utf-8', { fatal: true });

export const isTuple = (value: unknown): value is Tuple => Array.isArray(value);

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

function checkNesting(what: string, value: unknown, depth: number): void {
  if (typeof value === 'number' && !Number.isFinite(value))
    throw bad(`${what} has a number that is too large`);
  if (typeof value !== 'object' || value === null) return;
  if (depth > LIMITS.depth) throw bad(`${what} is nested more than ${LIMITS.depth} deep`);
  for (const inner of Object.values(value)) checkNesting(what, inner, depth + 1);
}

/** Checks that a value from `JSON.parse` is a tuple within the limits. `what` names it in the refusal. */
export function checkTuple(what: string, value: unknown): Tuple {
  if (!isTuple(value)) throw bad(`${what} must be a JSON array`);
  checkNesting(what, value, 1);
  if (bytesOf(value) > LIMITS.tupleBytes)
    throw bad(`${what} is over the limit of ${LIMITS.tupleBytes} bytes`);
  return value;
}

export function jsonMessage(routingKey: string, value: unknown, ttlMs = NO_TTL): Message {
  const properties =
    ttlMs === NO_TTL
      ? PROPERTIES
      : encodeProperties({ contentType: JSON_TYPE, deliveryMode: 2, expiration: String(ttlMs) });
  const body = Buffer.from(JSON.stringify(value));
  return new Message(MessageFormat.amqp091, '', routingKey, true, 0, ttlMs, properties, body);
}

function textIn({ format, body }: Message): string {
  if (format === MessageFormat.amqp091) return utf8.decode(body);
  const sections = new Sections(body);
  const value = sections.bodyValue();
  if (value === undefined) return utf8.decode(sections.data());
  return value.type === 'binary' ? utf8.decode(value.value) : (values.textOf(value) ?? '');
}

/** Parses the JSON body of a message of either protocol. Throws a `SpaceRefusal` if that is impossible. */
export function jsonIn(message: Message, mostBytes: number): unknown {
  const envelope = message.format === MessageFormat.amqp10 ? ENVELOPE_BYTES : 0;
  if (message.body.length > mostBytes + envelope)
    throw bad(`the body is over the limit of ${mostBytes} bytes`);
  try {
    const text = textIn(message);
    const value: unknown = JSON.parse(text);
    const rounding = whyRounded(text);
    if (rounding !== undefined) throw bad(rounding);
    return value;
  } catch (error) {
    if (error instanceof SyntaxError || error instanceof TypeError || error instanceof DecodeError)
      throw bad('the body is not JSON text in UTF-8');
    throw error;
  }
}

/** Returns undefined for a message that isn't a tuple, since a client can publish anything to a space's queue. */
export function tupleIn(message: Message): Tuple | undefined {
  try {
    const value = jsonIn(message, LIMITS.tupleBytes);
    checkNesting('a tuple', value, 1);
    return isTuple(value) ? value : undefined;
  } catch (error) {
    if (error instanceof SpaceRefusal) return undefined;
    throw error;
  }
}
