import type { Brokers } from './brokers.ts';
import type { Guard } from './operations.ts';
import { SpaceError } from './types.ts';

/** How long a take that has failed waits to hear that it is undone. A broker that has the request goes on alone. */
const PATIENCE_MS = 5000;

const isUnavailable = (error: unknown): boolean =>
  error instanceof SpaceError && error.code === 'unavailable';

/** Cancels each take that ends without its answer, since a broker may have removed a tuple for it. */
export function cancelling(brokers: Brokers): Guard {
  return async (body, take, signal) => {
    signal?.throwIfAborted();
    if (brokers.isClosed) return take();
    try {
      return await take();
    } catch (error) {
      if (!signal?.aborted && !isUnavailable(error)) throw error;
      const patience = AbortSignal.timeout(PATIENCE_MS);
      await brokers
        .call({ op: 'cancel', body, signal: patience, outlastsClose: true })
        .catch((failure: unknown) => {
          if (isUnavailable(error) || !(patience.aborted || isUnavailable(failure))) return;
          throw new SpaceError('unavailable', 'the take was ended, and no broker has said that it is undone');
        });
      throw error;
    }
  };
}
