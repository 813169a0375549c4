/** The frames on the catalog's lane between two neighbours. */
import { schema } from '../../../runtime/index.ts';
import { entryCodec } from './entry.ts';
import { packedCodec } from './packing.ts';
import { rangeCodec } from './reconciliation.ts';

const { bool, list, optional, struct, text, uint } = schema;

export const gossipCodec = schema.union({
  /** In version 1, the first frame from each side. */
  digest: { sums: list(uint), collection: optional(entryCodec) },
  entries: { entries: list(entryCodec) },
  /** Every entry in which the catalogs differed has been sent. */
  compared: {},
  /** `round` numbers a collection of tombstones, and is 0 for a plain flush. */
  wave: { id: uint, round: uint, covered: list(text) },
  echo: { id: uint, reached: list(text) },
  collect: { tombstones: list(struct({ key: text, generation: uint })) },

  // The rest are of version 2.
  /** A wave that stops at far links. */
  nearWave: { id: uint, covered: list(text) },
  /**
   * The first frame from each side: the sum of its whole catalog, the round of the latest collection that it knows, and
   * whether the receiver had joined by the time of that collection.
   */
  hello: { sum: uint, round: uint, listsReceiver: bool },
  ranges: { ranges: list(rangeCodec) },
  /** Entries for a far neighbour. */
  packed: { groups: packedCodec },
  /** Asks for a `receipt`, which shows that all before it has crossed. */
  poll: {},
  receipt: {},
});
export type Gossip = schema.ValueOf<typeof gossipCodec>;
export type GossipOf<Type extends Gossip['type']> = Extract<Gossip, { type: Type }>;
