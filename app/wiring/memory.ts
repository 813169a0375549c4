import { totalmem } from 'node:os';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { type Clock, windowShare } from '../../runtime/index.ts';
import type { Amount, Settings } from '../settings/index.ts';

const MIB = 1024 * 1024;
const COLLECT_INTERVAL_MS = 5000;
/** With less than this share of the limit in use, the rest is the allocator's, waiting to be used again. */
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

function collectGarbage(): void {
  setFlagsFromString('--expose-gc');
  (runInNewContext('gc') as () => void)();
}

function scriptBytes(): number {
  const { heapTotal, external } = process.memoryUsage();
  return heapTotal + external;
}

/**
 * Resident memory against a limit. It doesn't fall by itself: a blocked broker allocates too little to collect its
 * garbage, and the allocator keeps much of what is freed. Either would keep publishers blocked for ever. So garbage
 * is collected here, and memory that is resident but free is excused for as long as it doesn't grow.
 */
export class MemoryGauge {
  /** The program itself. */
  private readonly fixedBytes = Math.max(0, process.memoryUsage.rss() - scriptBytes());
  private excusedBytes = 0;
  private collectedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly clock: Clock,
    private readonly limitBytes: number,
  ) {}

  read(): Reading {
    const { clock, limitBytes } = this;
    let bytes = process.memoryUsage.rss();
    if (bytes <= limitBytes || this.fixedBytes + scriptBytes() > limitBytes) this.excusedBytes = 0;
    if (
      bytes > Math.max(limitBytes, this.excusedBytes) &&
      clock.now() - this.collectedAt >= COLLECT_INTERVAL_MS
    ) {
      this.collectedAt = clock.now();
      collectGarbage();
      bytes = process.memoryUsage.rss();
      if (this.fixedBytes + scriptBytes() < limitBytes * EASY_SHARE) this.excusedBytes = bytes * SLACK;
    }
    return { bytes, limitBytes, roomBytes: Math.max(limitBytes, this.excusedBytes) - bytes };
  }
}
