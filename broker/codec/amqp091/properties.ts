/** The codec of a 0-9-1 message's properties. Messages keep them as bytes, which are decoded only when needed. */
import { DecodeError } from '../../../runtime/index.ts';
import type { Table } from './field.ts';
import { readTable, skipTable, writeTable } from './table.ts';
import { WireReader, WireWriter } from './wire.ts';

/** The properties of a 0-9-1 message. One that is `undefined` is absent. */
export interface Properties {
  contentType?: string | undefined;
  contentEncoding?: string | undefined;
  headers?: Table | undefined;
  /** 2 marks a persistent message. */
  deliveryMode?: number | undefined;
  priority?: number | undefined;
  correlationId?: string | undefined;
  replyTo?: string | undefined;
  /** Milliseconds, in decimal. */
  expiration?: string | undefined;
  messageId?: string | undefined;
  /** Seconds since 1970. */
  timestamp?: bigint | undefined;
  type?: string | undefined;
  userId?: string | undefined;
  appId?: string | undefined;
  clusterId?: string | undefined;
}

/** The properties in wire order. The highest bit of the flags says whether the first is present. */
const NAMES = [
  'contentType',
  'contentEncoding',
  'headers',
  'deliveryMode',
  'priority',
  'correlationId',
  'replyTo',
  'expiration',
  'messageId',
  'timestamp',
  'type',
  'userId',
  'appId',
  'clusterId',
] as const;
type Name = (typeof NAMES)[number];

const FIRST_FLAG = 0x8000;
const UNKNOWN_FLAGS = 0x0003;
const NO_PROPERTIES = Buffer.alloc(2);

/** Decodes the property flags and list of a content header. Throws a `DecodeError` if they are malformed. */
export function decodeProperties(buffer: Buffer): Properties {
  const input = new WireReader(buffer);
  const flags = readFlags(input);
  const properties: Properties = {};
  for (const [index, name] of NAMES.entries()) {
    if ((flags & (FIRST_FLAG >> index)) === 0) continue;
    if (name === 'headers') properties[name] = readTable(input);
    else if (name === 'timestamp') properties[name] = input.big();
    else if (name === 'deliveryMode' || name === 'priority') properties[name] = input.u8();
    else properties[name] = input.shortText();
  }
  checkEnd(input);
  return properties;
}

export function encodeProperties(properties: Properties): Buffer {
  return changeProperties(NO_PROPERTIES, properties);
}

/**
 * Sets the properties that `changes` names, and removes those that it names as `undefined`. The rest keep
 * their bytes, which decoding and encoding would not do for a correlation id that isn't UTF-8.
 */
export function changeProperties(buffer: Buffer, changes: Properties): Buffer {
  const input = new WireReader(buffer);
  const oldFlags = readFlags(input);
  const out = new WireWriter().u16(0);
  let flags = 0;
  for (const [index, name] of NAMES.entries()) {
    const flag = FIRST_FLAG >> index;
    const start = input.offset;
    if (oldFlags & flag) skipProperty(input, name);
    const value = changes[name];
    if (value !== undefined) writeProperty(out, value);
    else if (oldFlags & flag && !(name in changes)) out.raw(buffer.subarray(start, input.offset));
    else continue;
    flags |= flag;
  }
  const encoded = out.finish();
  encoded.writeUInt16BE(flags);
  return encoded;
}

/** Picks out the properties that the broker acts on at every publish. A channel reuses one, to save allocations. */
export class PropertyScan {
  persistent = false;
  priority = 0;
  expiration: string | undefined = undefined;
  userId: string | undefined = undefined;

  /** Reads to the end of `input`, and throws wherever `decodeProperties` would. */
  read(input: WireReader): void {
    this.persistent = false;
    this.priority = 0;
    this.expiration = undefined;
    this.userId = undefined;
    for (let flags = readFlags(input); flags !== 0; ) {
      const index = Math.clz32(flags) - 16;
      flags ^= FIRST_FLAG >> index;
      const name = NAMES[index];
      if (name === 'deliveryMode') this.persistent = input.u8() === 2;
      else if (name === 'priority') this.priority = input.u8();
      else if (name === 'expiration') this.expiration = input.shortText();
      else if (name === 'userId') this.userId = input.shortText();
      else if (name !== undefined) skipProperty(input, name);
    }
    checkEnd(input);
  }
}

function readFlags(input: WireReader): number {
  const flags = input.u16();
  if (flags & UNKNOWN_FLAGS) throw new DecodeError('the property flags name an unknown property');
  return flags;
}

function checkEnd(input: WireReader): void {
  if (input.remaining > 0) throw new DecodeError(`${input.remaining} bytes follow the properties`);
}

function skipProperty(input: WireReader, name: Name): void {
  if (name === 'headers') skipTable(input);
  else if (name === 'timestamp') input.skip(8);
  else if (name === 'deliveryMode' || name === 'priority') input.skip(1);
  else input.skip(input.u8());
}

function writeProperty(out: WireWriter, value: string | number | bigint | Table): void {
  if (typeof value === 'string') out.shortText(value);
  else if (typeof value === 'number') out.u8(value);
  else if (typeof value === 'bigint') out.big(value);
  else writeTable(out, value);
}
