import type { QueueRecord } from '../../../broker/federation/index.ts';

/** One client's access to one space: its permissions and lifetime. The methods throw the core's `BrokerError`. */
export interface Access {
  readonly user: string;
  readonly vhost: string;
  readonly name: string;
  check(operation: 'read' | 'write'): void;
  checkAny(): void;
  /** Asks the other brokers before it returns undefined. Throws if the name is that of an ordinary queue. */
  find(): Promise<QueueRecord | undefined>;
  findOrCreate(): Promise<QueueRecord>;
  /** Aborted once the client can no longer receive the answer. */
  readonly signal: AbortSignal;
  /** Receives a function that undoes a take, in case its answer can't be delivered to the client after all. */
  readonly undoWith?: ((undo: () => void) => void) | undefined;
  /** Aborted when the client's connection closes. Undefined over HTTP, which has no lasting connection. */
  readonly connection: AbortSignal | undefined;
}
