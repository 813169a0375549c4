import type { BrokerId } from '../../../topology/index.ts';
import type { ReadonlyIdSet } from '../../model/index.ts';
import type { Store } from '../../store/index.ts';
import type { AnyRecord } from '../definitions.ts';

/** For each queue that is homed here, estimates how many bytes of its backlog another broker would have to copy. */
export class BacklogGaps {
  private readonly known = new WeakMap<AnyRecord, Map<BrokerId, number>>();

  constructor(private readonly store: Store) {}

  /** Until a broker has said what it holds, a holder is taken to have everything, and any other broker nothing. */
  bytes(record: AnyRecord, broker: BrokerId): number {
    const heldBytes = this.store.copies.get(record.key)?.bytes ?? 0;
    const guess = record.placement.holders.includes(broker) ? 0 : heldBytes;
    return Math.min(heldBytes, this.known.get(record)?.get(broker) ?? guess);
  }

  /** A standby or donor has said that it holds these ids. */
  compare(record: AnyRecord, broker: BrokerId, held: ReadonlyIdSet): void {
    const copy = this.store.copies.get(record.key);
    if (copy === undefined) return;
    const gaps = this.known.get(record) ?? new Map<BrokerId, number>();
    const meanBytes = copy.bytes / Math.max(1, copy.held.size);
    this.known.set(record, gaps.set(broker, copy.held.without(held).size * meanBytes));
  }

  /** The broker has been sent so many bytes more. `Infinity` means that it has the whole backlog. */
  copied(record: AnyRecord, broker: BrokerId, bytes: number): void {
    const gaps = this.known.get(record);
    gaps?.set(broker, Math.max(0, (gaps.get(broker) ?? 0) - bytes));
  }

  /** A new home starts without estimates, since those of an earlier one are out of date. */
  reset(record: AnyRecord): void {
    this.known.delete(record);
  }
}
