import type { Awaited } from '../../../core/index.ts';
import type { Delivery } from '../../../federation/index.ts';
import { failedPrecondition } from '../errors.ts';

export type Outcome = 'ack' | 'reject' | 'requeue';

/** A delivery that the client has yet to ack, reject or nack. */
export interface UnackedEntry<Owner> extends Awaited {
  readonly tag: number;
  readonly delivery: Delivery;
  /** Undefined for a delivery that answered `basic.get`. */
  readonly consumer: Owner | undefined;
}

/** This many gaps are tolerated however few deliveries are left, so that a short list isn't packed all the time. */
const SPARE_GAPS = 64;

/**
 * A channel's unacknowledged deliveries, in the order of their tags. Tags are added in order and mostly acked in order,
 * so an array is faster than a map. A removed entry leaves a gap, and the array is packed once half of it is gaps.
 */
export class UnackedList<Owner> {
  private tags: number[] = [];
  private entries: (UnackedEntry<Owner> | undefined)[] = [];
  /** All places before this one are gaps. */
  private head = 0;
  private count = 0;
  /** False after a rollback has put earlier tags back, until `pack` sorts them in. */
  private inOrder = true;

  add(entry: UnackedEntry<Owner>): void {
    const { tags } = this;
    if (tags.length > 0 && entry.tag <= (tags[tags.length - 1] as number)) this.inOrder = false;
    tags.push(entry.tag);
    this.entries.push(entry);
    this.count++;
  }

  *oldestFirst(): Generator<UnackedEntry<Owner>> {
    if (!this.inOrder) this.pack();
    for (let place = this.head; place < this.entries.length; place++) {
      const entry = this.entries[place];
      if (entry !== undefined) yield entry;
    }
  }

  takeOne(tag: number): UnackedEntry<Owner> {
    const place = this.placeOf(tag);
    const entry = this.entries[place] as UnackedEntry<Owner>;
    this.entries[place] = undefined;
    if (place === this.head) this.head++;
    this.taken(1);
    return entry;
  }

  /** Removes all deliveries up to a tag, which must itself be unacknowledged, oldest first. Tag 0 means all. */
  takeUpTo(tag: number): UnackedEntry<Owner>[] {
    if (!this.inOrder) this.pack();
    const end = tag === 0 ? this.tags.length : this.placeOf(tag) + 1;
    const taken = this.between(this.head, end);
    this.entries.fill(undefined, this.head, end);
    this.head = end;
    this.taken(taken.length);
    return taken;
  }

  private placeOf(tag: number): number {
    if (!this.inOrder) this.pack();
    const { tags } = this;
    let low = this.head;
    let high = tags.length;
    while (low < high && tags[low] !== tag) {
      const middle = (low + high) >>> 1;
      if ((tags[middle] as number) < tag) low = middle + 1;
      else high = middle;
    }
    if (tags[low] === tag && this.entries[low] !== undefined) return low;
    throw failedPrecondition(`unknown delivery tag ${tag}`);
  }

  private between(start: number, end: number): UnackedEntry<Owner>[] {
    const found: UnackedEntry<Owner>[] = [];
    for (let place = start; place < end; place++) {
      const entry = this.entries[place];
      if (entry !== undefined) found.push(entry);
    }
    return found;
  }

  private taken(count: number): void {
    this.count -= count;
    if (this.tags.length > 2 * this.count + SPARE_GAPS) this.pack();
  }

  private pack(): void {
    const entries = this.between(this.head, this.entries.length);
    if (!this.inOrder) entries.sort((a, b) => a.tag - b.tag);
    this.entries = entries;
    this.tags = entries.map(({ tag }) => tag);
    this.head = 0;
    this.inOrder = true;
  }
}
