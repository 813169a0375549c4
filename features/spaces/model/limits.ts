/** The bounds of a space, as docs/features/spaces.md lists them, and how a request is refused. */
import { type Clock, Slices } from '../../../runtime/index.ts';

export const MAX_TUPLE_BYTES = 256 * 1024;
export const MAX_DEPTH = 32;
/** Of a request, and of what one transaction writes. */
export const MAX_REQUEST_BYTES = 1024 * 1024;
/** Of the tuples in a multi-write, and of the writes and of the takes in a transaction. */
export const MAX_CHANGES = 10_000;
export const MAX_ID_LENGTH = 128;
export const MAX_XPATHS = 8;
/** Ten years, as for messages. */
export const MAX_TTL_MS = 315_360_000_000;
/** An HTTP connection must not be idle for longer than this and a recovery together. */
export const MAX_WAIT_MS = 60_000;

export const MAX_RESULTS = 100_000;
export const MAX_RESULT_BYTES = 4 * 1024 * 1024;

/** How long one space may work before sockets and links have their turn: 4 ms, or less beside a deadline. */
export const sliceMs = (clock: Clock): number => Slices.of(clock).size(4000) / 1000;
/** How long one request may work in all. The space's other requests wait meanwhile. */
export const MAX_WORK_MS = 5000;
/** Unanswered requests at one space, and in all at one door. */
export const MAX_REQUESTS = 4096;

export const USUAL_LEASE_MS = 30_000;
export const MAX_LEASE_MS = 3_600_000;
export const MAX_TRANSACTIONS = 1024;
/** Of the open requests and the uncommitted writes at one door, and of the open requests at one space. */
export const MAX_OPEN_BYTES = 64 * 1024 * 1024;

/** After `unavailable`, a change may or may not have been made. After the others, it wasn't. */
export type Problem = 'bad_request' | 'not_found' | 'conflict' | 'full' | 'unavailable';

export class SpaceRefusal extends Error {
  override readonly name = 'SpaceRefusal';

  constructor(
    readonly problem: Problem,
    message: string,
  ) {
    super(message);
  }
}

/** It can't be told whether a tuple matches an XPath query. */
export class Undecided extends SpaceRefusal {
  constructor(cause: string) {
    super('bad_request', `$xpath can't be evaluated on a tuple that may match: ${cause}`);
  }
}

export const bad = (message: string): SpaceRefusal => new SpaceRefusal('bad_request', message);
