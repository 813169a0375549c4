import { Signal, schema } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import { type Entry, partsOf } from './entry.ts';

export const strandingCodec = schema.list(schema.text);

/** A note that a queue's home lacks messages which only unreachable brokers have. See `StrandingWatch`. */
export interface Stranding {
  /** The key of its catalog entry. */
  readonly key: string;
  readonly queueKey: string;
  /** The copy on any one of these brokers makes the queue complete. */
  readonly brokers: readonly BrokerId[];
}

/** The catalog's strandings, decoded and indexed by their queue. */
export class Strandings {
  readonly added = new Signal();
  private readonly byQueue = new Map<string, readonly Stranding[]>();

  of(queueKey: string): readonly Stranding[] {
    return this.byQueue.get(queueKey) ?? [];
  }

  all(): Stranding[] {
    return Array.from(this.byQueue.values()).flat();
  }

  apply(key: string, entry: Entry | undefined): void {
    const queueKey = partsOf(key)[0] as string;
    const ofQueue = this.of(queueKey).filter((each) => each.key !== key);
    if (entry?.live) ofQueue.push({ key, queueKey, brokers: schema.decode(strandingCodec, entry.value) });
    if (ofQueue.length === 0) this.byQueue.delete(queueKey);
    else this.byQueue.set(queueKey, ofQueue);
    if (entry?.live) this.added.emit();
  }
}
