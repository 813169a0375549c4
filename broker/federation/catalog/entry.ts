import { schema } from '../../../runtime/index.ts';
import { comparePlacements, placementCodec } from '../../model/index.ts';

/** How long a definition lasts. Of two concurrent declares the longer-lived wins, so no durable message is at risk. */
export const Tier = { exclusive: 0, transient: 1, durable: 2 } as const;

/** The version of an entry that a broker in doubt has created. Any other of its generation and tier wins over it. */
export const PROVISIONAL = 0;

export const entryCodec = schema.struct({
  key: schema.text,
  /** Rises with each delete, so that concurrent declares merge and what was deleted can't come back. */
  generation: schema.uint,
  /** False for a tombstone, which says that this generation is the next one to be declared. */
  live: schema.bool,
  tier: schema.uint,
  /** The previous version of this generation plus one. */
  version: schema.uint,
  writer: schema.text,
  value: schema.bytes,
  placement: schema.optional(placementCodec),
});
export type Entry = schema.ValueOf<typeof entryCodec>;

/** The first part of a key. They are stored and sent, so they stay as they are. */
export const Kind = {
  exchange: 'x',
  queue: 'q',
  binding: 'b',
  value: 'v',
  /** A tombstone that lists the ids that a queue's deletion settled. For an exchange, it says that it was auto-deleted. */
  deletionMarker: 'g',
  /** A tombstone that lists settled ids of a queue. They are forgotten when it is collected. */
  settledMarker: 'f',
  /** Names brokers that were lost with the only copies of a queue's messages. */
  stranding: 's',
  /** Written by each broker for itself, once. */
  member: 'm',
  /** The latest collection of tombstones. */
  collection: 'c',
} as const;
export type Kind = (typeof Kind)[keyof typeof Kind];

export function keyOf(kind: Kind, ...parts: (string | number)[]): string {
  return kind + JSON.stringify(parts);
}

export function partsOf(key: string): unknown[] {
  return JSON.parse(key.slice(1)) as unknown[];
}

export const NO_VALUE: Buffer = Buffer.alloc(0);

export function tombstone(key: string, generation: number, tier: number): Entry {
  return {
    key,
    generation,
    live: false,
    tier,
    version: 0,
    writer: '',
    value: NO_VALUE,
    placement: undefined,
  };
}

function compareDefinitions(a: Entry, b: Entry): number {
  return (
    a.generation - b.generation ||
    Number(a.live) - Number(b.live) ||
    a.tier - b.tier ||
    a.version - b.version ||
    Number(a.writer > b.writer) - Number(a.writer < b.writer) ||
    // Only a writer that lost its disk's last moments writes one version twice.
    Buffer.compare(a.value, b.value)
  );
}

/** Commutative, associative and idempotent. Returns `mine` itself if `theirs` adds nothing. */
export function mergeEntries(mine: Entry, theirs: Entry): Entry {
  const [winner, loser] = compareDefinitions(mine, theirs) >= 0 ? [mine, theirs] : [theirs, mine];
  // An exclusive queue stays with its owner. Any other has one line of placements, whoever declared it.
  const sameEntity = winner.generation === loser.generation && winner.tier === loser.tier;
  if (!sameEntity || winner.tier === Tier.exclusive || !winner.placement || !loser.placement) return winner;
  return comparePlacements(winner.placement, loser.placement) >= 0
    ? winner
    : { ...winner, placement: loser.placement };
}
