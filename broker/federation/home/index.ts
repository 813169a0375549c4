export { Tally } from './counters.ts';
export type { Browsed } from './browse.ts';
export type { QueueState } from './queue-state.ts';
export { Home } from './home.ts';
