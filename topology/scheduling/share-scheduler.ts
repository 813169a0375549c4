import { Budget } from './budget.ts';
import { chunkBytesAt, chunkCost } from '../capacity.ts';
import type { Share } from '../mesh.ts';

/** While both wait, best-effort traffic sends a byte for every so many of the soft shares. */
const SOFT_BYTES_PER_FLOOR_BYTE = 8;

interface Entry {
  readonly budget: Budget;
  /** For a soft share: how far it has been served, in ms at its own rate. */
  servedMs: number;
}

/** Whose turn it is, and for how many bytes. */
export interface Turn {
  readonly tag: number;
  readonly bytes: number;
}

/**
 * Schedules the reserved shares of one link. Hard ones go by earliest deadline. Soft ones get what those leave, in
 * proportion to their rates, down to a floor for best-effort traffic.
 */
export class ShareScheduler {
  private readonly entries = new Map<number, Entry>();
  /** Those that may have bytes waiting. */
  private readonly busy = new Set<Entry>();
  /** How far the soft shares that are waiting have all been served. */
  private softMs = 0;
  private floorOwedBytes = 0;

  constructor(private readonly waitingBytes: (tag: number) => number) {}

  /** A share that stays keeps what it has spent. */
  set(shares: readonly Share[], bytesPerSecond: number, nowMs: number): void {
    const chunkBytes = chunkBytesAt(bytesPerSecond);
    const before = new Map(this.entries);
    this.entries.clear();
    this.busy.clear();
    for (const share of shares) {
      const entry = before.get(share.tag) ?? { budget: new Budget(share, chunkBytes), servedMs: 0 };
      entry.budget.share = share;
      entry.budget.chunkBytes = chunkBytes;
      this.entries.set(share.tag, entry);
      this.grew(share.tag, nowMs);
    }
  }

  grew(tag: number, nowMs: number): void {
    const entry = this.entries.get(tag);
    if (entry === undefined) return;
    entry.budget.update(this.waitingBytes(tag), nowMs);
    this.busy.add(entry);
  }

  nextHard(nowMs: number): Turn | undefined {
    let best: Budget | undefined;
    for (const entry of this.busy) {
      const { budget } = entry;
      const waitingBytes = this.waitingBytes(budget.share.tag);
      budget.update(waitingBytes, nowMs);
      if (waitingBytes === 0) this.busy.delete(entry);
      else if (budget.share.hard && budget.dueMs < (best?.dueMs ?? Infinity)) best = budget;
    }
    if (best === undefined) return undefined;
    // Shares borrow only against a rival. Without one, their bytes go as slack, which costs no budget and puts them
    // back in step.
    for (const { budget } of this.busy) {
      if (!budget.share.hard) continue;
      budget.borrowBefore(best.dueMs, nowMs);
      if (budget.dueMs < best.dueMs) best = budget;
    }
    return { tag: best.share.tag, bytes: best.grantedBytes };
  }

  /** After `nextHard` has found none. `contested`: best-effort traffic is waiting too. */
  nextSoft(contested: boolean): Turn | undefined {
    if (!contested) this.floorOwedBytes = 0;
    if (this.floorOwedBytes > 0) return undefined;
    let best: Entry | undefined;
    let bestMs = Infinity;
    let leastMs = Infinity;
    for (const entry of this.busy) {
      if (entry.budget.dueMs === Infinity) continue;
      entry.servedMs = Math.max(entry.servedMs, this.softMs);
      leastMs = Math.min(leastMs, entry.servedMs);
      const dueMs = entry.servedMs + entry.budget.share.deadlineMs;
      if (dueMs >= bestMs) continue;
      best = entry;
      bestMs = dueMs;
    }
    if (best === undefined) return undefined;
    this.softMs = leastMs;
    return { tag: best.budget.share.tag, bytes: best.budget.grantedBytes };
  }

  /** Accounts for a turn in which so many of the lane's bytes were sent. */
  served(tag: number, bytes: number): void {
    const entry = this.entries.get(tag) as Entry;
    const { share } = entry.budget;
    entry.budget.sent(bytes);
    if (share.hard) return;
    entry.servedMs += (chunkCost(bytes) * share.periodMs) / share.bytes;
    this.floorOwedBytes += chunkCost(bytes) / SOFT_BYTES_PER_FLOOR_BYTE;
  }

  servedSlack(bytes: number): void {
    if (this.floorOwedBytes > 0) this.floorOwedBytes -= bytes;
  }
}
