/** What bridges claim in the core: the names of their queues, and the two hooks that keep duplicates out. */
import type { Claims } from '../../broker/core/index.ts';
import { Arrivals, BRIDGE_QUEUE_PREFIX, withCopyId } from './bridged.ts';

export const claims: Claims = {
  ownQueuePrefix: BRIDGE_QUEUE_PREFIX,
  start: ({ runtime }) => ({
    interceptor: new Arrivals(),
    fanOut: (queues, message) => withCopyId(queues, message, runtime.random),
  }),
};
