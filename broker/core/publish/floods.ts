import type { Federation, QueueRecord } from '../../federation/index.ts';
import { BrokerError } from '../api.ts';
import { awaitRoom } from './room.ts';

/**
 * A client learns that a queue is full by publishing to it, so each new connection gets a message in, and one that
 * hangs up gets in all that it had sent. This holds a client back beforehand from a queue that is far past its window.
 */
export class Floods {
  isAbandoned = false;
  private readonly waits = new Set<() => void>();

  constructor(private readonly federation: Federation) {}

  /** Undefined if the first `count` of these queues can take a message. Else it resolves when that may be so. */
  wait(records: readonly QueueRecord[], count: number): Promise<void> | undefined {
    const record = this.federation.flooded(records, count);
    if (record === undefined) return undefined;
    if (this.isAbandoned)
      throw new BrokerError(
        'RESOURCE_ERROR',
        `dropped publishes to the stuck queue '${record.definition.name}'`,
      );
    return new Promise((resolve) => {
      const end = (): void => {
        leave();
        this.waits.delete(end);
        resolve();
      };
      const leave = awaitRoom(this.federation.queue(record), end);
      this.waits.add(end);
    });
  }

  /** Nobody is left to wait. */
  abandon(): void {
    this.isAbandoned = true;
    for (const end of this.waits) end();
  }
}
