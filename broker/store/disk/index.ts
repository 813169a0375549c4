/** The `Disk` interface through which the store does all its I/O, and its implementation on a real directory. */
export * from './disk.ts';
export { openRealDisk } from './real-disk.ts';
export { salvage } from './salvage.ts';
export { RetryingDisk } from './retrying-disk.ts';
