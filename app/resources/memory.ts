import { totalmem } from 'node:os';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { type Clock, windowShare } from '../../runtime/index.ts';
import type { Amount, Settings } from '../settings/index.ts';

const MIB = 1024 * 1024;
const LONGEST_COLLECT_INTERVAL_MS = 5000;
/** After a collection, the broker works for this many times as long before the next. */
const PAUSE_PER_COLLECTION = 2;
/** It doesn't wait for that if its use has grown by this share of the limit, and these bytes, since the last. */
const GROWTH_SHARE = 1 / 16;
const LEAST_GROWTH_BYTES = 8 * MIB;
/** With less than this share of what the program itself leaves of the limit in use, the rest is the allocator's, waiting to be used again. */
const EASY_SHARE = 0.75;
const SLACK = 1.02;

export interface Reading {
  readonly bytes: number;
  readonly limitBytes: number;
  /** Negative when the limit is passed. */
  readonly roomBytes: number;
}

/** The machine's, or the control group's if that is less. Without a group, Node says 0 or a huge number. */
export function ramBytes(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
}

export function bytesOf(amount: Amount, wholeBytes: number): number {
  return 'bytes' in amount ? amount.bytes : Math.round((wholeBytes * amount.percent) / 100);
}

export function maxMemoryBytes(settings: Pick<Settings, 'max-memory'>): number {
  return bytesOf(settings['max-memory'], ramBytes());
}

/** The store's cache, and what may wait for its disk. Both are small already, so they shrink later than the windows. */
export function storeSizes(settings: Pick<Settings, 'max-memory'>): {
  cacheBytes: number;
  congestionBytes: number;
} {
  const share = windowShare(2 * maxMemoryBytes(settings));
  return { cacheBytes: Math.round(16 * MIB * share), congestionBytes: Math.round(4 * MIB * share) };
}

let gc: ((options?: { type: 'minor' }) => void) | undefined;

/** Runs V8's garbage collector now, without the process having been started with `--expose-gc`. */
export function forceCollection(options?: { type: 'minor' }): void {
  if (gc === undefined) setFlagsFromString('--expose-gc');
  gc ??= runInNewContext('gc') as () => void;
  if (options === undefined) gc();
  else gc(options);
}

function collectGarbage(): void {
  // The engine keeps the subject of the latest match, which may be the whole payload of an HTTP publish.
  /./.test('.');
  forceCollection();
  // Dead buffers are freed on another thread. The next collection, however small, waits for that.
  forceCollection({ type: 'minor' });
}

/**
 * Resident memory against a limit. It doesn't fall by itself: a blocked broker allocates too little to collect its
 * garbage, the allocator keeps much of what is freed, and blocked publishes stay where they are. Each would keep
 * publishers blocked for ever. So garbage is collected here, and memory that is resident but free, or that holds
 * waiting publishes, is excused for as long as it doesn't grow.
 */
export class MemoryGauge {
  /** The program itself. */
  private readonly fixedBytes: number;
  private excusedBytes = 0;
  private overSinceMs: number | undefined = undefined;
  private collectedToBytes = 0;
  private collectAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly clock: Clock,
    private readonly limitBytes: number,
    /** The memory that only publishing can free. */
    private readonly waitingBytes: () => number = () => 0,
  ) {
    const { heapTotal, external } = process.memoryUsage();
    this.fixedBytes = Math.max(0, process.memoryUsage.rss() - heapTotal - external);
  }

  read(): Reading {
    const { limitBytes } = this;
    let bytes = process.memoryUsage.rss();
    if (bytes <= limitBytes || (this.excusedBytes > 0 && this.bytesInUse() > limitBytes))
      this.excusedBytes = 0;
    if (bytes > Math.max(limitBytes, this.excusedBytes)) {
      if (!this.fitsWithout(0)) this.collectIfDue();
      bytes = process.memoryUsage.rss();
      if (this.fitsWithout(0)) this.excusedBytes = bytes * SLACK;
    }
    const roomBytes = Math.max(limitBytes, this.excusedBytes) - bytes;
    if (roomBytes >= 0) this.overSinceMs = undefined;
    return { bytes, limitBytes, roomBytes };
  }

  /** Whether there would be no cause for an alarm if so much were freed. */
  fitsWithout(bytes: number): boolean {
    return this.bytesInUse() - bytes - this.fixedBytes < (this.limitBytes - this.fixedBytes) * EASY_SHARE;
  }

  /** Garbage counts until it is collected. */
  private bytesInUse(): number {
    const { heapUsed, external } = process.memoryUsage();
    return this.fixedBytes + heapUsed + external - this.waitingBytes();
  }

  /** The longer collections have been in vain, the rarer they get, unless there is much new garbage to be had. */
  private collectIfDue(): void {
    const startMs = this.clock.now();
    const hasGrown =
      this.bytesInUse() - this.collectedToBytes > this.limitBytes * GROWTH_SHARE + LEAST_GROWTH_BYTES;
    if (startMs < this.collectAtMs && !hasGrown) return;
    this.overSinceMs ??= startMs;
    collectGarbage();
    this.collectedToBytes = this.bytesInUse();
    const endMs = this.clock.now();
    const backOffMs = Math.min((endMs - this.overSinceMs) / 4, LONGEST_COLLECT_INTERVAL_MS);
    this.collectAtMs = endMs + Math.max((endMs - startMs) * PAUSE_PER_COLLECTION, backOffMs);
  }
}
