/**
 * The definitions of exchanges, queues and bindings, as the catalog holds them. The order of their fields is part of
 * the link and disk formats.
 */
import { schema } from '../../runtime/index.ts';
import type { Placement } from '../model/index.ts';

const { bool, bytes, oneOf, optional, struct, text, uint } = schema;

// In each definition, `arguments` is an encoded 0-9-1 field table, which the federation never decodes.

export const exchangeDefinition = struct({
  vhost: text,
  name: text,
  kind: text,
  durable: bool,
  autoDelete: bool,
  internal: bool,
  arguments: bytes,
});
export type ExchangeDefinition = schema.ValueOf<typeof exchangeDefinition>;

export const queueDefinition = struct({
  vhost: text,
  name: text,
  durable: bool,
  autoDelete: bool,
  /** Set for an exclusive queue: the connection that owns it, its broker, and the id of that broker's start. */
  owner: optional(struct({ broker: text, boot: uint, connection: uint })),
  arguments: bytes,
});
export interface QueueDefinition extends schema.ValueOf<typeof queueDefinition> {
  /** Set for an outbox: the key of the queue that it forwards to. */
  readonly target?: string;
}

/** An outbox's name says whose it is, a site's or one broker's, and then which queue it is for. */
export const outboxName = (user: string, target: string): string => `${encodeURIComponent(user)} ${target}`;
export const targetIn = (name: string): string => name.slice(name.indexOf(' ') + 1);

export const outboxDefinition: schema.Codec<QueueDefinition> = {
  write: (out, definition) => queueDefinition.write(out, definition),
  read(input) {
    const definition = queueDefinition.read(input);
    return { ...definition, target: targetIn(definition.name) };
  },
};

export const bindingDefinition = struct({
  vhost: text,
  source: text,
  destinationKind: oneOf('queue', 'exchange'),
  destination: text,
  routingKey: text,
  /** Bindings are compared by these bytes, so the table must be encoded in a fixed order. */
  arguments: bytes,
});
export type BindingDefinition = schema.ValueOf<typeof bindingDefinition>;

/** An exchange or queue with its placement. The object stays the same until it is deleted. */
export interface Placed<Definition> {
  /** Identifies it for good. A name that is deleted and declared again gets a new generation, and so a new key. */
  readonly key: string;
  /** This can change when two brokers have declared the name at once, and the other's declare wins. */
  readonly definition: Definition;
  readonly placement: Placement;
  /** The broker on which it was declared, or to which an operator last moved it from another site. */
  readonly declarer: string;
}

export type ExchangeRecord = Placed<ExchangeDefinition>;
export type QueueRecord = Placed<QueueDefinition>;
export type AnyRecord = ExchangeRecord | QueueRecord;

export const isQueue = (record: AnyRecord): record is QueueRecord => 'owner' in record.definition;

export const isOutbox = (record: AnyRecord): boolean => 'target' in record.definition;

/** Whether it can get another home. An exclusive queue can't: it stays on its connection's broker. */
export const isMovable = (record: AnyRecord): boolean =>
  !isQueue(record) || record.definition.owner === undefined;

/** What a queue's arguments and policy mean for the federation. They are read anew when a policy may have changed. */
export interface QueueSettings {
  /** How many brokers keep its persistent messages. */
  readonly copies: number;
  /** Confirms wait while the queue has fewer holders than this. */
  readonly minCopies: number;
  /** Replaces `minCopies` while the federation has only one member. */
  readonly minCopiesAlone: number;
  /** Whether an island without a majority of the members holds deliveries back. */
  readonly pauseInMinority: boolean;
  /** Every message is persistent, whatever it says, and the queue isn't empty while one is unacknowledged. */
  readonly isQuorum?: boolean | undefined;
  /** Higher priorities count as this one, and 0 means no priorities. It is fixed for the queue's life. */
  readonly maxPriority?: number | undefined;
  /** For quorum queues: priorities from this one on are high, and get two deliveries in three. It is fixed too. */
  readonly highPriorityFrom?: number | undefined;
  readonly singleActiveConsumer?: boolean | undefined;
  readonly messageTtlMs?: number | undefined;
  /** The queue is deleted after this long without a consumer, a get or a declare. */
  readonly expiresMs?: number | undefined;
  /** Limits on the ready messages, and on the bytes of their bodies. */
  readonly maxLength?: number | undefined;
  readonly maxBytes?: number | undefined;
  /** What happens at a limit. The default is `drop-head`. */
  readonly overflow?: 'drop-head' | 'reject-publish' | 'reject-publish-dlx' | undefined;
  /** A message that has been requeued more often than this is dead-lettered. */
  readonly deliveryLimit?: number | undefined;
  /** Whether dead messages go to `QueueRules.deadLetter`. Otherwise they are dropped. */
  readonly deadLetters?: boolean | undefined;
  /** Whether standbys also get the transient messages of this durable queue. */
  readonly copiesTransient?: boolean | undefined;
  /** Whether its home runs `QueueRules.extension`. */
  readonly extended?: boolean | undefined;
  /** Whether a queue with an extension takes far publishes through an outbox, as other queues do. */
  readonly isForwardable?: boolean | undefined;
  /** The site that it belongs to, if not its declarer's. */
  readonly site?: string | undefined;
}

/** The names that a broker makes up for clients' queues, and for direct replies, begin with these. */
export const SERVER_MADE_PREFIX = 'amq.gen-';
export const REPLY_QUEUE_PREFIX = 'amq.rabbitmq.reply-to.';
