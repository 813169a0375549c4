/** The protocol that brokers speak about a queue: every op, with its binary encoding. */
import { schema } from '../../../runtime/index.ts';
import {
  counterCodec,
  growingCodec,
  idCountCodec,
  idSetCodec,
  type Message,
  placementCodec,
} from '../../model/index.ts';
import { deliverCodec, publishCodec, putCodec } from './message-ops.ts';

const { bool, bytes, float, list, oneOf, optional, struct, text, uint, union } = schema;
const ids = idSetCodec;

/** `served` is true if the consumer has had deliveries, which makes it the single active one at a new home. */
const consumerOptions = {
  consumer: uint,
  exclusive: bool,
  priority: float,
  selector: optional(text),
  served: bool,
  timing: optional(
    struct({ deadlineMs: uint, late: oneOf('deliver', 'drop', 'dead-letter'), samplePeriodMs: uint }),
  ),
};
const consumer = struct(consumerOptions);
export type ConsumerOptions = schema.ValueOf<typeof consumer>;

/**
 * A proxy's calls to the home. A `get` may be answered by `got`, an extension's call by its own op, the rest by
 * `reply`.
 */
const request = union({
  consume: consumerOptions,
  cancel: { consumer: uint },
  drain: { consumer: uint },
  get: {},
  status: {},
  purge: {},
  delete: { ifUnused: bool, ifEmpty: bool },
  callExtension: { body: bytes },
});
export type Request = schema.ValueOf<typeof request>;
/** The requests that can leave a proxy with unacknowledged messages. */
export const TAKING: readonly Request['type'][] = ['consume', 'get', 'callExtension'];

/** The ids that a copy holds and has settled, and the highest placement under which it was held. */
const summary = { held: ids, settled: ids, record: optional(placementCodec) };

/** The placement that an acknowledgement is for. Its home is the other end of the flow. */
const under = { epoch: uint, revision: uint };

/**
 * The order of the variants and fields is part of the link format. The codec for messages is passed in, because each
 * lane keeps its own table of the bodies that it has already sent.
 */
// oxlint-disable-next-line typescript/explicit-function-return-type -- the type of the ops is inferred from here
export function opCodec(message: schema.Codec<Message>) {
  return union({
    close: {},

    // Between a proxy and the home.
    attach: {
      key: text,
      epoch: uint,
      source: uint,
      unacked: ids,
      settled: ids,
      consumers: list(consumer),
    },
    welcome: {},
    publish: publishCodec(message),
    /** Every counter below `upTo` is stored, unless it was refused. */
    confirm: { upTo: uint },
    refuse: { counter: counterCodec },
    /** The totals of deliveries and bytes that the consumer may have been sent since the `attach`. */
    credit: { consumer: uint, messages: uint, bytes: uint },
    deliver: deliverCodec(message),
    /** Replaces `deliver` for a consumer with a deadline, and carries the message's age. */
    timed: {
      consumer: uint,
      ageMs: growingCodec,
      source: uint,
      counter: counterCodec,
      redelivered: bool,
      returns: growingCodec,
      message,
    },
    skipped: { consumer: uint, late: uint, superseded: uint },
    /** The home also sends this to standbys and donors. */
    settle: { ids },
    reject: { ids },
    /** The holders have stored these acks and rejects, so the proxy may forget them. */
    settleStored: { ids },
    /** See `Delivery`: `unseen` is `giveBack`. Only `returned` counts as a return, and is passed on to the standbys. */
    requeue: { ids, how: oneOf('unseen', 'released', 'returned') },
    call: { call: uint, request },
    reply: {
      call: uint,
      refusal: optional(oneOf('exclusive-consumer', 'in-use', 'not-empty')),
      ready: idCountCodec,
      unacknowledged: idCountCodec,
      consumers: uint,
    },
    got: {
      call: uint,
      ready: idCountCodec,
      source: uint,
      counter: counterCodec,
      redelivered: bool,
      returns: growingCodec,
      message,
    },
    extensionAnswer: { call: uint, body: bytes, lent: ids },

    // Between the home and a standby.
    hold: { key: text, placement: placementCodec },
    summary: { ...summary, clientBrokers: list(text) },
    /** The ids of the backlog that the standby must fetch from the home. */
    lacks: { ids },
    /** One message for a standby, or in answer to a `fetch`. */
    put: putCodec(message),
    mark: { mark: uint },
    /** The standby has synced everything that came before this mark. */
    stored: { ...under, mark: uint },
    /** The standby has synced the whole backlog. */
    whole: under,
    stalled: {},
    /** The brokers that may have unacknowledged deliveries. A standby that becomes the home waits to hear from them. */
    clientBrokers: { brokers: list(text) },

    // Between a donor and the home.
    offer: { key: text, epoch: uint, ...summary },
    /** The holders have all of the donor's messages, but there are too few holders to let the donor drop them. */
    taken: {},
    release: { placement: placementCodec, ids },

    // Copying a backlog.
    fetch: { key: text, ids },
    /** Asks for another batch. It is sent once the receiver has dealt with the puts before a `mark`. */
    more: {},
    fetched: {},

    /** Opens a barrier. The peer answers `welcome` when it is ready, and holds the barrier until the flow closes. */
    barrier: { body: bytes },

    // From link version 2 on: between an outbox, or another copy that waits to cross, and the queue's home.
    /** `ids` are those that wait. The home answers `known` and `credit`, and lets go of messages by `settleStored`. */
    forward: { key: text, epoch: uint, ids },
    /** The home has these ids already, so they aren't sent again. */
    known: { ids },
    /** Like `publish`, for a message that has its id. A `mark` after it is answered by `more`. */
    carry: { source: uint, counter: counterCodec, ageMs: growingCodec, again: bool, message },
    /** Opens a mobile broker's flow to an outbox. `settled` has been delivered. The outbox answers with `summary`s. */
    collect: { key: text, epoch: uint, settled: ids },

    // From link version 2 on: between the two ends of one segment of a relayed flow. See relay/.
    /** Opens a segment. The flow's two ends are named by their boot ids, and its own first op follows. */
    relay: { origin: uint, target: uint, segmentsLeft: uint, vhost: text, isBulk: bool },
    /** Asks for a `passed` once every op before it has left the receiver. */
    checkpoint: {},
    /** Says how fast the flow goes on from there, if a far link follows, and what all flows may keep waiting there. */
    passed: { bytesPerSecond: optional(uint), roomBytes: uint },

    /** From link version 2 on: a standby that has messages asks the home, which may be dormant, to send its `hold`. */
    wake: { key: text },
    /** From link version 2 on: whether anybody waits for the confirms of the publishes that follow. At first, yes. */
    awaits: { isAwaited: bool },
  });
}

export type Op = schema.ValueOf<ReturnType<typeof opCodec>>;
export type OpOf<Type extends Op['type']> = Extract<Op, { type: Type }>;
