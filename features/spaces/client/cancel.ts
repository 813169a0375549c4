/** Keeps the client library from losing a tuple when a take is aborted or gets no answer. */
import { type FailoverClient, isUnavailable } from './failover.ts';
import type { TakeGuard } from './operations.ts';
import { SpaceError } from './types.ts';

/** How long a failed take waits to hear that it is undone. A broker that got the cancel finishes it regardless. */
const TIMEOUT_MS = 5000;

/** Cancels each take that ends without its answer, since a broker may have removed a tuple for it. */
export function cancelling(client: FailoverClient): TakeGuard {
  return async (body, take, signal) => {
    signal?.throwIfAborted();
    if (client.isClosed) return take();
    try {
      return await take();
    } catch (error) {
      if (!signal?.aborted && !isUnavailable(error)) throw error;
      const timeout = AbortSignal.timeout(TIMEOUT_MS);
      await client
        .call({ op: 'cancel', body, signal: timeout, outlastsClose: true })
        .catch((failure: unknown) => {
          if (isUnavailable(error) || !(timeout.aborted || isUnavailable(failure))) return;
          throw new SpaceError('unavailable', 'the take was ended, and no broker has said that it is undone');
        });
      throw error;
    }
  };
}
