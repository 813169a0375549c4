import { full, LIMITS } from '../model/index.ts';

const REQUEST_OVERHEAD_BYTES = LIMITS.openBytes / LIMITS.requests / 4;

/** What a broker's open requests and uncommitted writes may take of its memory. */
export class MemoryBudget {
  private bytes = 0;

  /** Returns the function that gives it back, to be called once. */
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
