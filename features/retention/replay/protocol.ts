/** The calls that a `Replay` makes to a retained queue's home. The order of variants and fields is the link format. */
import { schema } from '../../../runtime/index.ts';
import { idSetCodec, messageCodec } from '../../../broker/model/index.ts';

const { bool, bytes, list, optional, struct, text, uint, union } = schema;
const rule = struct({ routingKey: text, arguments: bytes });

/** `replay` is a random number that identifies the replay. */
export const requestCodec = union({
  /**
   * Starts a replay, after others to the same destination have ended. From then on the home drops nothing that the
   * replay hasn't seen. With `seen`, it resumes a replay that this home doesn't know.
   */
  join: { replay: uint, destination: text, seen: optional(idSetCodec) },
  /** Gets more messages that match `wanted` and none of `covered`. A round covers what was there at its start. */
  read: { replay: uint, wanted: rule, covered: list(rule) },
  /** Waits for leave to pause the publishers. All waiting replays get it together, so publishers run between pauses. */
  turn: { replay: uint },
  leave: { replay: uint },
});
export type Request = schema.ValueOf<typeof requestCodec>;

export const answerCodec = union({
  /** The replay adds `seen` to the ids that it has seen. `more` is set if the round has further messages. */
  progress: { seen: idSetCodec, messages: list(messageCodec), more: bool },
  /** The home doesn't know the replay, which must join again. */
  unknown: {},
  /** The replay has failed, since too many stale messages had to be kept for it. */
  overrun: {},
});
export type Answer = schema.ValueOf<typeof answerCodec>;
