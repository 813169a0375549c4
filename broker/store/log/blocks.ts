/** Enough for all that may wait for the disk before the store is congested. */
const MOST_SPARE_BLOCKS = 20;

/**
 * A pool of the buffers that hold bytes on their way to the disk. These live just long enough to reach V8's old
 * generation, where tens of megabytes of them would pile up if they weren't reused.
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
