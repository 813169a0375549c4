import { FAR_BATCH_MS } from '../timing.ts';

/** This many changes in a row cross at once. Further ones wait, to share a packet. */
const BURST = 8;
const SMALLEST_WINDOW_BYTES = 512;
const LARGEST_WINDOW_BYTES = 256 * 1024;
/** The window is kept to what the link carries in about this time, which is how long it can hold up anything else. */
const WINDOW_MS = 500;
/** While more entries than this wait and messages cross too, the catalog rests this many times as long as it sent. */
export const BULK_ENTRIES = 256;
const YIELD_FACTOR = 2;
const LONGEST_YIELD_MS = 5000;

/**
 * Limits what the catalog sends over a far link. Its lane goes before messages, and nothing overtakes on a lane. So
 * it sends a window at a time, and then leaves the link to others until a receipt has come.
 */
export class Pace {
  windowBytes = SMALLEST_WINDOW_BYTES;
  /** Whether a message has crossed since the last receipt. */
  isContended = false;
  /** Until then only urgent changes are sent. */
  yieldsUntilMs = -Infinity;
  /** Sent since the last poll. */
  private sentBytes = 0;
  private polledAtMs: number | undefined;
  /** The time from which a whole burst is allowed again. */
  private restedAtMs = -Infinity;

  /** How long a batch of new changes must wait. */
  waitMs(nowMs: number): number {
    return Math.max(0, this.restedAtMs - (BURST - 1) * FAR_BATCH_MS - nowMs);
  }

  noteBatch(nowMs: number): void {
    this.restedAtMs = Math.min(Math.max(this.restedAtMs, nowMs) + FAR_BATCH_MS, nowMs + BURST * FAR_BATCH_MS);
  }

  /** New changes have a window of their own while a poll is out, so that they needn't wait for an old backlog. */
  hasRoom(isNew: boolean): boolean {
    return this.sentBytes < this.windowBytes && (isNew || this.polledAtMs === undefined);
  }

  noteSent(bytes: number): void {
    this.sentBytes += bytes;
  }

  /** Whether to send a poll now. */
  shouldPoll(nowMs: number): boolean {
    if (this.polledAtMs !== undefined || this.sentBytes < this.windowBytes) return false;
    this.polledAtMs = nowMs;
    this.sentBytes = 0;
    return true;
  }

  /** `waiting` counts the unsent entries. A window that was filled at leisure says nothing about the link. */
  noteReceipt(nowMs: number, rttMs: number, waiting: number): void {
    const tookMs = nowMs - (this.polledAtMs ?? nowMs);
    const queuedMs = tookMs - rttMs;
    if (this.isContended && waiting > BULK_ENTRIES)
      this.yieldsUntilMs = nowMs + Math.min(YIELD_FACTOR * tookMs, LONGEST_YIELD_MS);
    this.isContended = false;
    this.polledAtMs = undefined;
    if (waiting === 0) this.windowBytes = SMALLEST_WINDOW_BYTES;
    else if (queuedMs < WINDOW_MS / 2)
      this.windowBytes = Math.min(2 * this.windowBytes, LARGEST_WINDOW_BYTES);
    else if (queuedMs > 2 * WINDOW_MS)
      this.windowBytes = Math.max(this.windowBytes / 2, SMALLEST_WINDOW_BYTES);
  }
}
