import type { Runtime } from '../../runtime/index.ts';

export interface Libp2pOptions {
  readonly runtime: Runtime;
  /** From `newIdentity`. */
  readonly identity: Buffer;
  /** HOST:PORT each; port 0 takes a free one. None makes a broker that only dials out. */
  readonly listen: readonly string[];
  /** How many sockets others may have open to it. A fifth of them may be in the Noise handshake. */
  readonly maxSockets?: number;
  readonly mdns: boolean;
}
