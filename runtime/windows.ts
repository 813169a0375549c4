/** A broker with this much memory, or more, has windows and caches of their full size. */
const AMPLE_BYTES = 1024 * 1024 * 1024;
const LEAST_SHARE = 1 / 64;

/** The factor by which a broker scales down its flow-control windows and caches under this memory limit. */
export function windowShare(maxMemoryBytes = Number.POSITIVE_INFINITY): number {
  return Math.min(1, Math.max(LEAST_SHARE, maxMemoryBytes / AMPLE_BYTES));
}
