import type { FrameOf } from '../wire.ts';

/** How long a far link keeps a tally back, for a write that it can ride on. The next tick then sends it. */
const HOLD_MS = 900;

/** Counts the bytes received on a link of version 2 that the peer hasn't been told of. Tallies aren't counted. */
export class Tally {
  bytes = 0;
  /** A mark has come, so the peer waits for the tally. */
  isAskedFor = false;
  private sinceMs: number | undefined;
  private arrivedMs = 0;

  constructor(private readonly startMs: number) {}

  get isOwed(): boolean {
    return this.sinceMs !== undefined;
  }

  isOverdue(nowMs: number): boolean {
    return nowMs - (this.sinceMs ?? nowMs) >= HOLD_MS;
  }

  /** Part of a long frame counts as 0 bytes, which still shows the peer that it is heard. */
  count(bytes: number, arrivedMs: number): void {
    this.sinceMs ??= arrivedMs;
    this.bytes += bytes;
    if (bytes > 0) this.arrivedMs = arrivedMs;
  }

  take(nowMs: number): FrameOf<'tally'> {
    const { bytes } = this;
    this.bytes = 0;
    this.isAskedFor = false;
    this.sinceMs = undefined;
    const arrivedMs = Math.max(0, Math.round(this.arrivedMs - this.startMs));
    return { type: 'tally', bytes, arrivedMs, heldMs: Math.max(0, Math.floor(nowMs - this.arrivedMs)) };
  }
}
