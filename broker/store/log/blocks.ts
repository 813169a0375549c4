/** Enough for all that may wait for the disk before the store is congested. */
const MOST_SPARE_BLOCKS = 20;

/**
 * Buffers for bytes on their way to the disk. They live just long enough to reach the old heap, where
 * the collector would let tens of megabytes of them pile up, so they are used again.
 */
export class BlockPool {
  private readonly spare: Buffer[] = [];

  constructor(private readonly blockBytes: number) {}

  take(atLeastBytes: number): Buffer {
    if (atLeastBytes > this.blockBytes) return Buffer.allocUnsafeSlow(atLeastBytes);
    return this.spare.pop() ?? Buffer.allocUnsafeSlow(this.blockBytes);
  }

  giveBack(blocks: readonly Buffer[]): void {
    for (const block of blocks) {
      if (block.length === this.blockBytes && this.spare.length < MOST_SPARE_BLOCKS) this.spare.push(block);
    }
  }
}
