/** Recovery's waits and time-outs. Most grow with the round-trip time to the brokers involved. */

/** How long the backstop leaves a needed entity to the failed broker's watchers. Both modes finish well within it. */
export const BACKSTOP_WAIT_MS = 1500;

/** The same for a far broker. Its site may only be changing gateways, or the link may be back in a moment. */
export const FAR_BACKSTOP_WAIT_MS = 3000;

/** How long the watchers of a silent arbitrator get, before a proposer without its will steps in. */
export const ADOPTION_WAIT_MS = 500;

/** How long a broker holds back after it has seen another's large plan make progress. */
export const PROGRESS_WAIT_MS = 1000;

/** The pause before another attempt: it doubles from `firstMs` with each failure in a row, up to 5 s. */
export function backOffMs(firstMs: number, failures: number): number {
  return Math.min(5000, firstMs * 2 ** failures);
}

/** How long an arbitrator waits for a missing proposal: its proposer may still be probing. */
export function collectingMs(roundTripMs: number): number {
  return 100 + 3 * roundTripMs;
}

/** How long a proposer waits for the verdict, and how long an accepted plan has to show its placements. */
export function answerMs(roundTripMs: number): number {
  return 1000 + 8 * roundTripMs;
}

/** The time allowed for a dial: the connection, its handshakes, and flooding the new link. */
export function dialMs(roundTripMs: number): number {
  return 300 + 8 * roundTripMs;
}
