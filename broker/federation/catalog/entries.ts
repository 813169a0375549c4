import { hash as hashOf } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { Signal, schema } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import type { Meta } from '../../store/index.ts';
import { type Entry, entryCodec, mergeEntries, NO_VALUE, Tier, tombstone } from './entry.ts';
import { isTemporaryTombstone } from './temporary.ts';

const PREFIX = 'catalog/';
const BUCKETS = 64;
const HASH_RANGE = 2 ** 48;
const SLAB_BYTES = 2048;

export interface EntryChange {
  readonly key: string;
  readonly before: Entry | undefined;
  /** Undefined if the entry was removed without leaving a tombstone. */
  readonly after: Entry | undefined;
  /** The broker that it came from, if not this one. */
  readonly from: BrokerId | undefined;
}

export interface Slot {
  readonly entry: Entry;
  readonly hash: number;
  /** A hash of the key alone, which sorts the entry into the ranges that neighbours compare. */
  readonly position: number;
}

function shareOf(slot: Slot | undefined): number {
  return slot === undefined || isTemporaryTombstone(slot.entry) ? 0 : slot.hash;
}

/**
 * The catalog's entries by key. It merges what arrives, writes durable entries to disk, and keeps the anti-entropy
 * digest.
 */
export class Entries {
  readonly changed = new Signal<EntryChange>();
  /** For each bucket of keys, the sum of its entries' hashes. Neighbours of version 1 compare these. */
  readonly digest: number[] = Array.from({ length: BUCKETS }, () => 0);
  /** The sum of the hashes of the `comparable` entries. */
  sum = 0;
  /** The keys of the tombstones, oldest first. */
  readonly tombstones = new Set<string>();
  /** Entries for which this is true are ignored, because what they refer to has been deleted. */
  isObsolete: (entry: Entry) => boolean = () => false;
  private readonly slots = new Map<string, Slot>();
  private spare = NO_VALUE;

  constructor(private readonly meta: Meta) {}

  /** Loads the stored entries, and fires `changed` for each. */
  load(): void {
    for (const [name, encoded] of this.meta.entries(PREFIX)) {
      const entry = schema.decode(entryCodec, encoded);
      if (this.isObsolete(entry)) {
        this.meta.delete(name);
        continue;
      }
      this.index(entry.key, entry, encoded);
      this.changed.emit({ key: entry.key, before: undefined, after: entry, from: undefined });
    }
  }

  get(key: string): Entry | undefined {
    return this.slots.get(key)?.entry;
  }

  keys(): IterableIterator<string> {
    return this.slots.keys();
  }

  /** The entries that neighbours of version 2 compare. */
  comparable(): Slot[] {
    return Array.from(this.slots.values()).filter(({ entry }) => !isTemporaryTombstone(entry));
  }

  /** The entries of the buckets in which the digest differs from these sums. */
  differingFrom(sums: readonly number[]): Slot[] {
    const differs = this.digest.map((sum, bucket) => sum !== sums[bucket]);
    return Array.from(this.slots.values()).filter(({ position }) => differs[position % BUCKETS]);
  }

  merge(offered: Entry, from?: BrokerId): void {
    const before = this.get(offered.key);
    const merged = before === undefined ? offered : mergeEntries(before, offered);
    if (merged === before || this.isObsolete(merged)) return;
    // A value from a link is a view of its whole frame, so copy it rather than keep the frame alive.
    const after = merged.value === before?.value ? merged : { ...merged, value: this.keep(merged.value) };
    const encoded = schema.encode(entryCodec, after);
    this.index(after.key, after, encoded);
    this.persist(after, encoded);
    this.changed.emit({ key: after.key, before, after, from: merged === offered ? from : undefined });
  }

  remove(key: string): void {
    const before = this.get(key);
    if (before === undefined) return;
    this.index(key, undefined, undefined);
    if (this.meta.get(PREFIX + key) !== undefined) this.meta.delete(PREFIX + key);
    this.changed.emit({ key, before, after: undefined, from: undefined });
  }

  /** Copies a value into a slab of long-lived values. In Node's buffer pool, each would pin kilobytes of garbage. */
  private keep(value: Buffer): Buffer {
    if (value.length === 0) return NO_VALUE;
    if (value.length > this.spare.length)
      this.spare = Buffer.allocUnsafeSlow(Math.max(value.length, SLAB_BYTES));
    const kept = this.spare.subarray(0, value.copy(this.spare));
    this.spare = this.spare.subarray(value.length);
    return kept;
  }

  private index(key: string, entry: Entry | undefined, encoded: Buffer | undefined): void {
    const before = this.slots.get(key);
    const position = before?.position ?? crc32(key);
    const bucket = position % BUCKETS;
    const hash = encoded === undefined ? 0 : Number.parseInt(hashOf('sha256', encoded).slice(0, 12), 16);
    const sum = (this.digest[bucket] as number) - (before?.hash ?? 0) + hash;
    this.digest[bucket] = (sum + HASH_RANGE) % HASH_RANGE;
    const after = entry && { entry, hash, position };
    this.sum = (this.sum - shareOf(before) + shareOf(after) + HASH_RANGE) % HASH_RANGE;
    if (after === undefined) this.slots.delete(key);
    else this.slots.set(key, after);
    this.tombstones.delete(key);
    if (entry?.live === false) this.tombstones.add(key);
  }

  /** Stores durable entries whole. Of others it stores only the generation, so they end when the last broker stops. */
  private persist(entry: Entry, encoded: Buffer): void {
    const name = PREFIX + entry.key;
    // A tombstone with a round must outlast a restart, as do the rounds that vouch for it.
    if (
      entry.tier === Tier.durable ||
      (!entry.live && (entry.tier === Tier.transient || entry.version > 0))
    ) {
      this.meta.put(name, Buffer.from(encoded));
      return;
    }
    const stored = this.meta.get(name);
    if (stored !== undefined && schema.decode(entryCodec, stored).generation < entry.generation) {
      this.meta.put(name, schema.encode(entryCodec, tombstone(entry.key, entry.generation, entry.tier)));
    }
  }
}
