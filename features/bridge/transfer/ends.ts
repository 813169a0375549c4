/**
 * The types of a bridge's two ends. The local end and the clients of both protocols implement `Source` and `Target`.
 */
import type { Message } from '../../../broker/model/index.ts';
import type { Properties, Table } from '../../../broker/codec/amqp091/index.ts';

/** Where a stream is read from. */
export type Offset = 'first' | 'last' | 'next' | number;

/** The queue or exchange at one end of a bridge, with its options. */
export interface EndConfig {
  readonly queue?: string | undefined;
  readonly exchange?: string | undefined;
  /** At a source, the keys that its queue is bound with. At a target, at most one, which replaces each message's. */
  readonly routingKeys: readonly string[];
  /** At a remote source, the bindings that its queue had before the bridge was changed. */
  readonly formerBindings?: readonly { readonly exchange: string; readonly key: string }[] | undefined;
  /** For an AMQP 1.0 broker that names its nodes in another way. */
  readonly address?: string | undefined;
  /** The arguments that the queue is declared with if it is missing. */
  readonly arguments?: Table | undefined;
  /** If false, a missing queue is waited for. */
  readonly declare?: boolean | undefined;
  /** Where to start, if the source is a stream. */
  readonly offset?: Offset | undefined;
  /** At a target, each message goes to the exchange that has the name of the one it was published to. */
  readonly keepsExchange?: boolean | undefined;
  /** At a target, these replace each message's own. */
  readonly properties?: Properties | undefined;
  /** At the local end, the user whose permissions apply. */
  readonly user?: string | undefined;
}

export interface Remote {
  /** The name of the connection, as the remote broker lists it. */
  readonly name: string;
  readonly url: string;
  readonly protocol: '0-9-1' | '1.0';
  /** The certificate authorities to trust, as PEM. */
  readonly ca?: string | undefined;
}

export interface BridgeConfig {
  readonly direction: 'in' | 'out';
  /** With several URLs, the next is tried when one fails. */
  readonly remote: Omit<Remote, 'url'> & { readonly url: string | readonly string[] };
  /** The source always has a queue or an address. */
  readonly source: EndConfig;
  readonly target: EndConfig;
  readonly window: number;
  /** The local queue for the messages that are set aside. */
  readonly refusedQueue: string;
}

/** What the remote broker reported about itself when the connection opened. Missing values are empty. */
export interface Peer {
  readonly product: string;
  readonly version: string;
  /** Only oigy reports a federation's id. */
  readonly federationId: string;
  /** RabbitMQ reports this. Unrelated brokers often have the same name. */
  readonly clusterName: string;
  /** The IP address and port that the connection went to. */
  readonly address: string;
}

/** A message from the source that hasn't been settled yet. */
export interface Received {
  readonly message: Message;
  /** Undefined at the local end. */
  readonly peer?: Peer;
  /** Why the message can't be forwarded. `message` then holds the raw bytes that came, or a part of them. */
  readonly defect?: string | undefined;
  /** Further parts of the same message follow. */
  readonly hasMore?: boolean | undefined;
  /** The message's offset, if the source is a stream. */
  readonly offset?: number | undefined;
  /** Acknowledges the message. If the attempt ends first, the source delivers it again. */
  settle(): void;
}

export type Receive = (received: Received) => void;

export interface Source {
  /** True only if the source is certain to be a stream, from which reading removes nothing. */
  readonly isStream: boolean;
  /** Whether the source seems to be sending a message that hasn't arrived whole. */
  isReceiving(): boolean;
}

export type Refusal = { readonly refused: string };

/** `full` means that the target may accept the message later, and `failed` that it has failed the whole attempt. */
export type Outcome = 'confirmed' | 'full' | 'failed' | Refusal;

/** Publishes messages, which must already have the exchange and routing key for the target. */
export interface Target {
  /** Undefined at the local end. */
  readonly peer?: Peer;
  /** Sends in the order of the calls. Once the remote broker has failed, `done` may never be called. */
  send(message: Message, done: (outcome: Outcome) => void): void;
  /** Asks whether the target accepts a message's route, unless that is known. Resolves with the reason if not. */
  probe?(message: Message): Promise<string | undefined> | undefined;
  /** Whether the target may refuse the message by closing, which would lose the confirms of those before it. */
  mayCloseOn?(message: Message): boolean;
}

/** The exchange and routing key that a message gets at a target. A queue is reached through the default exchange. */
export function routeOf(target: EndConfig, message: Message): { exchange: string; routingKey: string } {
  if (target.queue !== undefined) return { exchange: '', routingKey: target.queue };
  return {
    exchange: target.keepsExchange ? message.exchange : (target.exchange ?? ''),
    routingKey: target.routingKeys[0] ?? message.routingKey,
  };
}

/**
 * Whether a refusal to publish concerns only one message's own exchange or routing key. A refusal that applies to every
 * message is a configuration error, and the messages then wait at the source until it is fixed.
 */
export function isOwnRouteRefused(target: EndConfig, reason: string): boolean {
  return target.keepsExchange === true || (target.routingKeys.length === 0 && /\btopic '/.test(reason));
}
