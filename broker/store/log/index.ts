/** The store's file format (files, frames, records, checkpoints), and the segment log that writes it. */
export {
  type AddRecord,
  bodyBytesAt,
  type Change,
  isVital,
  type Outline,
  readMessage,
  readRecords,
  type RecordVisitor,
  type StreamName,
} from './records.ts';
export { REFERENCE_BYTES, Segment } from './segment.ts';
export { findFrames, type Frame, frameHolding, soundUpTo } from './frames.ts';
export { type LogOptions, SegmentLog } from './log.ts';
export { Uptime } from './uptime.ts';
export {
  type Checkpoint,
  decodeCheckpoint,
  encodeCheckpoint,
  type Summarized,
  writeCheckpoint,
} from './checkpoint.ts';
export {
  CHECKPOINT_NAMES,
  DAMAGED_SUFFIX,
  decodeFileHeader,
  FILE_HEADER_BYTES,
  type FileHeader,
  FORMAT_VERSION,
  MIRROR_NAME,
  segmentName,
  segmentNumbers,
  UNFINISHED_SUFFIX,
} from './files.ts';
export { BlockPool } from './blocks.ts';
