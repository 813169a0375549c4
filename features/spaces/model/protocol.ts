/** What a door asks a space's home, and what that answers. Both travel as JSON, and are part of the link protocol. */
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

/** A client's name for a change, and a digest of what it asked for. */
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
  /** Unique in the federation. A change without a label is remembered by it. */
  readonly id: string;
  readonly label?: Label | undefined;
  /** The ids of earlier changes whose answers have arrived, and can be forgotten. */
  readonly received?: readonly string[] | undefined;
  readonly template?: Tuple | undefined;
  /** Whether it waits for a match, until it is ended. */
  readonly waits?: boolean | undefined;
  /** What it removes goes into the door's hand, and isn't settled. */
  readonly borrows?: boolean | undefined;
  /** Makes a `commit` the second half of a take: this is what the first half, which borrowed, was answered. */
  readonly claims?: Answer | undefined;
  /** It writes a tuple whose taker has gone, and does so even if the space is full by now. */
  readonly putsBack?: boolean | undefined;
  readonly writes?: readonly Write[] | undefined;
  readonly takes?: Ranges | undefined;
  readonly limit?: number | undefined;
  readonly on?: readonly EventType[] | undefined;
  readonly cursor?: string | undefined;
}

/** What a client is told. */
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

/** It ends what an earlier ask began, so no limit on open requests may refuse it. */
export const isFollowUp = ({ claims, putsBack }: Omit<Command, 'id'>): boolean =>
  claims !== undefined || putsBack === true;

export const encode = (value: Command | Answer): Buffer => Buffer.from(JSON.stringify(value));

/** What an operation gives when nothing matches. */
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
