/** The values that pass between the protocols and a `Client`. */
import type { Table } from '../codec/amqp091/index.ts';
import type {
  BindingDefinition,
  ConsumeOptions,
  ExchangeDefinition,
  QueueRecord,
  Receipt,
  Sink,
  Subscription,
} from '../federation/index.ts';
import type { Message } from '../model/index.ts';

export interface User {
  readonly name: string;
  readonly administrator: boolean;
}

/** A definition as a client gives it: without the vhost, and with its arguments decoded. */
type Declaration<Definition> = Omit<Definition, 'vhost' | 'arguments'> & { readonly arguments: Table };
export type ExchangeDeclaration = Declaration<ExchangeDefinition>;
export type BindingDeclaration = Declaration<BindingDefinition>;

export interface QueueDeclaration {
  /** If it is empty, the broker makes a name up. */
  readonly name: string;
  readonly durable: boolean;
  readonly exclusive: boolean;
  readonly autoDelete: boolean;
  readonly arguments: Table;
}

export interface QueueDescription extends QueueDeclaration {
  /** The names of the queue's home and of all its holders. */
  readonly node: string;
  readonly members: readonly string[];
}

export interface QueueInfo {
  readonly name: string;
  readonly messages: number;
  readonly consumers: number;
}

/**
 * - `routed`: the receipt is settled once every queue has the message, possibly before `publish` returns.
 * - `congested`: the same, but there is back-pressure. The publisher should pause until `whenRoom` calls back.
 * - `unroutable`: no queue takes the message, and the receipt is never settled.
 * - A promise: nothing was published, for example because other brokers are being asked about an unknown name or a
 * queue is overloaded. Hold back later publishes, and call again when it resolves.
 */
export type PublishResult = 'routed' | 'congested' | 'unroutable' | Promise<void>;

/** The queues that a message was routed to. */
export type Route = readonly QueueRecord[];

export interface ReplySubscription extends Subscription {
  /** What is published to the default exchange with this key reaches the sink, until it is cancelled. */
  readonly address: string;
}

/** How a protocol describes a consumer, for listings. */
export interface ConsumerLabel {
  /** In AMQP 1.0, the link's name. */
  readonly tag: string;
  readonly channel: number | undefined;
  readonly ackRequired: boolean;
  /** 0 means no limit. In AMQP 1.0, this is the link's current credit. */
  readonly prefetch: number;
}

export interface ConsumerTerms extends ConsumeOptions {
  /** What the client gave: the arguments of `basic.consume`, or the link's properties. */
  readonly arguments?: Table | undefined;
}

export interface LabelledSink extends Sink {
  label?(): ConsumerLabel;
}

export interface ConsumerListing extends ConsumerLabel {
  readonly queue: string;
  readonly exclusive: boolean;
}

/** One client's link to a feature's reserved address. What the client publishes there is a request, and isn't routed. */
export interface Endpoint {
  receive(message: Message, receipt: Receipt | undefined): PublishResult;
  /** Called by the client's methods of the same names. */
  abandon(): void;
  close(): void;
}

/** Where a client connects from, as the listener has found out. */
export interface Caller {
  readonly address: string;
  /** Whether it is a program on this machine, and not a web page that only runs here. */
  readonly local: boolean;
  /** The common name of its TLS certificate, if a trusted authority signed that. */
  readonly certifiedName?: string | undefined;
}
