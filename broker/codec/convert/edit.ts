/**
 * The changes that a broker makes to a message. They touch 0-9-1's headers or 1.0's annotations, never 1.0's bare
 * message.
 *
 * A dead-letter history (`x-death`) is continued, and searched for cycles, only if a broker wrote it. One that a
 * publisher sent, often copied from a delivery, is passed on but ignored. They are told apart by position, to which
 * clients give no meaning: a broker's history is the last of several entries, and a publisher's is moved to the front.
 */
import { DecodeError } from '../../../runtime/index.ts';
import { Message, MessageFormat } from '../../model/index.ts';
import { changeProperties, decodeProperties, type Field } from '../amqp091/index.ts';
import { Code, encodeValues, type Entry, HeaderField, Sections, values } from '../amqp10/index.ts';
import {
  DEATHS_ANNOTATION,
  DEATHS_HEADER,
  type Death,
  deathsIn,
  fieldOfDeaths,
  valueOfDeaths,
} from './deaths.ts';
import { valueOf } from './fields.ts';
import { CC_ANNOTATION } from './to-amqp091.ts';

const { composite, described, map, NULL, symbol, textOf } = values;

/** New values for headers, under the names that `headersOf` gives them. Undefined removes a header. */
type HeaderChanges = ReadonlyMap<string, Field | undefined>;

/** These bytes are part of the history's name in both protocols. */
const DEATH_BYTES = Buffer.from('-death');
/** A history that could pass for a broker's takes at least this much, so most messages needn't be searched. */
const LEAST_HISTORY_BYTES = 80;

export function withProperties(message: Message, properties: Buffer, body = message.body): Message {
  const { format, exchange, routingKey, persistent, priority, ttlMs } = message;
  return new Message(format, exchange, routingKey, persistent, priority, ttlMs, properties, body);
}

export function withHeaders(message: Message, changes: HeaderChanges): Message {
  const { format, properties } = message;
  return withProperties(
    message,
    format === MessageFormat.amqp10
      ? changeAnnotations(properties, changes, [])
      : changeProperties(properties, { headers: changeHeaders(properties, changes) }),
  );
}

/** Returns a dead-lettered message's properties: with its history and the changes, and without an expiration. */
export function deadProperties(message: Message, deaths: readonly Death[], changes: HeaderChanges): Buffer {
  const { format, properties } = message;
  if (format === MessageFormat.amqp10)
    return changeAnnotations(properties, changes, [[symbol(DEATHS_ANNOTATION), valueOfDeaths(deaths)]]);
  const headers = changeHeaders(properties, new Map(changes).set(DEATHS_HEADER, fieldOfDeaths(deaths)));
  return changeProperties(properties, { headers, expiration: undefined });
}

/** The deaths that brokers have recorded since the message was published, latest first. */
export function deathsOf({ format, properties }: Message): Death[] {
  if (!mayHaveHistory(properties)) return [];
  if (format === MessageFormat.amqp10) {
    const [key, value] = lastOfSeveral(new Sections(properties).annotations);
    return (textOf(key) === DEATHS_ANNOTATION && deathsIn(value)) || [];
  }
  const [name, field] = lastOfSeveral([...(decodeProperties(properties).headers ?? [])]);
  return (name === DEATHS_HEADER && field && deathsIn(valueOf(field))) || [];
}

/** Moves a history that the publisher sent to the front, so that `deathsOf` ignores it. Called at every publish. */
export function withoutOwnDeaths(message: Message): Message {
  const { format, properties } = message;
  if (!mayHaveHistory(properties) || deathsOf(message).length === 0) return message;
  if (format === MessageFormat.amqp10) {
    const sections = new Sections(properties);
    // The history is filtered out by name and not by position, because a map on the wire can repeat a key.
    const others = sections.annotations.filter(([key]) => textOf(key) !== DEATHS_ANNOTATION);
    return withProperties(message, encodeOuter(sections, [...sections.annotations.slice(-1), ...others]));
  }
  const headers = [...(decodeProperties(properties).headers ?? [])];
  const reordered = new Map([...headers.slice(-1), ...headers]);
  return withProperties(message, changeProperties(properties, { headers: reordered }));
}

function mayHaveHistory(properties: Buffer): boolean {
  return properties.length >= LEAST_HISTORY_BYTES && properties.includes(DEATH_BYTES);
}

function lastOfSeveral<Pair>(pairs: readonly Pair[]): Pair | [undefined, undefined] {
  return (pairs.length > 1 && pairs.at(-1)) || [undefined, undefined];
}

/** Changed entries come last, in the order of the changes. */
function changeHeaders(properties: Buffer, changes: HeaderChanges): Map<string, Field> {
  const headers = new Map(decodeProperties(properties).headers);
  for (const [name, field] of changes) {
    headers.delete(name);
    if (field !== undefined) headers.set(name, field);
  }
  return headers;
}

function changeAnnotations(properties: Buffer, changes: HeaderChanges, last: readonly Entry[]): Buffer {
  const sections = new Sections(properties);
  const changed = new Set(last.map(([key]) => textOf(key)));
  const added: Entry[] = [];
  for (const [header, field] of changes) {
    const name = header === 'CC' ? CC_ANNOTATION : header;
    changed.add(name);
    if (field !== undefined) added.push([symbol(name), valueOf(field)]);
  }
  const kept = sections.annotations.filter(([key]) => !changed.has(textOf(key) ?? ''));
  try {
    return new Sections(encodeOuter(sections, [...kept, ...added, ...last])).bytes;
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    // The additions take the publisher's annotations past the reader's limits, so that no consumer could get the
    // message. The publisher's are dropped.
    return encodeOuter(sections, [...added, ...last]);
  }
}

/** Encodes a header and annotations. Non-standard header fields are dropped: they could exceed the reader's limits. */
function encodeOuter({ header }: Sections, annotations: readonly Entry[]): Buffer {
  const fields = header
    .slice(0, HeaderField.deliveryCount + 1)
    .map((field) => (typeof field.value === 'object' ? NULL : field));
  return encodeValues(composite(Code.header, fields), described(Code.messageAnnotations, map(annotations)));
}
