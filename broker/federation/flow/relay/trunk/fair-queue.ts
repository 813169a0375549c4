import { Heap } from '../../../../../runtime/index.ts';

/** A flow that has been quiet may send this much before the flows that have a backlog. */
const HEAD_START_BYTES = 2048;

/** A flow's place in a `FairQueue`. Only the queue reads or sets these. */
export interface Contender {
  /** The virtual time, in bytes, at which its next turn starts. */
  turn: number;
  /** Its order of arrival, which breaks ties. -1 while it isn't in the queue. */
  ticket: number;
  slot: number;
}

/**
 * Start-time fair queuing: the flow that has had the fewest bytes goes next. A flow is charged after its turn, because
 * only then is it known how far its bytes have compressed.
 */
export class FairQueue<Item extends Contender> {
  private readonly heap = new Heap<'slot', Item>('slot', (a, b) => a.turn - b.turn || a.ticket - b.ticket);
  private virtualTime = 0;
  private tickets = 0;

  get size(): number {
    return this.heap.size;
  }

  get next(): Item | undefined {
    return this.heap.least;
  }

  has(item: Item): boolean {
    return item.ticket >= 0;
  }

  add(item: Item): void {
    if (this.has(item)) return;
    item.turn = Math.max(item.turn, this.virtualTime - HEAD_START_BYTES);
    item.ticket = this.tickets++;
    this.heap.add(item);
  }

  remove(item: Item): void {
    this.heap.remove(item);
    item.ticket = -1;
  }

  /** Charges a flow for the turn that it has just had. */
  charge(item: Item, bytes: number): void {
    const wasQueued = this.has(item);
    this.remove(item);
    this.virtualTime = Math.max(this.virtualTime, item.turn);
    item.turn += bytes;
    if (wasQueued) this.add(item);
    // Bytes that nobody else was waiting to send aren't held against a flow.
    else if (this.heap.size === 0) this.virtualTime = Math.max(this.virtualTime, item.turn);
  }
}
