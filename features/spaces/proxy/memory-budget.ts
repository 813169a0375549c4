import { full, LIMITS } from '../model/index.ts';

const REQUEST_OVERHEAD_BYTES = LIMITS.openBytes / LIMITS.requests / 4;

/** Bounds the memory that the open requests and uncommitted writes of a broker's clients take, over all spaces. */
export class MemoryBudget {
  private bytes = 0;

  /** Throws if the bytes don't fit. Returns the function that releases them, which must be called once. */
  reserve(bytes: number, overheadBytes = REQUEST_OVERHEAD_BYTES): () => void {
    const all = bytes + overheadBytes;
    if (this.bytes + all > LIMITS.openBytes)
      throw full('this broker has too many open requests and uncommitted writes for spaces');
    this.bytes += all;
    return () => {
      this.bytes -= all;
    };
  }
}
