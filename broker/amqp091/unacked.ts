import type { Delivery } from '../federation/index.ts';
import { ProtocolError } from './errors.ts';

export type Outcome = 'ack' | 'reject' | 'requeue';

/** A delivery that waits for the client's word. */
export interface InHand<Owner> {
  readonly tag: number;
  readonly delivery: Delivery;
  /** Undefined after `basic.get`. */
  readonly consumer: Owner | undefined;
}

/** A channel's deliveries by tag. */
export class Unacked<Owner> {
  private readonly byTag = new Map<number, InHand<Owner>>();
  /** No tag below this is in hand, so each cumulative ack starts where the last one ended. */
  private floor = 1;

  add(entry: InHand<Owner>): void {
    if (this.byTag.size === 0 || entry.tag < this.floor) this.floor = entry.tag;
    this.byTag.set(entry.tag, entry);
  }

  takeOne(tag: number): InHand<Owner> {
    const entry = this.byTag.get(tag);
    if (entry === undefined) {
      throw new ProtocolError('PRECONDITION_FAILED', `unknown delivery tag ${tag}`);
    }
    this.byTag.delete(tag);
    return entry;
  }

  /** Oldest first. Tag 0 stands for all; any other must itself be in hand. */
  takeUpTo(tag: number): InHand<Owner>[] {
    if (tag === 0) return this.takeBelow(Number.POSITIVE_INFINITY);
    const last = this.takeOne(tag);
    const taken = this.takeBelow(tag);
    taken.push(last);
    this.floor = tag + 1;
    return taken;
  }

  private takeBelow(limit: number): InHand<Owner>[] {
    const taken: InHand<Owner>[] = [];
    if (limit - this.floor <= this.byTag.size) {
      for (let tag = this.floor; tag < limit; tag++) {
        const entry = this.byTag.get(tag);
        if (entry !== undefined) taken.push(entry);
      }
    } else {
      for (const entry of this.byTag.values()) if (entry.tag < limit) taken.push(entry);
      taken.sort((a, b) => a.tag - b.tag);
    }
    for (const entry of taken) this.byTag.delete(entry.tag);
    return taken;
  }
}
