import { type Fetcher, type MessageLocator, ReadPlan, rowOf, SlotState } from '../memory/index.ts';
import { REFERENCE_BYTES, type Segment } from '../log/index.ts';

/** Moving a segment this full writes at most half a byte for each that it frees. */
const SPARSE_SHARE = 1 / 3;
/** A segment with shared bodies is measured again when its weight has fallen to this part. */
const REMEASURE_SHARE = 0.9;
const BATCH_BYTES = 256 * 1024;

/** Empties a segment by writing the messages that it still holds again, at the head of its log. */
export class Compactor {
  private readonly denseAtWeight = new WeakMap<Segment, number>();

  constructor(
    private readonly locator: MessageLocator,
    private readonly fetcher: Fetcher,
  ) {}

  isSparse(segment: Segment): boolean {
    const messageShare = 1 - segment.changeBytes / segment.writtenBytes;
    const isLight = (weight: number): boolean => weight * messageShare <= segment.addedWeight * SPARSE_SHARE;
    if (segment.weight === 0 || isLight(segment.weight)) return true;
    if (!segment.sharesBodies) return false;
    if (segment.weight > (this.denseAtWeight.get(segment) ?? Infinity) * REMEASURE_SHARE) return false;
    if (isLight(this.trueWeight(segment))) return true;
    this.denseAtWeight.set(segment, segment.weight);
    return false;
  }

  /** For a segment that is written and ended. It gives up if the disk can't be read, or once `goOn` is false. */
  async empty(segment: Segment, goOn: () => boolean): Promise<void> {
    const { locator } = this;
    const slots = this.slotsByOffset(segment);
    let next = 0;
    while (next < slots.length && goOn()) {
      const plan = new ReadPlan(locator, BATCH_BYTES);
      for (; next < slots.length; next++) {
        const slot = slots[next] as number;
        const slab = locator.slots.slabIfAny(slot);
        if (slab !== undefined && locator.segmentOf(slab, rowOf(slot)) === segment && !plan.include(slot))
          break;
      }
      const wasRead = await this.fetcher.fetch(plan, (messages) => {
        const nowMs = locator.uptime.now();
        segment.isMoving = true;
        for (const [slot, message] of messages) locator.write(slot, message, nowMs);
      });
      if (!wasRead || !(await locator[segment.kind].flush())) return;
      segment.isMoving = false;
    }
  }

  /** The segment's weight with each shared body counted once. */
  private trueWeight(segment: Segment): number {
    let weight = 0;
    let previousOffset = -1;
    for (const slot of this.slotsByOffset(segment)) {
      const slab = this.locator.slots.slab(slot);
      const offset = slab.offset[rowOf(slot)] as number;
      weight += REFERENCE_BYTES + (offset === previousOffset ? 0 : (slab.size[rowOf(slot)] as number));
      previousOffset = offset;
    }
    return weight;
  }

  private slotsByOffset({ kind, number }: Segment): number[] {
    const { slots } = this.locator;
    const offsetOf = (slot: number): number => slots.slab(slot).offset[rowOf(slot)] as number;
    return slots
      .inSegment(kind === 'journal' ? SlotState.persistent : SlotState.transient, number)
      .sort((a, b) => offsetOf(a) - offsetOf(b));
  }
}
