/** A queue at its home: ordering, delivery, limits, dead letters, replication, and the merging of other copies. */
export { MessageCounts } from './message-counts.ts';
export type { Browsed } from './browse.ts';
export type { QueueState } from './queue-state.ts';
export { OutboxBounds } from './outbox-bounds.ts';
export { Home, type HomeParts } from './home.ts';
