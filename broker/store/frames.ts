/** A frame is the unit that is checksummed: whole records behind a header. See docs/storage.md. */
import { crc32 } from 'node:zlib';
import { Writer } from '../../runtime/index.ts';
import { encodeFileHeader, FILE_HEADER_BYTES, type FileIdentity } from './files.ts';

const HEADER_BYTES = 16;
const BLANK_HEADER = Buffer.alloc(HEADER_BYTES);
/** Larger frames spread the checksum's fixed cost. Smaller ones lose less to damage and read back faster. */
const FULL_FRAME_BYTES = 16 * 1024;

function checksum(frame: Buffer, { salt, number }: FileIdentity): number {
  return crc32(frame.subarray(4), (salt ^ number) >>> 0);
}

/** Lays out the bytes that go at the end of one file. */
export class FrameWriter {
  readonly out = new Writer();
  private sealed: Buffer[] = [];
  private commitStart: number;

  constructor(
    private readonly identity: FileIdentity,
    /** Where the open frame starts, or the next one will. */
    public frameStart: number,
  ) {
    this.commitStart = frameStart;
  }

  /** Where the next byte goes in the file. */
  get offset(): number {
    return this.frameStart + this.out.length;
  }

  /** Makes `out` ready for a record. Returns whether that began a frame. */
  ready(): boolean {
    if (this.out.length > 0 && this.out.length < FULL_FRAME_BYTES) return false;
    this.seal();
    if (this.frameStart === 0) {
      this.sealed.push(encodeFileHeader(this.identity));
      this.frameStart = FILE_HEADER_BYTES;
    }
    this.out.raw(BLANK_HEADER);
    return true;
  }

  /** Ends a commit. Later frames vouch that these bytes were synced, so sync them before writing more. */
  take(): Buffer[] {
    this.seal();
    const buffers = this.sealed;
    this.sealed = [];
    this.commitStart = this.frameStart;
    return buffers;
  }

  private seal(): void {
    if (this.out.length === 0) return;
    const frame = this.out.take();
    frame.writeUInt32LE(this.frameStart, 4);
    frame.writeUInt32LE(frame.length, 8);
    frame.writeUInt32LE(this.commitStart, 12);
    frame.writeUInt32LE(checksum(frame, this.identity), 0);
    this.sealed.push(frame);
    this.frameStart += frame.length;
  }
}

/** Offsets are within the file. */
export interface Frame {
  readonly start: number;
  readonly end: number;
  /** The file was synced up to here before this frame was written. */
  readonly commitStart: number;
  readonly recordsStart: number;
  readonly records: Buffer;
}

function frameAt(bytes: Buffer, at: number, start: number, identity: FileIdentity): Frame | undefined {
  const length = bytes.readUInt32LE(at + 8);
  if (length < HEADER_BYTES || at + length > bytes.length) return undefined;
  const frame = bytes.subarray(at, at + length);
  if (frame.readUInt32LE(0) !== checksum(frame, identity)) return undefined;
  return {
    start,
    end: start + length,
    commitStart: frame.readUInt32LE(12),
    recordsStart: start + HEADER_BYTES,
    records: frame.subarray(HEADER_BYTES),
  };
}

/** The sound frames in bytes that were read from `base`. A frame names its offset, so those past damage are found. */
export function findFrames(bytes: Buffer, base: number, identity: FileIdentity): Frame[] {
  const frames: Frame[] = [];
  let at = Math.max(0, FILE_HEADER_BYTES - base);
  while (at + HEADER_BYTES <= bytes.length) {
    const start = base + at;
    const frame = bytes.readUInt32LE(at + 4) === start ? frameAt(bytes, at, start, identity) : undefined;
    if (frame !== undefined) frames.push(frame);
    at = frame === undefined ? at + 1 : frame.end - base;
  }
  return frames;
}

/** The index of the last item that starts at or before `offset`, or -1. */
export function indexAt<Item>(
  items: readonly Item[],
  offset: number,
  startOf: (item: Item) => number,
): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (startOf(items[middle] as Item) <= offset) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export function frameHolding(frames: readonly Frame[], offset: number): Frame | undefined {
  const frame = frames[indexAt(frames, offset, ({ recordsStart }) => recordsStart)];
  return frame !== undefined && offset < frame.end ? frame : undefined;
}

/** Where the first gap is among the frames of a whole file, or else where they end. */
export function soundUpTo(frames: readonly Frame[]): number {
  let end = FILE_HEADER_BYTES;
  for (const frame of frames) {
    if (frame.start !== end) break;
    end = frame.end;
  }
  return end;
}
