import type { Effort } from './compression.ts';

/** Smaller frames show too little of a flow's content to judge it by. */
const TELLING_BYTES = 512;
/** Deflating isn't worth its time if it leaves more than this share. */
const USELESS_SHARE = 0.95;
const MOST_SKIPPED_FRAMES = 32;
/** The ratio is trusted only this far, because the next message may not compress at all. */
const MOST_RATIO = 4;
/** On a link that is faster than this, deflate's default level would be the bottleneck. */
const FAST_BYTES_PER_SECOND = 1024 * 1024;

/** How well one flow's content has compressed lately. */
export class Compressibility {
  /** The bytes of records that a byte on the wire is expected to carry. */
  ratio = 1;
  private skipsLeft = 0;
  private nextSkips = 1;

  /** After each frame that didn't shrink, twice as many go untried. */
  effort(recordBytes: number, linkBytesPerSecond: number): Effort {
    if (recordBytes >= TELLING_BYTES && this.skipsLeft > 0) return 'none';
    return linkBytesPerSecond > FAST_BYTES_PER_SECOND ? 'quick' : 'thorough';
  }

  note(recordBytes: number, wireBytes: number): void {
    if (recordBytes < TELLING_BYTES) return;
    const ratio = Math.min(Math.max(recordBytes / wireBytes, 1), MOST_RATIO);
    this.ratio = Math.min(ratio, (this.ratio + ratio) / 2);
    if (wireBytes < recordBytes * USELESS_SHARE) {
      this.skipsLeft = 0;
      this.nextSkips = 1;
    } else if (this.skipsLeft > 0) {
      this.skipsLeft--;
    } else {
      this.skipsLeft = this.nextSkips;
      this.nextSkips = Math.min(2 * this.nextSkips, MOST_SKIPPED_FRAMES);
    }
  }
}
