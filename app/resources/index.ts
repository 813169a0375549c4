/** Watches and shares out what a broker can run short of: memory, disk space and file descriptors. */
export { forceCollection, maxMemoryBytes, type Reading, storeSizes } from './memory.ts';
export { ResourceAlarm } from './alarm.ts';
export { announceCapacity } from './capacity.ts';
export { type SocketLimits, socketLimits } from './descriptors.ts';
