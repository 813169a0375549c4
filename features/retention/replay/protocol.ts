/** What a binder and a keeper's home say to each other. The order of variants and fields is part of the link protocol. */
import { schema } from '../../../runtime/index.ts';
import { idSetCodec, messageCodec } from '../../../broker/model/index.ts';

const { bool, bytes, list, optional, struct, text, uint, union } = schema;
const rule = struct({ routingKey: text, arguments: bytes });

/** `replay` is a number that the binder draws. */
export const requestCodec = union({
  /**
   * From here on nothing is dropped that the binder hasn't seen. It waits for other replays to the same destination.
   * With `seen`, it goes on with a replay that this home doesn't know.
   */
  join: { replay: uint, destination: text, seen: optional(idSetCodec) },
  /** The next messages that `wanted` matches and none of `covered` does. A round ends with what was there at its start. */
  read: { replay: uint, wanted: rule, covered: list(rule) },
  /** Waits until it may pause the publishers. Those who wait go together, so publishers run between two pauses. */
  turn: { replay: uint },
  leave: { replay: uint },
});
export type Request = schema.ValueOf<typeof requestCodec>;

export const answerCodec = union({
  /** `seen` is added to what the binder has seen. `more`: the round goes on. */
  progress: { seen: idSetCodec, messages: list(messageCodec), more: bool },
  /** Join again. */
  unknown: {},
  /** Too much was kept for it. */
  overrun: {},
});
export type Answer = schema.ValueOf<typeof answerCodec>;
