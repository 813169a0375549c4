import { IdSet, type ReadonlyIdSet } from '../../../broker/model/index.ts';
import { Heap } from '../../../runtime/index.ts';
import { MAX_RETAINED, type Retention } from '../settings.ts';

/** Two holders' figures for the age of the same message differ by less than this. */
const AGE_ERROR_MS = 1000;

export interface Retained {
  readonly source: number;
  readonly counter: number;
  readonly epoch: number;
  readonly sequence: number;
  /** When it was published, on this broker's monotonic clock. */
  readonly bornMs: number;
  readonly key: string;
  readonly bytes: number;
}

interface Entry extends Retained {
  inKey: number;
  inAll: number;
}

/** Orders the oldest first. By stamps alone, all of one island's messages would come after all of the other's. */
function byAge(a: Retained, b: Retained): number {
  if (a.source === b.source) return a.counter - b.counter;
  const apartMs = a.bornMs - b.bornMs;
  if (a.epoch === b.epoch && Math.abs(apartMs) < AGE_ERROR_MS) return a.sequence - b.sequence || apartMs;
  return apartMs || a.epoch - b.epoch;
}

/** Decides which messages of a retained queue are still retained. The others are *stale*, and stay until settled. */
export class RetainedIndex {
  readonly ids = new IdSet();
  readonly stale = new IdSet();
  private bytes = 0;
  private readonly entries = new Map<number, Map<number, Entry>>();
  private readonly byKey = new Map<string, Heap<'inKey', Entry>>();
  private readonly all = new Heap<'inAll', Entry>('inAll', byAge);

  /** When the oldest retained message was published. */
  get oldestMs(): number {
    return this.all.least?.bornMs ?? Infinity;
  }

  add(
    { source, counter, epoch, sequence, bornMs, key, bytes }: Retained,
    { perKey, maxBytes }: Retention,
  ): void {
    const entry = { source, counter, epoch, sequence, bornMs, key, bytes, inKey: 0, inAll: 0 };
    const ofKey = this.byKey.get(key) ?? new Heap<'inKey', Entry>('inKey', byAge);
    this.entries.set(source, (this.entries.get(source) ?? new Map<number, Entry>()).set(counter, entry));
    this.ids.add(source, counter);
    this.byKey.set(key, ofKey);
    ofKey.add(entry);
    this.all.add(entry);
    this.bytes += bytes;
    while (ofKey.size > perKey) this.retire(ofKey.least as Entry);
    // A message that is over the limit by itself would push out every other message, and then go too.
    if (bytes > maxBytes && !this.stale.has(source, counter)) this.retire(entry);
  }

  /** Applies the limits that are over all keys. */
  trim({ maxAgeMs, maxBytes }: Retention, nowMs: number): void {
    while (this.bytes > maxBytes || this.all.size > MAX_RETAINED || nowMs - this.oldestMs >= maxAgeMs) {
      if (this.all.least === undefined) return;
      this.retire(this.all.least);
    }
  }

  remove(ids: ReadonlyIdSet): void {
    const known = ids.intersect(this.ids);
    known.forEach((source, counter) => {
      const ofSource = this.entries.get(source) as Map<number, Entry>;
      if (!this.stale.has(source, counter)) this.unlist(ofSource.get(counter) as Entry);
      ofSource.delete(counter);
      if (ofSource.size === 0) this.entries.delete(source);
    });
    this.ids.removeAll(known);
    this.stale.removeAll(known);
  }

  /** The messages that aren't in `seen`, stale or not, the oldest first. */
  unseen(seen: ReadonlyIdSet): Retained[] {
    const bySource = new Map<number, Retained[]>();
    this.ids.without(seen).forEach((source, counter) => {
      const ofSource = bySource.get(source) ?? [];
      bySource.set(source, ofSource);
      ofSource.push(this.entries.get(source)?.get(counter) as Entry);
    });
    const sorted = Array.from(bySource.values()).flat().sort(byAge);
    // Around a change of home, ages and stamps can contradict each other. A publisher's order must hold anyway.
    for (const ofSource of bySource.values()) ofSource.reverse();
    return sorted.map(({ source }) => bySource.get(source)?.pop() as Retained);
  }

  private retire(entry: Entry): void {
    this.unlist(entry);
    this.stale.add(entry.source, entry.counter);
  }

  private unlist(entry: Entry): void {
    const ofKey = this.byKey.get(entry.key) as Heap<'inKey', Entry>;
    ofKey.remove(entry);
    if (ofKey.size === 0) this.byKey.delete(entry.key);
    this.all.remove(entry);
    this.bytes -= entry.bytes;
  }
}
