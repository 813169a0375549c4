/**
 * A broker's disk: its copies of queues and a few named values, in a checksummed segment log with group
 * commit. It runs on a `Disk`, real or simulated. docs/internals/storage.md has the format.
 */
export { type Copy, LOSS_KEY, type Meta, type Stamped, type Store } from './api.ts';
export { type Appender, type Disk, openRealDisk } from './disk/index.ts';
export { openStore, type StoreOptions } from './store.ts';
