/**
 * One entry of the catalog, and the rule by which two brokers' entries for the same key merge. No clock is involved.
 */
import { schema } from '../../../runtime/index.ts';
import { comparePlacements, placementCodec } from '../../model/index.ts';

/** How long a definition lasts. Of two concurrent declares the longer-lived wins, so no durable message is at risk. */
export const Tier = { exclusive: 0, transient: 1, durable: 2 } as const;

/** The version of a new entry on a broker that has lost records. Any other entry of its generation and tier wins. */
export const PROVISIONAL = 0;

export const entryCodec = schema.struct({
  key: schema.text,
  /** Rises with each delete, so that concurrent declares merge and what was deleted can't come back. */
  generation: schema.uint,
  /** False for a tombstone. A tombstone's generation is the one that the next declare gets. */
  live: schema.bool,
  tier: schema.uint,
  /** The previous version of this generation plus one. A tombstone has 0, or its round of collection. */
  version: schema.uint,
  writer: schema.name,
  value: schema.bytes,
  placement: schema.optional(placementCodec),
});
export type Entry = schema.ValueOf<typeof entryCodec>;

/** The first character of a key. These are part of the disk and link formats. */
export const Kind = {
  exchange: 'x',
  queue: 'q',
  binding: 'b',
  value: 'v',
  /** A tombstone that lists the ids that a queue's deletion settled. For an exchange, it says that it was auto-deleted. */
  deletionMarker: 'g',
  /** A tombstone that lists settled ids of a queue. Brokers forget those ids when it is collected. */
  settledMarker: 'f',
  /** Names the unreachable brokers that have the only copies of a queue's messages. */
  stranding: 's',
  /** Written by each broker for itself, once. */
  member: 'm',
  /** The latest collection of tombstones. */
  collection: 'c',
  /** A hidden queue in which one site's publishes wait for a far queue. */
  outbox: 'o',
  /** The round of tombstone collection that a broker has entered, as its version. See `Rounds`. */
  round: 'r',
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
    // A tie arises only if a writer lost its last changes in a crash, and then wrote the same version again.
    Buffer.compare(a.value, b.value)
  );
}

/** Commutative, associative and idempotent. Returns `mine` itself if `theirs` adds nothing. */
export function mergeEntries(mine: Entry, theirs: Entry): Entry {
  const [winner, loser] = compareDefinitions(mine, theirs) >= 0 ? [mine, theirs] : [theirs, mine];
  // An exclusive queue stays with its owner. For any other, the higher placement wins, whichever definition does.
  const sameEntity = winner.generation === loser.generation && winner.tier === loser.tier;
  if (!sameEntity || winner.tier === Tier.exclusive || !winner.placement || !loser.placement) return winner;
  return comparePlacements(winner.placement, loser.placement) >= 0
    ? winner
    : { ...winner, placement: loser.placement };
}
