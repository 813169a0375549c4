/** A temporary file. Its contents needn't outlive the process. */
export interface SpoolFile {
  write(bytes: Buffer, position: number): Promise<void>;
  /** Fills `target`. */
  read(target: Buffer, position: number): Promise<void>;
  /** Gives its space back. No read or write is under way, and the next write begins a new file. */
  discard(): void;
}

const BLOCK_BYTES = 128 * 1024;

/** Keeps many bodies in one file, each as a list of blocks, so that they take one descriptor. */
export class BodySpool {
  private blockCount = 0;
  private free: number[] = [];

  constructor(private readonly file: SpoolFile) {}

  get usedBytes(): number {
    return (this.blockCount - this.free.length) * BLOCK_BYTES;
  }

  /** What the file takes on the disk, at most. */
  get fileBytes(): number {
    return this.blockCount * BLOCK_BYTES;
  }

  /** Writes at `offset` within a body, and adds the blocks that this takes to its list. */
  async write(blocks: number[], offset: number, bytes: Buffer): Promise<void> {
    while (blocks.length * BLOCK_BYTES < offset + bytes.length)
      blocks.push(this.free.pop() ?? this.blockCount++);
    for (const [part, position] of partsOf(blocks, offset, bytes)) await this.file.write(part, position);
  }

  async read(blocks: readonly number[], target: Buffer): Promise<void> {
    for (const [part, position] of partsOf(blocks, 0, target)) await this.file.read(part, position);
  }

  release(blocks: readonly number[]): void {
    this.free.push(...blocks);
    if (this.blockCount === 0 || this.usedBytes > 0) return;
    this.blockCount = 0;
    this.free = [];
    this.file.discard();
  }
}

/** Cuts bytes that lie at `offset` within a body where its blocks end, and gives each part's position in the file. */
function* partsOf(blocks: readonly number[], offset: number, bytes: Buffer): Generator<[Buffer, number]> {
  for (let done = 0; done < bytes.length; ) {
    const block = blocks[Math.floor((offset + done) / BLOCK_BYTES)] as number;
    const within = (offset + done) % BLOCK_BYTES;
    const part = bytes.subarray(done, done + BLOCK_BYTES - within);
    yield [part, block * BLOCK_BYTES + within];
    done += part.length;
  }
}
