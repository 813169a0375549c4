/** The format of a trunk's frames, once they are decompressed: a run of records. */
import { DecodeError, schema } from '../../../../../runtime/index.ts';
import { Message } from '../../../../model/index.ts';
import { opCodec } from '../../ops.ts';

const { bytes, list, struct, uint, union } = schema;

/** A transfer is named by this much of the SHA-256 of its vhost and content. */
export const HASH_BYTES = 20;

const hash: schema.Codec<string> = {
  write: (out, value) => out.raw(Buffer.from(value, 'latin1')),
  read: (input) => input.raw(HASH_BYTES).toString('latin1'),
};

/** Where a message's envelope or body is. A `uint` has this in its lowest two bits, and above them a length or number. */
export const Place = { here: 0, table: 1, transfer: 2 } as const;
export const PLACES = 4;

/** A transfer that the receiver kept from an earlier link. */
const kept = struct({ hash, size: uint, receivedBytes: uint });
export type KeptTransfer = schema.ValueOf<typeof kept>;

/**
 * The order of the variants and fields is part of the link format. A flow's number is even if the record's sender
 * opened it. Each end numbers its flows, and its transfers, in the order in which it first sends them.
 */
// oxlint-disable-next-line typescript/explicit-function-return-type -- the type of the records is inferred from here
export function recordCodec(message: schema.Codec<Message>) {
  return union({
    op: { flow: uint, op: opCodec(message) },
    /** An op that has no message and yet is large. Its encoding has crossed as a transfer. */
    largeOp: { flow: uint, transfer: uint },
    /** Each end sends this once. The transfers that it lists take the first numbers. */
    have: { transfers: list(kept) },
    begin: { hash, size: uint },
    piece: { transfer: uint, bytes },
    drop: { transfer: uint },
    /** Sets the size of the table of recent envelopes and bodies. */
    table: { bytes: uint },
    /** Frees a compression context. */
    forget: { context: uint },
  });
}

export type TrunkRecord = schema.ValueOf<ReturnType<typeof recordCodec>>;

/** A message's envelope is encoded as the message with an empty body. */
export function withBody(message: Message, body: Buffer): Message {
  const { format, exchange, routingKey, persistent, priority, ttlMs, properties } = message;
  return new Message(format, exchange, routingKey, persistent, priority, ttlMs, properties, body);
}

function refuseMessage(): never {
  throw new DecodeError('a large op has a message');
}

/** The encoding of the ops that have no message. */
export const plainOpCodec = opCodec({ write: refuseMessage, read: refuseMessage });
