/** The two ends of a bridge, whichever broker and protocol each is on. */
import type { Message } from '../../../broker/model/index.ts';
import type { Properties, Table } from '../../../broker/codec/amqp091/index.ts';

/** Where a stream is read from. */
export type Offset = 'first' | 'last' | 'next' | number;

/** A queue or exchange, here or on the other broker. */
export interface EndConfig {
  readonly queue?: string | undefined;
  readonly exchange?: string | undefined;
  /** At a source, what its queue is bound with. At a target, none or the one that replaces each message's own. */
  readonly routingKeys: readonly string[];
  /** At a source on the other broker, what its queue was bound with before the bridge was changed. */
  readonly formerBindings?: readonly { readonly exchange: string; readonly key: string }[] | undefined;
  /** For an AMQP 1.0 broker that names its nodes in another way. */
  readonly address?: string | undefined;
  /** What the queue is declared with if it is missing. */
  readonly arguments?: Table | undefined;
  /** If false, a missing queue is waited for. */
  readonly declare?: boolean | undefined;
  /** For a source that is a stream. */
  readonly offset?: Offset | undefined;
  /** At a target, each message goes to the exchange that has the name of the one it was published to. */
  readonly keepsExchange?: boolean | undefined;
  /** At a target, these replace each message's own. */
  readonly properties?: Properties | undefined;
  /** At the end here, the user whose permissions apply. */
  readonly user?: string | undefined;
}

export interface Remote {
  /** The name of the connection, as the remote broker lists it. */
  readonly name: string;
  readonly url: string;
  readonly protocol: '0-9-1' | '1.0';
  /** The authorities to trust, as PEM. */
  readonly ca?: string | undefined;
}

export interface BridgeConfig {
  readonly direction: 'in' | 'out';
  /** Of several URLs, the next is tried when one can't be used. */
  readonly remote: Omit<Remote, 'url'> & { readonly url: string | readonly string[] };
  /** It always has a queue, unless it has an address. */
  readonly source: EndConfig;
  readonly target: EndConfig;
  readonly window: number;
  /** The queue here for messages that can't be carried. */
  readonly refusedQueue: string;
}

/** What the other broker said of itself when the connection opened. What it didn't say is empty. */
export interface Peer {
  readonly product: string;
  readonly version: string;
  /** Only oigy has one. */
  readonly federationId: string;
  /** RabbitMQ's. Unrelated brokers may well have the same. */
  readonly clusterName: string;
  /** The IP address and port that the connection went to. */
  readonly address: string;
}

export interface Received {
  readonly message: Message;
  /** Undefined at the end here. */
  readonly peer?: Peer;
  /** Why the message can't be carried. `message` then holds what came, or a part of it. */
  readonly defect?: string | undefined;
  /** Further parts of the same message follow. */
  readonly hasMore?: boolean | undefined;
  /** Its place in a stream. */
  readonly offset?: number | undefined;
  /** Until then the source keeps it, and has it back when the attempt ends. */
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

/** `full`: the target may take it later. `failed`: it has failed the attempt. A refusal for good says why. */
export type Outcome = 'confirmed' | 'full' | 'failed' | Refusal;

/** Takes messages that have the exchange and routing key that they are to have at the target. */
export interface Target {
  /** Undefined at the end here. */
  readonly peer?: Peer;
  /** Sends in the order of the calls. Once the other broker has failed, `done` may never be called. */
  send(message: Message, done: (outcome: Outcome) => void): void;
  /** Asks whether the target takes a message's route, unless that is known. Resolves with the reason if it doesn't. */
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
 * Whether a refusal to publish concerns only the route that one message brought along. One that holds for every
 * message is a fault of the set-up, and the messages wait at the source until that is mended.
 */
export function isOwnRouteRefused(target: EndConfig, reason: string): boolean {
  return target.keepsExchange === true || (target.routingKeys.length === 0 && /\btopic '/.test(reason));
}
