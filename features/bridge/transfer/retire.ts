import { withAttempt } from './attempt.ts';
import type { BridgeConfig } from './pump.ts';

/**
 * Stops a bridge's own queue on the other broker from filling, once the bridge no longer reads it. Resolves with the
 * number of messages that stay in it. If there are none, the queue is deleted.
 */
export async function retireRemoteQueue({ remote, source }: BridgeConfig): Promise<number> {
  const { retire } = await import('./amqp091/index.ts');
  let failure: unknown;
  for (const url of [remote.url].flat()) {
    try {
      return await withAttempt({ window: 0, windowBytes: 0 }, (attempt) =>
        retire({ ...remote, url }, source, attempt),
      );
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}
