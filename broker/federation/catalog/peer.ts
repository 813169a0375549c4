import { schema } from '../../../runtime/index.ts';
import type { BrokerId, Lane } from '../../../topology/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import { type Entry, entryCodec } from './entry.ts';

const { list, optional, struct, text, uint } = schema;

export const gossipCodec = schema.union({
  /** The first frame from each side. */
  digest: { sums: list(uint), collection: optional(entryCodec) },
  entries: { entries: list(entryCodec) },
  /** Every entry in which the digests differed has been sent. */
  compared: {},
  /** `round` numbers a collection of tombstones, and is 0 for a plain flush. */
  wave: { id: uint, round: uint, covered: list(text) },
  echo: { id: uint, reached: list(text) },
  collect: { tombstones: list(struct({ key: text, generation: uint })) },
  /** Since version 2: a wave that stops at far links. */
  nearWave: { id: uint, covered: list(text) },
});
export type Gossip = schema.ValueOf<typeof gossipCodec>;

const FRAME_BYTES = 32 * 1024;

/**
 * The catalog's gossip to one neighbour. It keeps only the changed keys, and reads their entries when the lane has
 * room, so a slow neighbour costs no more memory than the catalog has keys.
 */
export class Peer {
  lane: Lane | undefined;
  private readonly dirty = new Set<string>();
  /** Gossip that is sent only after all pending entries. That order is what makes a wave a flush. */
  private afterEntries: Gossip[] = [];
  private started = false;
  private full = false;
  private readonly wake: () => void;

  constructor(
    readonly id: BrokerId,
    scheduler: TaskScheduler,
    private readonly read: (key: string) => Entry | undefined,
  ) {
    this.wake = scheduler.batch(() => this.pump());
  }

  mark(key: string): void {
    this.dirty.add(key);
    this.wake();
  }

  tell(gossip: Gossip): void {
    this.afterEntries.push(gossip);
    this.wake();
  }

  /** Starts sending, once the neighbour's digest has shown in which keys the catalogs may differ. */
  start(keys: Iterable<string>): void {
    for (const key of keys) this.dirty.add(key);
    this.afterEntries.unshift({ type: 'compared' });
    this.started = true;
    this.wake();
  }

  send(gossip: Gossip): void {
    this.full = this.lane?.send(schema.encode(gossipCodec, gossip)) === false;
  }

  drained(): void {
    this.full = false;
    this.wake();
  }

  private pump(): void {
    if (!this.started) return;
    while (this.dirty.size > 0 && !this.full) this.send({ type: 'entries', entries: this.takeEntries() });
    if (this.dirty.size > 0) return;
    for (const gossip of this.afterEntries.splice(0)) this.send(gossip);
  }

  private takeEntries(): Entry[] {
    const entries: Entry[] = [];
    let bytes = 0;
    for (const key of this.dirty) {
      this.dirty.delete(key);
      const entry = this.read(key);
      if (entry === undefined) continue;
      entries.push(entry);
      bytes += key.length + entry.value.length + 256;
      if (bytes >= FRAME_BYTES) break;
    }
    return entries;
  }
}
