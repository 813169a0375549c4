/**
 * A checkpoint replaces every record before some segment, except the messages: it lists which are held, and which older
 * segments have them. All other older segments can then be deleted.
 */
import { BlockPool } from './blocks.ts';
import { type WritableDisk, writeSynced } from '../disk/index.ts';
import { CHECKPOINT_NAMES, decodeFileHeader, type FileIdentity, UNFINISHED_SUFFIX } from './files.ts';
import { findFrames, soundUpTo } from './frames.ts';
import { type Change, readRecords, RecordWriter } from './records.ts';

const BLOCK_BYTES = 16 * 1024;

export interface Summarized {
  summarize(write: (change: Change) => void): void;
}

export interface Checkpoint extends FileIdentity {
  readonly uptimeMs: number;
  readonly changes: readonly Change[];
  readonly bytes: number;
}

export function encodeCheckpoint(
  identity: FileIdentity,
  uptimeMs: number,
  olderSegments: readonly number[],
  parts: Iterable<Summarized>,
): Buffer[] {
  const records = new RecordWriter(identity, 0, new BlockPool(BLOCK_BYTES));
  const write = (change: Change): void => records.change(uptimeMs, change);
  write({ type: 'segments', numbers: olderSegments });
  for (const part of parts) part.summarize(write);
  records.end(uptimeMs);
  return records.take().buffers;
}

/** Returns undefined if the file is torn or damaged. */
export function decodeCheckpoint(file: Buffer): Checkpoint | undefined {
  const header = decodeFileHeader(file);
  if (header === undefined) return undefined;
  const changes: Change[] = [];
  let uptimeMs = 0;
  let ended = false;
  const visitor = {
    time: (nowMs: number) => (uptimeMs = nowMs),
    change: (change: Change) => changes.push(change),
    end: () => (ended = true),
  };
  const frames = findFrames(file, 0, header);
  const isWhole = soundUpTo(frames) === file.length && frames.every((frame) => readRecords(frame, visitor));
  return isWhole && ended ? { ...header, uptimeMs, changes, bytes: file.length } : undefined;
}

export async function writeCheckpoint(disk: WritableDisk, buffers: readonly Buffer[]): Promise<void> {
  for (const name of CHECKPOINT_NAMES) {
    await writeSynced(disk, name + UNFINISHED_SUFFIX, 0, buffers);
    await disk.rename(name + UNFINISHED_SUFFIX, name);
  }
  await disk.syncDirectory();
}
