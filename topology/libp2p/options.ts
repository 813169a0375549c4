import type { Runtime } from '../../runtime/index.ts';
import type { Address } from '../address.ts';
import type { Transport } from '../transport.ts';

export interface Libp2pOptions {
  readonly runtime: Runtime;
  /** From `newIdentity`. */
  readonly identity: Buffer;
  /** HOST:PORT each; port 0 takes a free one. None makes a broker that only dials out. */
  readonly listen: readonly string[];
  /** How many sockets others may have open to it. A fifth of them may be in the Noise handshake. */
  readonly maxSockets?: number;
  readonly mdns?: boolean;
}

export interface BoundTransport extends Transport {
  /** One for each of `listen`, with the port that it got. Unlike in `addresses`, 0.0.0.0 and :: stay as they are. */
  readonly bound: readonly Address[];
  /** Listens at one more IP address, until `close` or the transport's `stop`. Rejects with the system's error. */
  listen(address: Address): Promise<{ readonly address: Address; close(): void }>;
}
