import { schema } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import type { Store } from '../../store/index.ts';
import type { Entries } from './entries.ts';
import { type Entry, Kind, keyOf, NO_VALUE, partsOf, PROVISIONAL, Tier } from './entry.ts';

const COLLECTION_KEY = keyOf(Kind.collection);
const LAST_SEEN_ROUND_KEY = 'catalog-round';

export const collectionCodec = schema.struct({
  /** The highest generation among the collected tombstones. */
  floor: schema.uint,
  /** Every broker that had ever joined at the time of the collection, including forgotten ones. */
  knownMembers: schema.list(schema.text),
});

/**
 * Whether every member has a tombstone, given a round that all have entered. One round after the tombstone's would do,
 * but for a member that hadn't heard yet that its deleter had joined.
 */
export function isRipe({ version }: Entry, round: number): boolean {
  return version > 0 && version + 2 <= round;
}

/**
 * Records the garbage collections of tombstones. A broker that missed one may still hold entries that the others have
 * deleted, and this class is how it finds out.
 */
export class Collections {
  private decoded: (schema.ValueOf<typeof collectionCodec> & { readonly entry: Entry }) | undefined;

  constructor(
    private readonly self: BrokerId,
    private readonly entries: Entries,
    private readonly store: Store,
    private readonly lossGuard: { readonly isOn: boolean },
  ) {}

  /** A broker that has lost records may not know all members, and must not collect without those that it forgot. */
  get mayCollect(): boolean {
    return !this.lossGuard.isOn;
  }

  /** Whether this broker wrote the entry after it lost records. Such an entry can't be one that the others deleted. */
  isFresh({ live, version, writer }: Entry): boolean {
    return this.lossGuard.isOn && live && version === PROVISIONAL && writer === this.self;
  }

  /**
   * The number for the next round. It is above unfinished rounds too, since those say nothing about later deletions.
   */
  get nextRound(): number {
    return Math.max(this.round, this.lastSeenRound) + 1;
  }

  /** The round of the latest collection. */
  get round(): number {
    return this.entries.get(COLLECTION_KEY)?.version ?? 0;
  }

  /** The latest round that this broker has taken part in. */
  get lastSeenRound(): number {
    const stored = this.store.meta.get(LAST_SEEN_ROUND_KEY);
    return stored === undefined ? 0 : schema.decode(schema.uint, stored);
  }

  /** Whether tombstones were collected without this broker, because it was forgotten or restored from a backup. */
  get hasMissedLatest(): boolean {
    return this.round > this.lastSeenRound && this.lists(this.self);
  }

  /**
   * The latest collection, to tell neighbours of. Undefined if this broker missed it, so that nobody copies its
   * catalog.
   */
  get announced(): Entry | undefined {
    return this.hasMissedLatest ? undefined : this.entries.get(COLLECTION_KEY);
  }

  /**
   * The generation at which an unknown name is declared. It is high enough to beat any tombstone that lingers
   * elsewhere.
   */
  get floor(): number {
    return this.latest()?.floor ?? 0;
  }

  /** Whether a broker had joined by the time of the latest collection. */
  lists(broker: BrokerId): boolean {
    return this.latest()?.knownMembers.includes(broker) === true;
  }

  /** Whether `Rounds` has collected this tombstone. */
  isCollected(entry: Entry): boolean {
    return !entry.live && isRipe(entry, this.round) && entry.generation <= this.floor;
  }

  registerSelf(): void {
    this.entries.merge(this.entry(keyOf(Kind.member, this.self), 1));
  }

  /** Records on disk that this broker has all the tombstones of a round, and calls back once that is synced. */
  recordRound(round: number, done: () => void): void {
    if (round > this.lastSeenRound)
      this.store.meta.put(LAST_SEEN_ROUND_KEY, schema.encode(schema.uint, round));
    this.store.afterSync(done);
  }

  knownMembers(): BrokerId[] {
    const keys = Array.from(this.entries.keys()).filter((key) => key.startsWith(Kind.member));
    return keys.map((key) => partsOf(key)[0] as BrokerId);
  }

  record(round: number, floor: number, knownMembers: BrokerId[]): void {
    const value = schema.encode(collectionCodec, { floor: Math.max(floor, this.floor), knownMembers });
    this.entries.merge(this.entry(COLLECTION_KEY, round, value));
  }

  private latest(): schema.ValueOf<typeof collectionCodec> | undefined {
    const entry = this.entries.get(COLLECTION_KEY);
    if (entry !== undefined && this.decoded?.entry !== entry)
      this.decoded = { entry, ...schema.decode(collectionCodec, entry.value) };
    return entry && this.decoded;
  }

  entry(key: string, version: number, value = NO_VALUE): Entry {
    const writer = this.self;
    return {
      key,
      generation: 0,
      live: true,
      tier: Tier.durable,
      version,
      writer,
      value,
      placement: undefined,
    };
  }
}
