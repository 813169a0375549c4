/** The limits that bridges and imported shovels share, and how either is refused. */
import { BrokerError } from '../../../broker/index.ts';

export const MAX_CA_BYTES = 32 * 1024;
/** The largest prefetch. rhea stalls beyond 2,048. */
export const MAX_WINDOW = 2000;

export function refuse(reason: string): never {
  throw new BrokerError('PRECONDITION_FAILED', reason);
}
