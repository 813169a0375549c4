/** The `Disk` interface through which the store does all its I/O, and its implementation on a real directory. */
export {
  type Appender,
  codeOf,
  type Disk,
  unless,
  unlessLost,
  type WritableDisk,
  writeSynced,
} from './disk.ts';
export { openRealDisk } from './real-disk.ts';
export { salvage } from './salvage.ts';
export { RetryingDisk } from './retrying-disk.ts';
