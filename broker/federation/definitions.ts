/** What the catalog says about each kind of thing. The field order is part of the link and disk formats. */
import { schema } from '../../runtime/index.ts';
import type { Placement } from '../model/index.ts';

const { bool, bytes, oneOf, optional, struct, text, uint } = schema;

// `arguments` is always an encoded 0-9-1 field table. The catalog doesn't look inside.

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
  /** For an exclusive queue: the connection that it lives and dies with, and that broker's boot id. */
  owner: optional(struct({ broker: text, boot: uint, connection: uint })),
  arguments: bytes,
});
export type QueueDefinition = schema.ValueOf<typeof queueDefinition>;

export const bindingDefinition = struct({
  vhost: text,
  source: text,
  destinationKind: oneOf('queue', 'exchange'),
  destination: text,
  routingKey: text,
  /** Two bindings are the same if these bytes are, so encode the table in a fixed order. */
  arguments: bytes,
});
export type BindingDefinition = schema.ValueOf<typeof bindingDefinition>;

/** One generation of a name. The object stays the same until that generation is deleted. */
export interface Placed<Definition> {
  /** Unique to the kind, the name and the generation. */
  readonly key: string;
  /** May be replaced when two declares of the name meet. */
  readonly definition: Definition;
  readonly placement: Placement;
}

export type ExchangeRecord = Placed<ExchangeDefinition>;
export type QueueRecord = Placed<QueueDefinition>;
export type AnyRecord = ExchangeRecord | QueueRecord;

export const isQueue = (record: AnyRecord): record is QueueRecord => 'owner' in record.definition;

/** Whether it can get another home. An exclusive queue can't: it stays on its connection's broker. */
export const isMovable = (record: AnyRecord): boolean =>
  !isQueue(record) || record.definition.owner === undefined;

/** A queue whose name starts so keeps an exchange's retained messages. They go with it, and are never salvaged. */
export const RETENTION_PREFIX = 'amq.retained.';

export const isRetentionQueue = (name: string): boolean => name.startsWith(RETENTION_PREFIX);

/** What a queue's arguments and policy mean for the federation. Asked for again whenever a catalog value changes. */
export interface QueueSettings {
  /** How many brokers keep its persistent messages. */
  readonly copies: number;
  /** Confirms wait while fewer disks than this can be had. */
  readonly minCopies: number;
  /** The same, while the federation has only one member. */
  readonly minCopiesAlone: number;
  /** Whether an island without a majority of the members holds deliveries back. */
  readonly pauseInMinority: boolean;
  /** Every message is persistent, whatever it says, and the queue isn't empty while one is unacknowledged. */
  readonly isQuorum?: boolean | undefined;
  /** Priorities above this count as this. 0: the queue has no priorities. Fixed for the queue's life. */
  readonly maxPriority?: number | undefined;
  /** Instead of that: priorities from this on are high, and get two turns in three. Also fixed. */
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
  /** A message that has come back more often than this dies. */
  readonly deliveryLimit?: number | undefined;
  /** Whether its dead messages go to `QueueRules.deadLetter`. Otherwise they are just settled. */
  readonly deadLetters?: boolean | undefined;
  /** Whether the standbys get its transient messages although it is durable. */
  readonly copiesTransient?: boolean | undefined;
  /** Whether its home runs `QueueRules.extension`. */
  readonly extended?: boolean | undefined;
}
