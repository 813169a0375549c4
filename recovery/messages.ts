/** The messages that brokers exchange for recovery. The order of variants and fields is the link format. */
import { schema } from '../runtime/index.ts';
import { proposalSummaryCodec, recordCodec } from './record.ts';

const { float, list, oneOf, optional, struct, text, uint, union } = schema;

const ids = list(text);
const modeCodec = oneOf('proposer', 'landmark');
const distances = list(struct({ to: text, hops: uint, ms: float }));

const willHeadCodec = struct({
  /** How its author wants to be recovered. Watchers follow this, whatever their own mode. */
  mode: modeCodec,
  /** How many concurrent failures the author's mode is set to survive. */
  tolerance: uint,
  watchers: ids,
  links: ids,
  /** The start of the author's chain. The rest follows from the list of members. */
  chain: ids,
});
export type WillHead = schema.ValueOf<typeof willHeadCodec>;

const proposalCodec = struct({
  failed: text,
  /** Echoed in the verdict. */
  round: uint,
  /** The brokers before the receiver in the failed broker's chain, which the proposer takes for dead. */
  skipped: ids,
  /** The failed broker's watchers. Empty if the proposer has no will. */
  watchers: ids,
  /** One of the plan's moves, by which the arbitrator tells whether the plan is out of date. */
  sample: optional(struct({ key: text, epoch: uint })),
  summary: proposalSummaryCodec,
});
export type Proposal = schema.ValueOf<typeof proposalCodec>;

const verdictCodec = struct({
  failed: text,
  round: uint,
  outcome: oneOf('accepted', 'declined', 'expired', 'invalid'),
  /** The brokers that the proposal took for dead, but that the arbitrator can reach. */
  alive: ids,
  /** What the arbitrator chose from, the best first. */
  proposals: list(proposalSummaryCodec),
});
export type Verdict = schema.ValueOf<typeof verdictCodec>;

export const messageCodec = union({
  willHead: { head: willHeadCodec },
  willDistances: { changed: distances, gone: ids },
  willEntities: {
    changed: list(struct({ holders: ids, clientBrokers: ids, keys: list(text) })),
    gone: list(text),
  },
  willKept: {},
  willRevoked: {},
  askDistances: {},
  distances: { distances },
  proposal: { proposal: proposalCodec },
  verdict: { verdict: verdictCodec },
  link: { to: text },
  record: { record: recordCodec, ageMs: float },
  offerRecords: { ids },
  askRecords: { ids },
  askWatch: {},
  watch: { watch: struct({ mode: modeCodec, watchers: ids }) },
});
export type Message = schema.ValueOf<typeof messageCodec>;

export function encodeMessage(message: Message): Buffer {
  return schema.encode(messageCodec, message);
}
