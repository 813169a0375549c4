/** Messages that consumers will take within this time are worth keeping in memory. */
const HORIZON_MS = 2000;
/** How quickly the meter forgets. */
const DECAY_MS = 500;

/** Measures how fast messages leave, as a moving average. */
export class DrainMeter {
  private bytes = 0;
  private atMs = 0;

  count(bytes: number, nowMs: number): void {
    this.decay(nowMs);
    this.bytes += bytes;
  }

  /** How much will soon leave, if the rate holds. */
  expectedBytes(nowMs: number): number {
    this.decay(nowMs);
    return this.bytes * (HORIZON_MS / DECAY_MS);
  }

  private decay(nowMs: number): void {
    if (nowMs > this.atMs) this.bytes *= Math.exp((this.atMs - nowMs) / DECAY_MS);
    this.atMs = nowMs;
  }
}
