/** Times that several parts of the federation share. */

/** How long to wait before reopening a flow that closed although its peer is reachable. */
export const RETRY_MS = 25;

/** For this long, messages are kept for the subscribers of a broker that is out of reach. It may only be cut off. */
export const MAY_BE_ALIVE_MS = 24 * 60 * 60 * 1000;

/** A burst of the catalog's changes waits up to this long at a far link, to cross it in one batch. */
export const FAR_BATCH_MS = 1000;
