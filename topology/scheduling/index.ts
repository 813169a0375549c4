/** Decides whose bytes a link sends next, and paces links that carry real-time reservations. */
export { LinkScheduler, type Source } from './link-scheduler.ts';
export { Pacer } from './pacer.ts';
