/** The longest wait for the next of a client's events, such as confirms. */
export class Gaps {
  private longestMs = 0;

  constructor(private lastMs = performance.now()) {}

  note(nowMs = performance.now()): void {
    this.longestMs = Math.max(this.longestMs, nowMs - this.lastMs);
    this.lastMs = nowMs;
  }

  /** The longest gap since the last call, counting one that is still open. */
  takeMs(nowMs = performance.now()): number {
    const longestMs = Math.max(this.longestMs, nowMs - this.lastMs);
    this.longestMs = 0;
    return longestMs;
  }
}
