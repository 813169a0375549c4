/** The network below the topology. libp2p/ implements it for real brokers, and the simulator has its own. */
import type { Signal } from '../runtime/index.ts';
import type { BrokerId } from './mesh.ts';

/** Never called from inside a method of the connection, nor after `close` or `onClose`. */
export interface ConnectionHandler {
  /** Bytes come in order, cut anywhere. An empty buffer is a sign of life: bytes have come but can't be decrypted yet. */
  onData(bytes: Buffer): void;
  onDrain(): void;
  onClose(): void;
}

/** A private, reliable byte stream to a peer that has proved its id. */
export interface Connection {
  readonly peer: BrokerId;
  /** Must be called in the turn in which the connection is handed over. */
  attach(handler: ConnectionHandler): void;
  /** Takes the bytes, which must not change afterwards. False asks the caller to wait for `onDrain`. */
  send(bytes: Buffer): boolean;
  /** Ends the connection at once. Bytes in flight may be lost. */
  close(): void;
}

export interface Dial {
  /** The dial's callback isn't called after this. */
  cancel(): void;
}

/** The dialled address is answered under the dialler's own id. */
export class OwnIdentityError extends Error {
  override readonly name = 'OwnIdentityError';
}

export interface Discovery {
  readonly id: BrokerId;
  readonly addresses: readonly string[];
}

/** What the topology needs of a network. Addresses have the forms of address.ts. */
export interface Transport {
  readonly id: BrokerId;
  /** Where it listens, with the ports that were bound, and a wildcard as the machine's addresses. */
  readonly addresses: readonly string[];
  /** A connection that nobody attaches to is closed. */
  readonly accepted: Signal<Connection>;
  /** A peer was found on the local network. It fires when the peer starts, and whenever it answers a query. */
  readonly discovered: Signal<Discovery>;
  /**
   * Calls back once, in a later turn. A dial that gets no answer may wait until it is cancelled. `onAnswer` is called
   * before that, when the peer's machine has answered and the handshakes begin.
   */
  dial(address: string, done: (result: Connection | Error) => void, onAnswer?: () => void): Dial;
  /** Closes every connection, after what was sent if the peer takes it promptly. May be called twice. */
  stop(): Promise<void>;
}
