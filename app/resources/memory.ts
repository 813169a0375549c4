/** Works out a broker's memory limit from its settings, and measures the process against it. */
import { totalmem } from 'node:os';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { type Clock, windowShare } from '../../runtime/index.ts';
import type { Amount, Settings } from '../settings/index.ts';

const MIB = 1024 * 1024;
const LONGEST_COLLECT_INTERVAL_MS = 5000;
/** After a forced collection, the next one waits this many times as long as it took. */
const PAUSE_PER_COLLECTION = 2;
/** The next collection comes at once if the memory in use has grown by this share of the limit plus these bytes. */
const GROWTH_SHARE = 1 / 16;
const LEAST_GROWTH_BYTES = 8 * MIB;
/**
 * Resident memory over the limit is excused while the heap and buffers use less than this share of what the limit
 * leaves them. The rest is then free memory that the allocator will use again.
 */
const EASY_SHARE = 0.75;
/** Excused memory may grow by this factor before it is judged again. */
const SLACK = 1.02;

/** A measurement of disk or memory against its limit. */
export interface Reading {
  readonly bytes: number;
  readonly limitBytes: number;
  /** Negative when the limit is passed. */
  readonly roomBytes: number;
}

/** The machine's memory, or its control group's if that is less. Without a group, Node says 0 or a huge number. */
function ramBytes(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
}

export function bytesOf(amount: Amount, wholeBytes: number): number {
  return 'bytes' in amount ? amount.bytes : Math.round((wholeBytes * amount.percent) / 100);
}

export function maxMemoryBytes(settings: Pick<Settings, 'max-memory'>): number {
  return bytesOf(settings['max-memory'], ramBytes());
}

/** Sizes the store's cache and its write backlog. Both are small, so they start to shrink later than the windows. */
export function storeSizes(settings: Pick<Settings, 'max-memory'>): {
  cacheBytes: number;
  flowingBytes: number;
  congestionBytes: number;
} {
  const share = windowShare(2 * maxMemoryBytes(settings));
  return {
    flowingBytes: Math.min(64 * MIB, maxMemoryBytes(settings) / 64),
    cacheBytes: Math.round(16 * MIB * share),
    congestionBytes: Math.round(4 * MIB * share),
  };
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
  // V8 keeps the subject of the latest regular expression match alive, and that may be the payload of an HTTP
  // publish.
  /./.test('.');
  forceCollection();
  // Dead buffers are freed on another thread. The next collection, however small, waits for that.
  forceCollection({ type: 'minor' });
}

/**
 * Measures resident memory against a limit, for the alarm. Resident memory doesn't fall by itself: a blocked broker
 * allocates too little to trigger a collection, the allocator keeps much of what is freed, and blocked publishes stay
 * where they are. Each of those would block publishers for ever. So the gauge forces collections, and excuses memory
 * that is resident but free, or that holds waiting publishes, for as long as it doesn't grow.
 */
export class MemoryGauge {
  /** The memory outside the heap and buffers at the start: Node and the program's code. */
  private readonly fixedBytes: number;
  private excusedBytes = 0;
  private overSinceMs: number | undefined = undefined;
  private collectedToBytes = 0;
  private collectAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly clock: Clock,
    private readonly limitBytes: number,
    /** Gives the size of the publishes that wait, which only the end of the alarm can free. */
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

  /** Whether there would be no cause for an alarm if `bytes` were freed. */
  fitsWithout(bytes: number): boolean {
    return this.bytesInUse() - bytes - this.fixedBytes < (this.limitBytes - this.fixedBytes) * EASY_SHARE;
  }

  /** Garbage counts until it is collected. */
  private bytesInUse(): number {
    const { heapUsed, external } = process.memoryUsage();
    return this.fixedBytes + heapUsed + external - this.waitingBytes();
  }

  /** Backs off the longer collections have failed to help, unless much new garbage has built up. */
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
