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

/** `served`: it has had deliveries, from an earlier home. */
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

/** What a door asks of the home. Each gets one `reply`, or for a `get` a `got`, or for a `consult` an `advice`. */
const request = union({
  consume: consumerOptions,
  cancel: { consumer: uint },
  drain: { consumer: uint },
  get: {},
  status: {},
  purge: {},
  delete: { ifUnused: bool, ifEmpty: bool },
  consult: { body: bytes },
});
export type Request = schema.ValueOf<typeof request>;
/** The requests that can put messages in a door's hand. */
export const TAKING: readonly Request['type'][] = ['consume', 'get', 'consult'];

/** All that a copy holds and has settled, without the messages. */
const summary = { held: ids, settled: ids, record: optional(placementCodec) };

/** The placement that an acknowledgement is for. Its home is the other end of the flow. */
const under = { epoch: uint, revision: uint };

/**
 * Everything that brokers say about one queue. The order of the variants and fields is part of the link protocol.
 * The codec for messages is passed in, because a wire sends each body only once.
 */
// oxlint-disable-next-line typescript/explicit-function-return-type -- the type of the ops is inferred from here
export function opCodec(message: schema.Codec<Message>) {
  return union({
    close: {},

    // A door and the home.
    attach: {
      key: text,
      epoch: uint,
      source: uint,
      inHand: ids,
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
    /** In its place, for a consumer with a timing. */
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
    /** Also from the home to a standby. */
    settle: { ids },
    reject: { ids },
    /** The door may forget these settles and rejects. */
    settleStored: { ids },
    /** No client had those that are `unseen`. Those `returned` count, and the home tells its standbys of them. */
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
    advice: { call: uint, body: bytes, lent: ids },

    // The home and a standby.
    hold: { key: text, placement: placementCodec },
    summary: { ...summary, clientBrokers: list(text) },
    /** What the standby has yet to fetch from the home. */
    lacks: { ids },
    /** Also the answer to a `fetch`. */
    put: putCodec(message),
    mark: { mark: uint },
    /** Everything before that mark is synced. */
    stored: { ...under, mark: uint },
    /** All that it lacked is synced. */
    whole: under,
    stalled: {},
    /** The brokers whose consumers may have messages in hand. */
    clientBrokers: { brokers: list(text) },

    // A broker that has a copy and is no holder, and the home.
    offer: { key: text, epoch: uint, ...summary },
    /** The holders have it all, but they are too few for a release. */
    taken: {},
    release: { placement: placementCodec, ids },

    // Copying a backlog.
    fetch: { key: text, ids },
    /** The receiver is ready for more, once it has dealt with the puts before the `mark`. */
    more: {},
    fetched: {},

    /** The answer is a `welcome` once the broker is ready. It attends until the flow closes. */
    summon: { body: bytes },
  });
}

export type Op = schema.ValueOf<ReturnType<typeof opCodec>>;
export type OpOf<Type extends Op['type']> = Extract<Op, { type: Type }>;
