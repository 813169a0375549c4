/** The commands that a client's broker sends to a space's home, and their answers. The JSON is a link format. */
import { IdSet, type ReadonlyIdSet } from '../../../broker/model/index.ts';
import type { Problem } from './limits.ts';
import type { Tuple, Write } from './tuple.ts';

export type Ranges = readonly (readonly [source: number, start: number, end: number])[];
type EventType = 'write' | 'delete';

/** The cursor that lies before a space's first event. */
export const BEFORE_CREATION = 'new';

export interface SpaceEvent {
  readonly type: EventType;
  readonly tuple: Tuple;
}

/** An idempotency key that a client gave to a change, with a digest of the request to detect the key's reuse. */
export interface Label {
  readonly key: string;
  readonly digest: string;
}

/** The digest in the label of a transaction's commit. */
export const COMMIT_DIGEST = 'commit';

/**
 * `commit` makes its writes and takes atomically. `recall` tells whether the labelled change was made, and if not,
 * ensures that it never is. `end` stops the wait of the command with the same id.
 */
type InternalOp = 'commit' | 'recall' | 'end';

export interface Command {
  readonly op: 'read' | 'take' | 'scan' | 'count' | 'update' | 'delete' | 'events' | InternalOp;
  /** Unique in the federation. It serves as the idempotency key of a change that has no label. */
  readonly id: string;
  readonly label?: Label | undefined;
  /** The ids of earlier unlabelled changes whose answers have arrived, so that the home can forget them. */
  readonly received?: readonly string[] | undefined;
  readonly template?: Tuple | undefined;
  /** Whether the command waits for a match, until an `end` stops it. */
  readonly waits?: boolean | undefined;
  /** The tuples that it removes are only lent: they stay unacknowledged at the client's broker. */
  readonly borrows?: boolean | undefined;
  /** Marks a `commit` as the second step of a take, and holds the answer to the first step, which borrowed. */
  readonly claims?: Answer | undefined;
  /** Marks a `commit` that restores a tuple whose taker has gone. It succeeds even if the space is full by now. */
  readonly putsBack?: boolean | undefined;
  readonly writes?: readonly Write[] | undefined;
  readonly takes?: Ranges | undefined;
  readonly limit?: number | undefined;
  readonly on?: readonly EventType[] | undefined;
  readonly cursor?: string | undefined;
}

/** The body of a successful reply to a client. */
export interface Result {
  readonly tuple?: Tuple | null;
  readonly tuples?: readonly Tuple[];
  readonly truncated?: true;
  readonly count?: number;
  readonly events?: readonly SpaceEvent[];
  readonly cursor?: string;
  readonly missed?: boolean;
  readonly transaction?: string;
  readonly leaseMs?: number;
}

export interface Answer {
  readonly result?: Result;
  /** What was left of a taken tuple's own TTL. */
  readonly ttlMs?: number | undefined;
  readonly refusal?: { readonly problem: Problem; readonly message: string };
}

export const REUSED_ID = 'this requestId has been used for a different request';
export const UNKNOWN_TRANSACTION =
  'there is no such transaction at this broker: it has ended, its lease ran out, or it was begun at another';

/** A follow-up completes or undoes an earlier command, so no limit on open requests may refuse it. */
export const isFollowUp = ({ claims, putsBack }: Omit<Command, 'id'>): boolean =>
  claims !== undefined || putsBack === true;

export const encode = (value: Command | Answer): Buffer => Buffer.from(JSON.stringify(value));

/** The result of an operation when nothing matches. */
export function nothing(op: Command['op']): Result {
  if (op === 'events') return { events: [], cursor: BEFORE_CREATION, missed: false };
  if (op === 'scan') return { tuples: [] };
  return op === 'count' || op === 'delete' ? { count: 0 } : { tuple: null };
}

export function rangesOf(ids: ReadonlyIdSet): Ranges {
  const ranges: [number, number, number][] = [];
  ids.forEachRange((source, start, end) => ranges.push([source, start, end]));
  return ranges;
}

export function idsOf(ranges: Ranges): IdSet {
  const ids = new IdSet();
  for (const [source, start, end] of ranges) ids.add(source, start, end);
  return ids;
}
