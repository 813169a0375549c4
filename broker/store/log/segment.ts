import { type FileIdentity, type LogKind, segmentName } from './files.ts';
import { indexAt } from './frames.ts';

/** About what a queue's reference to a body takes on disk. */
export const REFERENCE_BYTES = 32;
/** Small frames are read back in blocks of at least this size, so that only each block's offset is kept. */
const BLOCK_BYTES = 8 * 1024;

/** What is known of one file of a log: where its frames are, and how much of it is still needed. */
export class Segment implements FileIdentity {
  readonly name: string;
  /** How much of it can be read back. */
  writtenBytes = 0;
  /** The bytes of records that aren't about messages. A checkpoint makes them all needless. */
  changeBytes = 0;
  /** The sizes of all the bodies that were written here, plus `REFERENCE_BYTES` for each reference. */
  addedWeight = 0;
  /** The same sum for the messages still held, but with a shared body counted once for each reference. */
  weight = 0;
  sharesBodies = false;
  damaged = false;
  /** The offset of its last vital record (see `isVital`) that no checkpoint covers yet. */
  lastVitalOffset: number | undefined = undefined;
  /** Messages have been moved out of it, and may not be synced in their new place. */
  isMoving = false;
  private readonly blockStarts: number[] = [];

  constructor(
    readonly kind: LogKind,
    readonly salt: number,
    readonly number: number,
  ) {
    this.name = segmentName(kind, number);
  }

  noteFrame(offset: number): void {
    if (offset - (this.blockStarts.at(-1) ?? -Infinity) >= BLOCK_BYTES) this.blockStarts.push(offset);
  }

  /** A run of whole frames that holds this written offset. */
  blockAround(offset: number): { start: number; end: number } {
    const index = indexAt(this.blockStarts, offset, (start) => start);
    return {
      start: this.blockStarts[index] as number,
      end: Math.min(this.blockStarts[index + 1] ?? Infinity, this.writtenBytes),
    };
  }
}
