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
 * Records the garbage collections of tombstones. A broker that missed one may still hold entries that the others have
 * deleted, and this class is how it finds out.
 */
export class Collections {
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
    return Math.max(this.entries.get(COLLECTION_KEY)?.version ?? 0, this.lastSeenRound()) + 1;
  }

  /**
   * The latest collection, to tell neighbours of. Undefined if this broker missed it, so that nobody copies its
   * catalog.
   */
  get announced(): Entry | undefined {
    const entry = this.entries.get(COLLECTION_KEY);
    return entry === undefined || this.missed(entry) ? undefined : entry;
  }

  /**
   * The generation at which an unknown name is declared. It is high enough to beat any tombstone that lingers
   * elsewhere.
   */
  get floor(): number {
    const entry = this.entries.get(COLLECTION_KEY);
    return entry === undefined ? 0 : schema.decode(collectionCodec, entry.value).floor;
  }

  registerSelf(): void {
    this.entries.merge(this.entry(keyOf(Kind.member, this.self), 1, NO_VALUE));
  }

  /** Records on disk that this broker has all the tombstones of a round, and calls back once that is synced. */
  recordRound(round: number, done: () => void): void {
    if (round > this.lastSeenRound())
      this.store.meta.put(LAST_SEEN_ROUND_KEY, schema.encode(schema.uint, round));
    this.store.afterSync(done);
  }

  /** Whether tombstones were collected without this broker, because it was forgotten or restored from a backup. */
  missed(collection: Entry): boolean {
    return (
      collection.version > this.lastSeenRound() &&
      schema.decode(collectionCodec, collection.value).knownMembers.includes(this.self)
    );
  }

  knownMembers(): BrokerId[] {
    const keys = Array.from(this.entries.keys()).filter((key) => key.startsWith(Kind.member));
    return keys.map((key) => partsOf(key)[0] as BrokerId);
  }

  record(round: number, floor: number, knownMembers: BrokerId[]): void {
    const value = schema.encode(collectionCodec, { floor: Math.max(floor, this.floor), knownMembers });
    this.entries.merge(this.entry(COLLECTION_KEY, round, value));
  }

  private lastSeenRound(): number {
    const stored = this.store.meta.get(LAST_SEEN_ROUND_KEY);
    return stored === undefined ? 0 : schema.decode(schema.uint, stored);
  }

  private entry(key: string, version: number, value: Buffer): Entry {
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
