/** Writes and finds frames. A frame is a header and whole records, under one checksum. See docs/internals/storage.md. */
import { crc32 } from 'node:zlib';
import { encodeText, isText } from '../../../runtime/index.ts';
import type { BlockPool } from './blocks.ts';
import { encodeFileHeader, FILE_HEADER_BYTES, type FileIdentity } from './files.ts';

const HEADER_BYTES = 16;
const NO_BLOCK = Buffer.alloc(0);
/** Up to this length, a loop beats the call that copies. */
const SHORT_BYTES = 24;
const SHORT_TEXT = 48;
/** Larger frames spread the checksum's fixed cost. Smaller ones lose less to damage and read back faster. */
const FULL_FRAME_BYTES = 16 * 1024;

function checksum(frame: Buffer, { salt, number }: FileIdentity): number {
  return crc32(frame.subarray(4), (salt ^ number) >>> 0);
}

/** The bytes of one commit to one file, and the blocks to give back once they are written. */
export interface Batch {
  readonly buffers: Buffer[];
  readonly blocks: Buffer[];
}

/** Encodes frames for the end of one file, in pooled blocks. Its writes check no bounds: call `ready` first. */
export class LogFrameWriter {
  private batch: Batch = { buffers: [], blocks: [] };
  private block: Buffer = NO_BLOCK;
  /** The open frame, within the block. */
  private start = 0;
  private end = 0;
  private commitStart: number;

  constructor(
    private readonly identity: FileIdentity,
    /** Where the open frame starts in the file, or the next one will. */
    public frameStart: number,
    private readonly pool: BlockPool,
  ) {
    this.commitStart = frameStart;
  }

  /** Where the next byte goes in the file. */
  get offset(): number {
    return this.frameStart + this.end - this.start;
  }

  /** Makes room for up to this many bytes of records. Returns whether that began a frame. */
  ready(bytes: number): boolean {
    const length = this.end - this.start;
    if (length > 0 && length < FULL_FRAME_BYTES && this.end + bytes <= this.block.length) return false;
    this.seal();
    if (this.frameStart === 0) {
      this.batch.buffers.push(encodeFileHeader(this.identity));
      this.frameStart = FILE_HEADER_BYTES;
    }
    if (this.end + HEADER_BYTES + bytes > this.block.length) {
      this.moveTo(this.pool.take(HEADER_BYTES + bytes));
      this.batch.blocks.push(this.block);
    }
    this.end += HEADER_BYTES;
    return true;
  }

  byte(value: number): void {
    this.block[this.end++] = value;
  }

  /** As `Reader.uint` reads it. */
  uint(value: number): void {
    const { block } = this;
    let { end } = this;
    let rest = value;
    for (; rest > 0x7fff_ffff; rest = Math.floor(rest / 0x80)) block[end++] = rest | 0x80;
    let small = rest | 0;
    for (; small >= 0x80; small >>= 7) block[end++] = small | 0x80;
    block[end] = small;
    this.end = end + 1;
  }

  raw(bytes: Buffer): void {
    const { block, end } = this;
    const { length } = bytes;
    if (length > SHORT_BYTES) block.set(bytes, end);
    else for (let index = 0; index < length; index++) block[end + index] = bytes[index] as number;
    this.end = end + length;
  }

  /** As `Reader.text` reads it. It needs room for three bytes a character, and the length. */
  text(value: string): void {
    if (value.length <= SHORT_TEXT && this.ascii(value)) return;
    if (!isText(value)) {
      const bytes = encodeText(value);
      this.uint(bytes.length);
      return this.raw(bytes);
    }
    this.uint(Buffer.byteLength(value));
    this.end += this.block.write(value, this.end);
  }

  /** What has been laid out since the last `take`, which ends at `offset`. The last frame may lack its header. */
  peek(): Buffer[] {
    return [...this.batch.buffers, this.block.subarray(this.start, this.end)];
  }

  /** Ends a commit. Later frames vouch that these bytes were synced, so sync them before writing more. */
  take(): Batch {
    this.seal();
    const { batch } = this;
    this.batch = { buffers: [], blocks: [] };
    this.moveTo(NO_BLOCK);
    this.commitStart = this.frameStart;
    return batch;
  }

  private ascii(value: string): boolean {
    const { block, end } = this;
    let bits = 0;
    for (let index = 0; index < value.length; index++) {
      const code = value.charCodeAt(index);
      bits |= code;
      block[end + 1 + index] = code;
    }
    if (bits >= 0x80) return false;
    block[end] = value.length;
    this.end = end + 1 + value.length;
    return true;
  }

  private moveTo(block: Buffer): void {
    this.block = block;
    this.start = 0;
    this.end = 0;
  }

  private seal(): void {
    if (this.end === this.start) return;
    const frame = this.block.subarray(this.start, this.end);
    frame.writeUInt32LE(this.frameStart, 4);
    frame.writeUInt32LE(frame.length, 8);
    frame.writeUInt32LE(this.commitStart, 12);
    frame.writeUInt32LE(checksum(frame, this.identity), 0);
    this.batch.buffers.push(frame);
    this.frameStart += frame.length;
    this.start = this.end;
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

function frameOf(bytes: Buffer, start: number, commitStart: number): Frame {
  const records = bytes.subarray(HEADER_BYTES);
  return { start, end: start + bytes.length, commitStart, recordsStart: start + HEADER_BYTES, records };
}

function frameAt(bytes: Buffer, at: number, start: number, identity: FileIdentity): Frame | undefined {
  const length = bytes.readUInt32LE(at + 8);
  if (length < HEADER_BYTES || at + length > bytes.length) return undefined;
  const frame = bytes.subarray(at, at + length);
  if (frame.readUInt32LE(0) !== checksum(frame, identity)) return undefined;
  return frameOf(frame, start, frame.readUInt32LE(12));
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

/** The frames in the buffers of a batch that ends at this offset. They are views, and aren't checked. */
export function framesIn(buffers: readonly Buffer[], batchEnd: number): Frame[] {
  const commitStart = buffers.reduce((offset, { length }) => offset - length, batchEnd);
  let end = commitStart;
  return buffers.map((buffer) => frameOf(buffer, (end += buffer.length) - buffer.length, commitStart));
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
