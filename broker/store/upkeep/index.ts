/** The store's background jobs: freeing disk space, checking files for damage, and mirroring the named values. */
export { Compactor } from './compactor.ts';
export { Mirror } from './mirror.ts';
export { Reclaimer } from './reclaimer.ts';
export { Scrubber } from './scrubber.ts';
