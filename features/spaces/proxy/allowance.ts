import { MAX_OPEN_BYTES, MAX_REQUESTS, SpaceRefusal } from '../model/index.ts';

const REQUEST_OVERHEAD_BYTES = MAX_OPEN_BYTES / MAX_REQUESTS / 4;

/** What a broker's open requests and uncommitted writes may take of its memory. */
export class Allowance {
  private bytes = 0;

  /** Returns the function that gives it back, to be called once. */
  take(bytes: number, overheadBytes = REQUEST_OVERHEAD_BYTES): () => void {
    const all = bytes + overheadBytes;
    if (this.bytes + all > MAX_OPEN_BYTES)
      throw new SpaceRefusal(
        'full',
        'this broker has too many open requests and uncommitted writes for spaces',
      );
    this.bytes += all;
    return () => {
      this.bytes -= all;
    };
  }
}
