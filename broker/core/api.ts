import type {
  BindingDefinition,
  ConsumeOptions,
  Delivery,
  QueueRecord,
  Receipt,
  Sink,
  Subscription,
} from '../federation/index.ts';
import type { Message } from '../model/index.ts';
import type { Table } from '../codec/amqp091/index.ts';

export interface User {
  readonly name: string;
  readonly administrator: boolean;
}

export interface ExchangeDeclaration {
  readonly name: string;
  readonly kind: string;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly internal: boolean;
  readonly arguments: Table;
}

export interface QueueDeclaration {
  /** Empty: the broker makes one up. */
  readonly name: string;
  readonly durable: boolean;
  readonly exclusive: boolean;
  readonly autoDelete: boolean;
  readonly arguments: Table;
}

export interface QueueDescription extends QueueDeclaration {
  /** Its home, and all its holders. */
  readonly node: string;
  readonly members: readonly string[];
}

export type BindingDeclaration = Omit<BindingDefinition, 'vhost' | 'arguments'> & {
  readonly arguments: Table;
};

export interface QueueInfo {
  readonly name: string;
  readonly messages: number;
  readonly consumers: number;
}

/**
 * `routed`: the receipt is told once, when every queue has the message, possibly before `publish` returns.
 * `congested`: the same, and the publisher should stop until `whenRoom` calls back.
 * `unroutable`: no queue takes it, and the receipt is not told.
 * A promise: a name is unknown here and other brokers are being asked, or a queue is far past its window. Nothing was
 * published: hold back later publishes, and call again when it resolves.
 */
export type PublishResult = 'routed' | 'congested' | 'unroutable' | Promise<void>;

/** The queues that a message was routed to. */
export type Route = readonly QueueRecord[];

export interface ReplySubscription extends Subscription {
  /** What is published to the default exchange with this key reaches the sink, until it is cancelled. */
  readonly address: string;
}

/** What a protocol knows of a consumer. */
export interface ConsumerLabel {
  /** In AMQP 1.0, the link's name. */
  readonly tag: string;
  readonly channel: number | undefined;
  readonly ackRequired: boolean;
  /** 0: no limit. In AMQP 1.0, the link's credit now. */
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

/** An open connection, as an operator sees it. */
export interface ConnectionState {
  readonly client: Client;
  /** What the client said of itself, as an encoded table. */
  readonly properties: Buffer;
  /** In AMQP 1.0, sessions. */
  readonly channels: number;
}

/** One client's link to a feature's reserved address. What the client publishes there is a request, and isn't routed. */
export interface Endpoint {
  receive(message: Message, receipt: Receipt | undefined): PublishResult;
  /** Called by the client's methods of the same names. */
  abandon(): void;
  close(): void;
}

/** One connection's access to a vhost. Refusals are thrown, or rejected, as a `BrokerError`. */
export interface Client {
  readonly user: User;
  readonly vhost: string;
  /** Whether it may publish with another user's name as `user_id`. */
  readonly impersonates?: boolean;

  /** Tells how many channels it is about to have. Throws if one more would be over its user's limit. */
  countChannels?(open: number): void;
  declareExchange(declaration: ExchangeDeclaration): Promise<void>;
  /** A passive declare. */
  checkExchange(name: string): Promise<void>;
  deleteExchange(name: string, conditions: { readonly ifUnused: boolean }): Promise<void>;
  declareQueue(declaration: QueueDeclaration): Promise<QueueInfo>;
  /** A passive declare. */
  checkQueue(name: string): Promise<QueueInfo>;
  /** As this broker knows it now: `checkQueue` first, to have the others asked. */
  describeQueue(name: string): QueueDescription | undefined;
  purgeQueue(name: string): Promise<number>;
  deleteQueue(
    name: string,
    conditions: { readonly ifUnused: boolean; readonly ifEmpty: boolean },
  ): Promise<number>;
  bind(binding: BindingDeclaration): Promise<void>;
  unbind(binding: BindingDeclaration): Promise<void>;
  /** An exchange's bindings to the destinations that the user may know of. */
  bindingsFrom(exchange: string): BindingDeclaration[];

  /** Whether the user may publish to an exchange, and it exists. For the default exchange, the key's queue must too. */
  checkTarget(exchange: string, routingKey: string): Promise<void>;
  /** Routes a message for a later publish. Throws, or gives a promise, where `publish` would. */
  route(message: Message): Route | Promise<void>;
  /** With a route, it goes to those queues, whatever the bindings are by now. One that is gone refuses it. */
  publish(message: Message, receipt: Receipt | undefined, route?: Route): PublishResult;
  /**
   * Call it right after a publish that said `congested`. It calls back, never from inside this call, once the
   * queues of that publish have room.
   */
  whenRoom(resume: () => void): void;
  /** The client has gone. What it published to a queue that is far past its window is refused, and waits no more. */
  abandon(): void;
  consume(queue: string, sink: LabelledSink, options: ConsumerTerms): Promise<Subscription>;
  /** How long a delivery from this queue may stay unacknowledged, if an argument or a policy says. */
  consumerTimeoutMs?(queue: string): number | undefined;
  /** Its consumers that have a label. */
  listConsumers(): ConsumerListing[];
  /** For `DIRECT_REPLY_TO`. The sink must ack each delivery at once. */
  consumeReplies(sink: Sink): Promise<ReplySubscription>;
  get(queue: string): Promise<{ readonly delivery: Delivery; readonly ready: number } | undefined>;

  /** This client's endpoint at a reserved address, for a feature that also takes requests over HTTP. */
  endpoint(address: string): Promise<Endpoint>;

  /** Deletes its exclusive queues. The protocol first cancels its consumers and requeues what they hold. */
  close(): void;
}

/** What the way that a client came in by says about it. */
export interface Caller {
  readonly address: string;
  /** Whether it is a program on this machine, and not a web page that only runs here. */
  readonly local: boolean;
  /** The common name of its TLS certificate, if a trusted authority signed that. */
  readonly certifiedName?: string | undefined;
}

/** The broker as a protocol adapter sees it. */
export interface Core {
  /** Rejects with ACCESS_REFUSED, and slowly. */
  login(name: string, password: string, caller: Caller): Promise<User>;
  /** The same, as the user that the caller's certificate names. */
  loginCertified(caller: Caller): Promise<User>;
  /** Throws NOT_ALLOWED for a vhost that doesn't exist or isn't the user's. */
  connect(user: User, vhost: string): Client;
  /** Clients are told it, so that bridges know a federation at any address. Undefined while the broker starts. */
  federationId?(): string | undefined;
}
