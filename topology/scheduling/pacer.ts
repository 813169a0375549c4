import { blockingMs, chunkBytesAt, LEAD_MS, PACED_SHARE, wireBytes } from '../capacity.ts';

/** Holds a link's writes to its capacity, so that queues form in its scheduler, where they can be reordered. */
export class Pacer {
  readonly chunkBytes: number;
  readonly blockingMs: number;
  /** When the wire will have carried all that was written. */
  private freeAtMs = -Infinity;

  constructor(readonly bytesPerSecond: number) {
    this.chunkBytes = chunkBytesAt(bytesPerSecond);
    this.blockingMs = blockingMs(bytesPerSecond);
  }

  /** Not above 0 if a chunk may be written now. */
  waitMs(nowMs: number): number {
    return this.freeAtMs - LEAD_MS - nowMs;
  }

  wrote(bytes: number, nowMs: number): void {
    const takesMs = (1000 * wireBytes(bytes)) / (this.bytesPerSecond * PACED_SHARE);
    this.freeAtMs = Math.max(this.freeAtMs, nowMs) + takesMs;
  }
}
