/**
 * Chooses the dates in certificates. A machine without a clock battery may believe that it is 1970, and must connect
 * all the same. A short life would protect nothing, as a broker keeps the authority's key beside its certificate's.
 */
const YEAR_MS = 365 * 24 * 3600 * 1000;
const LIFE_MS = 10 * YEAR_MS;
/** A clock that shows a time outside these is plainly wrong. */
const EARLIEST_MS = Date.UTC(2026, 0);
const LATEST_MS = Date.UTC(2200, 0);

export const ALWAYS = new Date(0);
/** RFC 5280's date for a certificate that doesn't expire. */
export const FOR_EVER = new Date('9999-12-31T23:59:59Z');

/** The wall clock, or undefined if it is plainly wrong. */
export function trustedTime(nowMs = Date.now()): number | undefined {
  return nowMs >= EARLIEST_MS && nowMs < LATEST_MS ? nowMs : undefined;
}

/** The expiry date of a broker's certificate that is issued now. */
export function endOfValidity(nowMs = Date.now()): Date {
  return trustedTime(nowMs) === undefined ? FOR_EVER : new Date(nowMs + LIFE_MS);
}

/** A certificate is due once it is a year old, and when the clock has been put right or has gone wrong. */
export function isDue(end: Date, nowMs = Date.now()): boolean {
  return Math.abs(endOfValidity(nowMs).getTime() - end.getTime()) > YEAR_MS;
}
