/** Methods as plain objects, to and from frames and text. */
import { encode, Method, methodName } from '../../../broker/protocols/amqp091/methods.ts';
import {
  decodeProperties,
  encodeProperties,
  type Field,
  type Table,
  WireReader,
  writeTable,
} from '../../../broker/codec/amqp091/index.ts';
import { contentHeader, frame, method } from '../../broker/protocols/amqp091/raw-client.ts';

/** A method with its arguments by name. One that is left out is empty, 0 or false. */
export interface Call {
  readonly method: string;
  readonly queue?: string;
  readonly exchange?: string;
  readonly code?: number;
  readonly messages?: number;
  readonly consumers?: number | '?';
  readonly [argument: string]: unknown;
}

/** Each argument is a short string unless it says otherwise. Flags that share an octet are joined by `|`. */
const LAYOUTS = {
  'connection.close': 'code:u16 text cause:u32',
  'channel.open': 'reserved',
  'channel.close': 'code:u16 text cause:u32',
  'channel.flow': 'active:flags',
  'exchange.declare':
    'ticket:u16 exchange type passive|durable|autoDelete|internal|noWait:flags arguments:table',
  'exchange.delete': 'ticket:u16 exchange ifUnused|noWait:flags',
  'exchange.bind': 'ticket:u16 destination exchange key noWait:flags arguments:table',
  'exchange.unbind': 'ticket:u16 destination exchange key noWait:flags arguments:table',
  'queue.declare': 'ticket:u16 queue passive|durable|exclusive|autoDelete|noWait:flags arguments:table',
  'queue.declare-ok': 'queue messages:u32 consumers:u32',
  'queue.bind': 'ticket:u16 queue exchange key noWait:flags arguments:table',
  'queue.unbind': 'ticket:u16 queue exchange key arguments:table',
  'queue.purge': 'ticket:u16 queue noWait:flags',
  'queue.purge-ok': 'messages:u32',
  'queue.delete': 'ticket:u16 queue ifUnused|ifEmpty|noWait:flags',
  'queue.delete-ok': 'messages:u32',
  'basic.qos': 'size:u32 count:u16 global:flags',
  'basic.consume': 'ticket:u16 queue consumer noLocal|noAck|exclusive|noWait:flags arguments:table',
  'basic.consume-ok': 'consumer',
  'basic.cancel': 'consumer noWait:flags',
  'basic.cancel-ok': 'consumer',
  'basic.publish': 'ticket:u16 exchange key mandatory|immediate:flags',
  'basic.return': 'code:u16 text exchange key',
  'basic.deliver': 'consumer tag:u64 redelivered:flags exchange key',
  'basic.get': 'ticket:u16 queue noAck:flags',
  'basic.get-ok': 'tag:u64 redelivered:flags exchange key messages:u32',
  'basic.ack': 'tag:u64 multiple:flags',
  'basic.reject': 'tag:u64 requeue:flags',
  'basic.nack': 'tag:u64 multiple|requeue:flags',
  'basic.recover': 'requeue:flags',
  'basic.recover-async': 'requeue:flags',
  'confirm.select': 'noWait:flags',
};
const IDS = new Map(Object.values(Method).map((id) => [methodName(id)!, id]));
const NAMES = new Map(Array.from(IDS, ([name, id]) => [id as number, name]));
const UNANSWERED = /^basic\.(publish|ack|reject|nack|recover-async)$/;
const BODY_FRAME_BYTES = 100_000;

const layoutOf = (name: string): string[][] => LAYOUTS[name]?.split(' ').map((each) => each.split(':')) ?? [];

export const isAnswered = (call: Call) => !call.noWait && !UNANSWERED.test(call.method);

/** A value of a table may be written as itself, or as a `Field` to choose its type. */
function toField(value): Field {
  if (typeof value === 'string') return { type: 'S', value: Buffer.from(value) };
  if (typeof value === 'number') return { type: 'I', value };
  if (typeof value === 'boolean') return { type: 't', value };
  if (Array.isArray(value)) return { type: 'A', value: value.map(toField) };
  return 'type' in value ? value : { type: 'F', value: toTable(value) };
}

function toTable(object = {}): Table {
  return new Map(Object.entries(object).map(([name, value]) => [name, toField(value)]));
}

export function encodeCall(channel: number, call: Call): Buffer {
  const out = encode(IDS.get(call.method)!);
  for (const [name, kind] of layoutOf(call.method)) {
    if (kind === undefined) out.shortText(call[name] ?? '');
    else if (kind === 'table') writeTable(out, toTable(call[name]));
    else if (kind !== 'flags') out[kind](call[name] ?? 0);
    else out.u8(name.split('|').reduce((bits, flag, index) => bits | (call[flag] ? 1 << index : 0), 0));
  }
  const frames = [method(channel, out)];
  if (call.method !== 'basic.publish') return frames[0];
  const body = Buffer.from(call.body.padEnd(call.bytes ?? 0, '.'));
  const headers = call.properties?.headers && toTable(call.properties.headers);
  frames.push(contentHeader(channel, body.length, encodeProperties({ ...call.properties, headers })));
  for (let at = 0; at < body.length; at += BODY_FRAME_BYTES)
    frames.push(frame(3, channel, body.subarray(at, at + BODY_FRAME_BYTES)));
  return Buffer.concat(frames);
}

export function decodeMethod(payload: Buffer): Call {
  const input = new WireReader(payload);
  const call = { method: NAMES.get(input.u32())! };
  for (const [name, kind = 'shortText'] of layoutOf(call.method)) {
    if (name === 'cause') call[name] = NAMES.get(input.u32());
    else if (kind !== 'flags') call[name] = input[kind]();
    else {
      const bits = input.u8();
      for (const [index, flag] of name.split('|').entries()) call[flag] = (bits & (1 << index)) !== 0;
    }
  }
  return call;
}

export function decodeContentHeader(payload: Buffer) {
  return { size: Number(payload.readBigUInt64BE(4)), properties: decodeProperties(payload.subarray(12)) };
}

/** A table's order means nothing, but its types do. The time of a death is only checked to be about now. */
function show(value): string {
  if (value instanceof Map) {
    const names = Array.from(value.keys()).sort((a, b) => (a < b ? -1 : 1));
    return `{${names.map((name) => `${name}: ${show(value.get(name))}`).join(', ')}}`;
  }
  if (Buffer.isBuffer(value)) return JSON.stringify(value.toString('latin1'));
  if (Array.isArray(value)) return `[${value.map(show).join(', ')}]`;
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value !== 'object' || value === null) return String(value);
  if (!('value' in value)) return show(new Map(Object.entries(value)));
  if (value.type === 'T' && Math.abs(Number(value.value) - Date.now() / 1000) < 3600) return 'now';
  return 'tSAF'.includes(value.type) ? show(value.value) : `${value.type}(${show(value.value)})`;
}

export function describe({ method: name, ...values }: Call): string {
  const isEmpty = (value) => typeof value === 'object' && Object.keys(value).length === 0;
  const given = Object.entries(values).filter(([, value]) => (value ?? false) !== false && !isEmpty(value));
  return [name, ...given.map(([key, value]) => (value === true ? key : `${key}=${show(value)}`))].join(' ');
}
