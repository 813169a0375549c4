import type { QueueRecord } from '../../../broker/federation/index.ts';

/** One client's way to one space, as the core grants it. Its methods throw the core's own errors. */
export interface Access {
  readonly user: string;
  readonly vhost: string;
  readonly name: string;
  check(operation: 'read' | 'write'): void;
  checkAny(): void;
  /** Asks the other brokers before it says no. Throws if the name is that of an ordinary queue. */
  find(): Promise<QueueRecord | undefined>;
  findOrCreate(): Promise<QueueRecord>;
  /** Aborted once nobody would get the answer. */
  readonly signal: AbortSignal;
  /** Is told how to undo a take, in case its answer can't be handed to the client after all. */
  readonly undoWith?: ((undo: () => void) => void) | undefined;
  /** Aborted once the client is gone, if it has a connection that tells. */
  readonly connection: AbortSignal | undefined;
}
