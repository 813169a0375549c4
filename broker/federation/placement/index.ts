/** Decides which brokers hold a queue, and holds back messages when this broker is short of disk or memory. */
export { type ResourceReading, Resources, STALL_MS } from './resources.ts';
export { DiskGate } from './disk-gate.ts';
export { BacklogGaps } from './backlog-gaps.ts';
export { Homing } from './homing.ts';
export { Outboxes } from './outboxes.ts';
export { Placer } from './placer.ts';
