/**
 * A link's grade is what a record says of it beside its round trip, as one small number. The lowest three bits say
 * that it is thin, metered and spent. The rest, for a thin link, is the binary logarithm of its bytes a second.
 */
import type { Link } from '../link/index.ts';

export const THIN = 1;
export const METERED = 2;
export const SPENT = 4;
export const FLAGS = THIN | METERED | SPENT;
const RATE_SHIFT = 3;
const HIGHEST_POWER = 31;

/** The rate of `earlier` is kept until the link's is off by a factor of two, so that estimates cause no floods. */
export function gradeOf(link: Link, earlier = 0): number {
  const flags = (link.isThin ? THIN : 0) | (link.isMetered ? METERED : 0) | (link.isSpent ? SPENT : 0);
  if (!link.isThin) return flags;
  const exact = Math.min(Math.log2(Math.max(2, link.bytesPerSecond)), HIGHEST_POWER);
  const told = earlier >> RATE_SHIFT;
  return flags | ((told > 0 && Math.abs(exact - told) < 1 ? told : Math.round(exact)) << RATE_SHIFT);
}

/** The flags of either grade, and the lower of their rates. */
export function worseOf(a: number, b: number): number {
  const [rateA, rateB] = [a & ~FLAGS, b & ~FLAGS];
  return ((a | b) & FLAGS) | Math.min(rateA || rateB, rateB || rateA);
}

/** Roughly what a thin link carries, in bytes a second. */
export function rateOf(grade: number): number {
  return 2 ** (grade >>> RATE_SHIFT);
}
