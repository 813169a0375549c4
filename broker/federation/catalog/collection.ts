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
  /** Every broker that had ever joined by then, forgotten ones too. */
  knownMembers: schema.list(schema.text),
});

/** What the catalog remembers of collected tombstones, and whether this broker saw them before they went. */
export class Collections {
  constructor(
    private readonly self: BrokerId,
    private readonly entries: Entries,
    private readonly store: Store,
    private readonly lossGuard: { readonly isOn: boolean },
  ) {}

  /** A broker in doubt may not know all members. Those that it left out would then have to take its catalog. */
  get mayCollect(): boolean {
    return !this.lossGuard.isOn;
  }

  /** Whether this broker wrote the entry since it lost records, so that it can't be a deleted one from before. */
  isFresh({ live, version, writer }: Entry): boolean {
    return this.lossGuard.isOn && live && version === PROVISIONAL && writer === this.self;
  }

  /** Above the rounds that were left unfinished too: having witnessed one of those says nothing of later deletions. */
  get nextRound(): number {
    return Math.max(this.entries.get(COLLECTION_KEY)?.version ?? 0, this.lastSeenRound()) + 1;
  }

  /** The latest collection, unless this broker missed it and so is no example to others. */
  get announced(): Entry | undefined {
    const entry = this.entries.get(COLLECTION_KEY);
    return entry === undefined || this.missed(entry) ? undefined : entry;
  }

  /** The generation at which an unknown name is declared: no tombstone that lingers elsewhere can beat it. */
  get floor(): number {
    const entry = this.entries.get(COLLECTION_KEY);
    return entry === undefined ? 0 : schema.decode(collectionCodec, entry.value).floor;
  }

  registerSelf(): void {
    this.entries.merge(this.entry(keyOf(Kind.member, this.self), 1, NO_VALUE));
  }

  /** Notes on disk, after the tombstones themselves, that this broker has all those of a round. */
  recordRound(round: number, done: () => void): void {
    if (round > this.lastSeenRound())
      this.store.meta.put(LAST_SEEN_ROUND_KEY, schema.encode(schema.uint, round));
    this.store.afterSync(done);
  }

  /**
   * Whether tombstones went that this broker should have seen and didn't, because it was forgotten or restored
   * from a backup. Its catalog may then hold things that the federation has deleted.
   */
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
