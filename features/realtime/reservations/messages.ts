/** The messages that brokers exchange about reservations. The order of variants and fields is the link format. */
import { schema } from '../../../runtime/index.ts';
import { contractCodec } from '../contract/index.ts';
import { footprintCodec } from '../admission/index.ts';

const { bool, float, list, oneOf, optional, struct, text, uint, union } = schema;

/** A subscription with a contract, as every broker knows it. Its id is unique only at its subscriber's broker. */
const entryCodec = struct({
  id: uint,
  key: text,
  vhost: text,
  queue: text,
  consumerTag: text,
  user: text,
  contract: contractCodec,
  origins: list(text),
  /** `pending` until the subscriber is answered. A hard subscription that is `degraded` is served as a soft one. */
  state: oneOf('pending', 'admitted', 'degraded'),
  /** Whether the brokers on its path have granted it as a hard reservation. */
  guaranteed: bool,
  reason: optional(text),
  footprint: footprintCodec,
});
export type Entry = schema.ValueOf<typeof entryCodec>;

/** A subscription's delivery statistics, which only its subscriber's broker has. */
const figuresCodec = struct({
  id: uint,
  delivered: uint,
  missed: uint,
  dropped: uint,
  superseded: uint,
  latencyMs: optional(struct({ p50: float, p99: float, max: float })),
});
export type Figures = schema.ValueOf<typeof figuresCodec>;

/** The subscriber's broker opens the lane. When the lane closes, every hold and entry that it made is dropped. */
export const messageCodec = union({
  /** The first phase: the receiver holds its part of the footprint until the next message about this id. */
  prepare: { call: uint, id: uint, periodMs: uint, footprint: footprintCodec },
  /** The second phase, and every later change. */
  commit: { call: uint, entry: entryCodec },
  abort: { id: uint },
  release: { call: uint, id: uint },
  /** `contested` means that only the first-phase holds of other requests are in the way, so a retry may succeed. */
  answer: { call: uint, objection: optional(text), contested: bool },
  askFigures: { call: uint },
  figures: { call: uint, figures: list(figuresCodec) },
});
export type Message = schema.ValueOf<typeof messageCodec>;
export type MessageOf<Type> = Extract<Message, { type: Type }>;
