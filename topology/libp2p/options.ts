/** The libp2p transport's types, kept apart so that using them doesn't load libp2p. */
import type { SecureContextOptions } from 'node:tls';
import type { Runtime } from '../../runtime/index.ts';
import type { Address } from '../address.ts';
import type { BrokerId } from '../mesh.ts';
import type { Transport } from '../transport.ts';

export interface Libp2pOptions {
  readonly runtime: Runtime;
  /** From `newIdentity`. */
  readonly identity: Buffer;
  /** How many sockets others may have open to each of its ports. A fifth as many may be in a handshake. */
  readonly maxSockets?: number;
  /** The present certificate and key of `wss://` ports. They turn connections away while there is none. */
  certificate?(): SecureContextOptions | undefined;
}

export interface Dialling {
  readonly signal: AbortSignal;
  /** Called when the TCP connection, or the tunnel through a proxy, is made. */
  onAnswer(this: void): void;
}

export interface BoundTransport extends Transport {
  /**
   * Listens at an IP address, until `close` or the transport's `stop`. Port 0 takes a free one. Rejects with the
   * system's error. A transport that never listens only dials out.
   */
  listen(address: Address): Promise<{ readonly address: Address; close(): void }>;
  /** The brokers whose connections, dialled or accepted, use this IP address of the machine. */
  peersAt(host: string): BrokerId[];
}
