/** Decodes attaches, and encodes the frames that begin and end sessions and links, with rhea's codec. */
import rhea from 'rhea';
import frames from 'rhea/lib/frames.js';
import terminus from 'rhea/lib/terminus.js';
import { type Table, WireWriter } from '../../../codec/amqp091/index.ts';
import { Code, codeOf, encodeValues, type Value, values } from '../../../codec/amqp10/index.ts';
import { tableOf } from '../../../codec/convert/index.ts';
import type { AmqpError } from '../errors.ts';
import { type Filter, filterIn } from '../filter.ts';
import { type Frame, FrameType, HEADER_BYTES } from '../frame-reader.ts';
import { MAX_HANDLE, MAX_MESSAGE_BYTES } from '../limits.ts';
import type { Windows } from '../output.ts';

const SOURCE_FIELD = 5;
const TARGET_FIELD = 6;
const PROPERTIES_FIELD = 13;
const FILTER_FIELD = 7;
const DEFAULT_OUTCOME_FIELD = 8;
const SETTLED = 1;
const SECOND = 1;
const OUTCOMES = ['accepted', 'rejected', 'released', 'modified'].map((name) => `amqp:${name}:list`);

/** What a client's attach asks of the source or target at the broker's end of the link. */
export interface Terminus {
  readonly address?: string | undefined;
  readonly dynamic: boolean;
  /** Whether a source asks for copies of the messages, which are to stay in the queue. */
  readonly browses: boolean;
  readonly defaultOutcome?: Value | undefined;
  readonly selector?: Filter | undefined;
  readonly binding?: Filter | undefined;
}

/** The address and filters that the broker has applied to a link. */
interface Answer {
  readonly address: string | undefined;
  readonly filters: readonly Filter[];
}

export interface Attach {
  readonly name: string;
  readonly handle: number;
  readonly clientReceives: boolean;
  /** Deliveries need no outcome. */
  readonly presettled: boolean;
  /** The receiver settles only after the sender has. */
  readonly settlesSecond: boolean;
  /** The broker's end of the link. */
  readonly node: Terminus | 'coordinator' | undefined;
  readonly deliveryCount: number;
  readonly maxMessageBytes: number;
  readonly priority: number;
  readonly properties: Table | undefined;
  /** The attach as rhea decoded it, parts of which the answer repeats. */
  readonly sent: RheaAttach;
}

type Absent = null | undefined;

interface RheaAttach {
  readonly name: string;
  readonly handle: number;
  readonly role: boolean | number;
  readonly snd_settle_mode: number | Absent;
  readonly rcv_settle_mode: number | Absent;
  readonly source: unknown;
  readonly target: unknown;
  readonly initial_delivery_count: number | Absent;
  readonly max_message_size: number | Buffer | Absent;
  readonly properties: Record<string, unknown> | Absent;
}

interface RheaTerminus {
  readonly address: string | Absent;
  readonly dynamic: boolean | Absent;
  readonly distribution_mode?: string | Absent;
  readonly default_outcome?: unknown;
}

/**
 * Re-encodes a checked frame for rhea. rhea ignores the sizes inside compound values, which the frame reader relies on,
 * so it might read the client's own bytes differently from how they were checked.
 */
export function bytesForRhea(frame: Pick<Frame, 'channel' | 'code' | 'fields'>, type: number): Buffer {
  const body = encodeValues(values.composite(frame.code, frame.fields));
  const out = new WireWriter().u32(HEADER_BYTES + body.length);
  return out.u8(2).u8(type).u16(frame.channel).raw(body).finish();
}

function encode(channel: number, performative: unknown): Buffer {
  return frames.write_frame(frames.amqp_frame(channel, performative));
}

export function errorFields(error?: AmqpError): { condition: string; description: string } | undefined {
  return error && { condition: error.condition, description: error.message };
}

export function decodeAttach(frame: Frame): Attach {
  const sent = frames.read_frame(bytesForRhea(frame, FrameType.amqp)).performative as RheaAttach;
  const priority = sent.properties?.['rabbitmq:priority'];
  const properties = frame.fields[PROPERTIES_FIELD];
  const maxBytes = sent.max_message_size;
  return {
    name: sent.name,
    handle: sent.handle,
    clientReceives: Boolean(sent.role),
    presettled: sent.snd_settle_mode === SETTLED,
    settlesSecond: sent.rcv_settle_mode === SECOND,
    node: nodeOf(frame, sent),
    deliveryCount: sent.initial_delivery_count ?? 0,
    maxMessageBytes: typeof maxBytes === 'number' && maxBytes > 0 ? maxBytes : Infinity,
    priority: Number.isSafeInteger(priority) ? Number(priority) : 0,
    properties: properties?.type === 'map' ? tableOf(properties.value) : undefined,
    sent,
  };
}

function nodeOf(frame: Frame, sent: RheaAttach): Attach['node'] {
  const field = frame.fields[sent.role ? SOURCE_FIELD : TARGET_FIELD];
  if (field?.type !== 'described' || field.value.type !== 'list') return undefined;
  const code = codeOf(field.descriptor);
  if (code === Code.coordinator) return 'coordinator';
  // rhea prints a warning for a terminus that it doesn't know.
  if (code !== (sent.role ? Code.source : Code.target)) return undefined;
  const node = terminus.unwrap(sent.role ? sent.source : sent.target) as RheaTerminus;
  return {
    address: node.address ?? undefined,
    dynamic: Boolean(node.dynamic),
    browses: node.distribution_mode === 'copy',
    defaultOutcome: field.value.value[DEFAULT_OUTCOME_FIELD],
    selector: filterIn(field.value.value[FILTER_FIELD], 'selector'),
    binding: filterIn(field.value.value[FILTER_FIELD], 'binding'),
  };
}

export function encodeBegin(channel: number, windows: Windows): Buffer {
  const fields = {
    remote_channel: channel,
    next_outgoing_id: windows.nextOutgoingId,
    incoming_window: windows.incomingWindow,
    outgoing_window: windows.outgoingWindow,
    handle_max: MAX_HANDLE,
  };
  return encode(channel, frames.begin(fields));
}

/** Encodes the answer to an attach. Without a node it is a refusal, which a detach must follow. */
export function encodeAttach(channel: number, attach: Attach, node: Answer | undefined): Buffer {
  const { sent, clientReceives, node: asked } = attach;
  const fields = {
    name: sent.name,
    handle: sent.handle,
    role: !clientReceives,
    snd_settle_mode: sent.snd_settle_mode,
    rcv_settle_mode: sent.rcv_settle_mode,
    source: clientReceives ? node && answerSource(sent, node) : sent.source,
    target: clientReceives ? sent.target : node && answerTarget(asked, node.address),
    initial_delivery_count: clientReceives ? 0 : undefined,
    max_message_size: clientReceives ? undefined : MAX_MESSAGE_BYTES,
    properties: sent.properties?.paired === true ? { paired: true } : undefined,
  };
  return encode(channel, frames.attach(fields));
}

/** The answer's source must state what is in force, so it leaves out durability and any filter that isn't applied. */
function answerSource(sent: RheaAttach, { address, filters }: Answer): unknown {
  const { types } = rhea;
  const entries = filters.map(({ key, text, descriptor }) => [key, types.wrap_described(text, descriptor)]);
  const filter: unknown = entries.length > 0 ? Object.fromEntries(entries) : undefined;
  const { dynamic, default_outcome } = terminus.unwrap(sent.source) as RheaTerminus;
  return terminus
    .source({ address, dynamic, distribution_mode: 'move', filter, default_outcome, outcomes: OUTCOMES })
    .described();
}

/** A link without a target, or with one of an unknown kind, is an anonymous one. */
function answerTarget(asked: Attach['node'], address: string | undefined): unknown {
  const dynamic = typeof asked === 'object' && asked.dynamic;
  return terminus.target({ address, dynamic }).described();
}

export function encodeDetach(channel: number, handle: number, closed: boolean, error?: AmqpError): Buffer {
  return encode(channel, frames.detach({ handle, closed, error: errorFields(error) }));
}

export function encodeEnd(channel: number, error?: AmqpError): Buffer {
  return encode(channel, frames.end({ error: errorFields(error) }));
}
