/** The store's file format (files, frames, records, checkpoints), and the segment log that writes it. */
export * from './records.ts';
export { REFERENCE_BYTES, Segment } from './segment.ts';
export { findFrames, type Frame, frameHolding, soundUpTo } from './frames.ts';
export { type LogOptions, SegmentLog } from './log.ts';
export { Uptime } from './uptime.ts';
export * from './checkpoint.ts';
export * from './files.ts';
export { BlockPool } from './blocks.ts';
