import { schema } from '../../../runtime/index.ts';
import { contractCodec } from '../contract/index.ts';
import { footprintCodec } from '../admission/index.ts';

const { bool, float, list, oneOf, optional, struct, text, uint, union } = schema;

/** A subscription with a contract, as every broker knows it. Its id counts on its subscriber's broker. */
const entryCodec = struct({
  id: uint,
  key: text,
  vhost: text,
  queue: text,
  consumerTag: text,
  user: text,
  contract: contractCodec,
  origins: list(text),
  /** `pending`: its subscriber has had no answer yet. A hard one that is degraded is served as a soft one. */
  state: oneOf('pending', 'admitted', 'degraded'),
  /** Whether the brokers on its path have granted it as a hard reservation. */
  guaranteed: bool,
  reason: optional(text),
  footprint: footprintCodec,
});
export type Entry = schema.ValueOf<typeof entryCodec>;

const figuresCodec = struct({
  id: uint,
  delivered: uint,
  missed: uint,
  dropped: uint,
  superseded: uint,
  latencyMs: optional(struct({ p50: float, p99: float, max: float })),
});
export type Figures = schema.ValueOf<typeof figuresCodec>;

/**
 * What a subscriber's broker, which opens the lane, and another broker say. When the lane closes, all that was
 * said on it is void. The order of variants and fields is the link format.
 */
export const messageCodec = union({
  /** The first phase: holds what the receiver has of the footprint, until the next word about that id. */
  prepare: { call: uint, id: uint, periodMs: uint, footprint: footprintCodec },
  /** The second, and every later change. */
  commit: { call: uint, entry: entryCodec },
  abort: { id: uint },
  release: { call: uint, id: uint },
  /** `contested`: only holds of the first phase are in the way. */
  answer: { call: uint, objection: optional(text), contested: bool },
  askFigures: { call: uint },
  figures: { call: uint, figures: list(figuresCodec) },
});
export type Message = schema.ValueOf<typeof messageCodec>;
export type MessageOf<Type> = Extract<Message, { type: Type }>;
