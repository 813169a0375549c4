import type { BrokerId, Distance } from '../../topology/index.ts';

/** Gives the round-trip time from one broker to another, if a known distance vector has it. */
type KnownMs = (from: BrokerId, to: BrokerId) => number | undefined;

export type DistanceVector = ReadonlyMap<BrokerId, Distance>;

/**
 * Estimates the round-trip time between two brokers for a plan: the mean of the directions that are known, or else the
 * middle of what the triangle inequality allows, as seen from the `viewpoints`.
 */
export function estimateMs(
  a: BrokerId,
  b: BrokerId,
  known: KnownMs,
  viewpoints: readonly BrokerId[],
): number {
  if (a === b) return 0;
  const there = known(a, b);
  const back = known(b, a);
  if (there !== undefined) return (there + (back ?? there)) / 2;
  if (back !== undefined) return back;
  let least = 0;
  let most = Number.POSITIVE_INFINITY;
  for (const viewpoint of viewpoints) {
    const toA = known(viewpoint, a);
    const toB = known(viewpoint, b);
    if (toA === undefined || toB === undefined) continue;
    least = Math.max(least, Math.abs(toA - toB));
    most = Math.min(most, toA + toB);
  }
  return Number.isFinite(most) ? (least + most) / 2 : 0;
}
