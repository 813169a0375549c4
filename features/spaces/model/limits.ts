/** The limits of a space, as the manual lists them, and the errors with which a request is refused. */
import { type Clock, Slices } from '../../../runtime/index.ts';

export const LIMITS = {
  tupleBytes: 256 * 1024,
  depth: 32,
  /** The size of one request, and of all that one transaction writes. */
  requestBytes: 1024 * 1024,
  /** The tuples in one write. A transaction may also hold this many writes, and this many takes. */
  changes: 10_000,
  idLength: 128,
  xpaths: 8,
  /** Ten years, as for messages. */
  ttlMs: 315_360_000_000,
  /** An HTTP connection has to stay idle for this long and a recovery together. */
  waitMs: 60_000,
  results: 100_000,
  resultBytes: 4 * 1024 * 1024,
  /** The time that one request may spend matching tuples. The space's other requests wait meanwhile. */
  workMs: 5000,
  /** Unanswered requests at one space. */
  requests: 4096,
  leaseMs: 3_600_000,
  transactions: 1024,
  /** The open requests at one space, and the open requests and uncommitted writes at one client's broker. */
  openBytes: 64 * 1024 * 1024,
} as const;

/** How long a space may work before it yields to sockets and links: 4 ms, or less while deadlines are being kept. */
export const sliceMs = (clock: Clock): number => Slices.of(clock).size(4000) / 1000;

/** After `unavailable`, a change may or may not have been made. After any other problem, it was not made. */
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

/** Thrown when an XPath query exceeds its budget on a tuple, so that it is unknown whether the tuple matches. */
export class Undecided extends SpaceRefusal {
  constructor(cause: string) {
    super('bad_request', `$xpath can't be evaluated on a tuple that may match: ${cause}`);
  }
}

export const bad = (message: string): SpaceRefusal => new SpaceRefusal('bad_request', message);
export const conflict = (message: string): SpaceRefusal => new SpaceRefusal('conflict', message);
export const full = (message: string): SpaceRefusal => new SpaceRefusal('full', message);
