/** Routing keys that a publisher adds to a message: CC and BCC headers, or 1.0's `x-cc` annotation. */
import { annotationsOf, fitsShortText, withHeaders } from '../../codec/convert/index.ts';
import { type Message, MessageFormat } from '../../model/index.ts';
import type { Table } from '../../codec/amqp091/index.ts';
import { invalid } from '../errors.ts';
import { readHeaders, TYPE_NAMES, textOf } from '../fields.ts';

/** The keys are limited because each costs one more pass through every router that the message meets. */
const MAX_KEYS = 1000;
const HAS_HEADERS = 0x20;
const LETTER_C = 0x43;
const ANNOTATION = Buffer.from('x-cc');

export interface CarbonCopies {
  readonly keys: readonly string[];
  /** The keys that come from BCC, without any that are too long to equal a binding's key. */
  readonly blindKeys: readonly string[];
  /** The message as consumers get it, without its BCC header. */
  readonly message: Message;
}

/** Looks for the bytes "CC", so that nearly all messages get by without being decoded. */
function mayHaveHeader(properties: Buffer): boolean {
  if (((properties[0] ?? 0) & HAS_HEADERS) === 0) return false;
  for (let at = 3; at < properties.length - 1; at += 2) {
    if (properties[at] === LETTER_C && (properties[at - 1] === LETTER_C || properties[at + 1] === LETTER_C))
      return true;
  }
  return false;
}

function keysIn(headers: Table, name: string): string[] {
  const field = headers.get(name);
  if (field === undefined) return [];
  if (field.type !== 'A') {
    const problem = `{unacceptable_type_in_header,"${name}",${TYPE_NAMES[field.type]}}`;
    throw invalid(`invalid message: ${problem}`);
  }
  if (field.value.length > MAX_KEYS)
    throw invalid(`invalid message: ${name} has over ${MAX_KEYS} routing keys`);
  return field.value.map(textOf).filter((key) => key !== undefined);
}

/** Returns undefined for nearly every message: one that has no extra routing keys. */
export function carbonCopies(message: Message): CarbonCopies | undefined {
  const { properties } = message;
  if (message.format === MessageFormat.amqp10) {
    if (properties.length < ANNOTATION.length || !properties.includes(ANNOTATION)) return undefined;
    return { keys: keysIn(annotationsOf(message), 'CC'), blindKeys: [], message };
  }
  if (!mayHaveHeader(properties)) return undefined;
  const headers = readHeaders(message);
  const [open, blind] = [keysIn(headers, 'CC'), keysIn(headers, 'BCC')];
  const visible = headers.has('BCC') ? withHeaders(message, new Map([['BCC', undefined]])) : message;
  return { keys: [...open, ...blind], blindKeys: blind.filter(fitsShortText), message: visible };
}
