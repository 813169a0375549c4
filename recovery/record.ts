/** The record of one recovery, which operators see in the API and the console. It names brokers by their names. */
import { schema } from '../runtime/index.ts';

const { bool, float, list, oneOf, struct, text, uint } = schema;

/** A record lists this many moves, and counts the rest. */
export const MOST_LISTED_MOVES = 50;

const mechanismCodec = oneOf('proposer', 'landmark', 'backstop');
export type Mechanism = schema.ValueOf<typeof mechanismCodec>;

const evidenceCodec = struct({
  noticed_by: text,
  /** `unreachable`: the broker that noticed had no link of its own to lose. */
  cause: oneOf('closed', 'silent', 'unreachable'),
  probes: list(struct({ from: text, failed_after_ms: float })),
});
export type Evidence = schema.ValueOf<typeof evidenceCodec>;

export const proposalSummaryCodec = struct({
  proposer: text,
  score: float,
  move_count: uint,
  candidates: list(struct({ broker: text, score: float, move_count: uint })),
});
export type ProposalSummary = schema.ValueOf<typeof proposalSummaryCodec>;

export const recordCodec = struct({
  id: text,
  failed: text,
  mechanism: mechanismCodec,
  evidence: evidenceCodec,
  proposals: list(proposalSummaryCodec),
  arbitrator: text,
  winner: text,
  move_count: uint,
  moves: list(struct({ entity: text, to: text, has_data: bool })),
  links: list(struct({ from: text, to: text })),
  phases_ms: struct({
    detection: float,
    wait: float,
    check: float,
    planning: float,
    arbitration: float,
    execution: float,
  }),
  total_ms: float,
});

/** A record is plain JSON. docs/reference/http-api.md explains its fields. */
export type RecoveryRecord = schema.ValueOf<typeof recordCodec>;

/** Figures in a record have two decimals at most. */
export function rounded(value: number): number {
  return Math.round(value * 100) / 100;
}
