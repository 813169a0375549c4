/** The two ends of a bridge, whichever broker and protocol each is on. */
import type { Message } from '../model/index.ts';

/** A queue or exchange, here or on the other broker. */
export interface Node {
  readonly queue?: string | undefined;
  readonly exchange?: string | undefined;
  /** At a source, what its queue is bound with. At a target, none or the one that replaces each message's own. */
  readonly routingKeys: readonly string[];
  /** At a source on the other broker, what its queue was bound with before the bridge was changed. */
  readonly formerBindings?: readonly { readonly exchange: string; readonly key: string }[] | undefined;
  /** For an AMQP 1.0 broker that names its nodes in another way. */
  readonly address?: string | undefined;
}

export interface Remote {
  readonly url: string;
  readonly protocol: '0-9-1' | '1.0';
  /** The authorities to trust, as PEM. */
  readonly ca?: string | undefined;
}

export interface Taken {
  readonly message: Message;
  /** Until then the source keeps it, and has it back when the attempt ends. */
  settle(): void;
}

/** `full`: the target may take it later. A refusal for good says why. */
export type Outcome = 'confirmed' | 'full' | { readonly refused: string };

/** Sends in the order of the calls. After a failure, its promises needn't settle. */
export type Outlet = (message: Message, routingKey: string) => Promise<Outcome>;

/** One stretch of work between two failures. */
export interface Attempt {
  /** How many messages may be on their way. */
  readonly window: number;
  /** Ends it. `byMessage`: the target closed on one of the messages on their way, and didn't say which. */
  fail(error: unknown, byMessage?: boolean): void;
  /** The target has stopped reading, and says why. Undefined: it reads again. */
  blocked(reason: string | undefined): void;
  /** Has something closed when it ends, or at once if it has. */
  onEnd(close: () => void): void;
}

export const CONNECT_MS = 10_000;
/** A close that is answered in this time lets the last acknowledgements arrive. */
export const CLOSE_MS = 1000;
export const HEARTBEAT_MS = 10_000;

export interface Login {
  readonly isSecure: boolean;
  readonly host: string;
  readonly port: number;
  readonly username: string;
  readonly password: string;
  readonly vhost: string;
}

/** Throws if it is no URL. */
export function loginOf(url: string): Login {
  const { protocol, hostname, port, username, password, pathname } = new URL(url);
  const isSecure = protocol === 'amqps:';
  return {
    isSecure,
    host: hostname.replace(/^\[|\]$/g, ''),
    port: Number(port) || (isSecure ? 5671 : 5672),
    username: decodeURIComponent(username) || 'guest',
    password: username === '' ? 'guest' : decodeURIComponent(password),
    vhost: decodeURIComponent(pathname.slice(1)) || '/',
  };
}
