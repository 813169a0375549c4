/**
 * The index of held messages, at about 30 bytes each and with no object for any. A message has a slot: a
 * number that picks a slab of columns and a row in it. Streams take slots in pages of consecutive counters.
 */
import type { Message, ReadonlyIdSet } from '../model/index.ts';
import type { Stamped } from './api.ts';
import type { StreamName } from './records.ts';

const PAGE_SLOTS = 32;
const SLAB_BITS = 10;
const SLAB_SLOTS = 1 << SLAB_BITS;
const SLAB_PAGES = SLAB_SLOTS / PAGE_SLOTS;
/** Empty slabs below this number are kept, so that steady traffic allocates none. */
const KEPT_SLABS = 16;

export const NO_SLOT = -1;
export const SlotState = { free: 0, transient: 1, persistent: 2 } as const;
export type SlotState = (typeof SlotState)[keyof typeof SlotState];

export function rowOf(slot: number): number {
  return slot & (SLAB_SLOTS - 1);
}

function pageOf(slot: number): number {
  return (rowOf(slot) / PAGE_SLOTS) | 0;
}

/** A column that takes no room while all its rows are alike. */
class QuietColumn {
  private usual = -Infinity;
  private values: Float64Array | undefined;

  get(row: number): number {
    return this.values === undefined ? this.usual : (this.values[row] as number);
  }

  set(row: number, value: number): void {
    if (this.values === undefined) {
      if (this.usual === -Infinity) this.usual = value;
      if (value === this.usual) return;
      this.values = new Float64Array(SLAB_SLOTS).fill(this.usual);
    }
    this.values[row] = value;
  }
}

/** What a cached message is counted against. */
export interface Account {
  release(): void;
}

/** The messages of a slab that are in memory. */
export class Residents {
  readonly messages = Array.from<Message | undefined>({ length: SLAB_SLOTS });
  readonly accounts = Array.from<Account | undefined>({ length: SLAB_SLOTS });
  count = 0;

  enter(row: number, message: Message, account: Account): void {
    this.messages[row] = message;
    this.accounts[row] = account;
    this.count++;
  }
}

export class Slab {
  readonly state = new Uint8Array(SLAB_SLOTS);
  readonly epoch = new QuietColumn();
  readonly sequence = new Float64Array(SLAB_SLOTS);
  /** The store's uptime at which the age was 0. */
  readonly bornMs = new Float64Array(SLAB_SLOTS);
  readonly returns = new QuietColumn();
  readonly ttlMs = new QuietColumn();
  readonly priority = new Uint8Array(SLAB_SLOTS);
  readonly size = new Uint32Array(SLAB_SLOTS);
  readonly propertiesBytes = new QuietColumn();
  /** In the journal if it is persistent and in the spill if not. 0: only in memory. */
  readonly segment = new Uint32Array(SLAB_SLOTS);
  readonly offset = new Uint32Array(SLAB_SLOTS);
  residents: Residents | undefined;

  readonly pageStream = Array.from<Stream | undefined>({ length: SLAB_PAGES });
  readonly pageCounter = new Float64Array(SLAB_PAGES);
  readonly pageUsed = new Uint8Array(SLAB_PAGES);
  readonly freePages = Array.from({ length: SLAB_PAGES }, (_, page) => SLAB_PAGES - 1 - page);

  stamped(row: number, nowMs: number): Stamped {
    return {
      epoch: this.epoch.get(row),
      sequence: this.sequence[row] as number,
      ageMs: nowMs - (this.bornMs[row] as number),
      returns: this.returns.get(row),
    };
  }
}

export class Slots {
  private readonly slabs: (Slab | undefined)[] = [];
  /** No slab below this one has a free page. Filling from the bottom lets the upper ones empty. */
  private lowestWithRoom = 0;

  /** For a slot that is in use. */
  slab(slot: number): Slab {
    return this.slabs[slot >> SLAB_BITS] as Slab;
  }

  /** For a slot that may have been freed since it was noted. */
  slabIfAny(slot: number): Slab | undefined {
    return this.slabs[slot >> SLAB_BITS];
  }

  streamOf(slot: number): Stream {
    return this.slab(slot).pageStream[pageOf(slot)] as Stream;
  }

  counterOf(slot: number): number {
    return (this.slab(slot).pageCounter[pageOf(slot)] as number) + (slot % PAGE_SLOTS);
  }

  inSegment(state: SlotState, segment: number): number[] {
    const found: number[] = [];
    this.slabs.forEach((slab, number) => {
      if (slab === undefined) return;
      for (let row = slab.segment.indexOf(segment); row >= 0; row = slab.segment.indexOf(segment, row + 1)) {
        if (slab.state[row] === state) found.push(number * SLAB_SLOTS + row);
      }
    });
    return found;
  }

  /** Returns the page's first slot. */
  takePage(stream: Stream, firstCounter: number): number {
    while (this.slabs[this.lowestWithRoom]?.freePages.length === 0) this.lowestWithRoom++;
    const slab = (this.slabs[this.lowestWithRoom] ??= new Slab());
    const page = slab.freePages.pop() as number;
    slab.pageStream[page] = stream;
    slab.pageCounter[page] = firstCounter;
    return this.lowestWithRoom * SLAB_SLOTS + page * PAGE_SLOTS;
  }

  returnPage(slot: number): void {
    const number = slot >> SLAB_BITS;
    const slab = this.slab(slot);
    slab.pageStream[pageOf(slot)] = undefined;
    slab.freePages.push(pageOf(slot));
    this.lowestWithRoom = Math.min(this.lowestWithRoom, number);
    if (number >= KEPT_SLABS && slab.freePages.length === SLAB_PAGES) this.slabs[number] = undefined;
  }
}

export interface StreamOwner {
  readonly key: string;
  readonly held: ReadonlyIdSet;
  drop(ids: ReadonlyIdSet): void;
  /** Undefined while it holds nothing from that source. */
  stream(source: number): Stream | undefined;
}

/** The slots of one source in one copy, by counter. */
export class Stream implements StreamName {
  readonly key: string;
  /** The first slot of each page, by its counters divided by `PAGE_SLOTS`. */
  private readonly pages = new Map<number, number>();
  private recentPage = -1;
  private recentSlot = NO_SLOT;

  constructor(
    private readonly slots: Slots,
    readonly owner: StreamOwner,
    readonly source: number,
  ) {
    this.key = owner.key;
  }

  get isEmpty(): boolean {
    return this.pages.size === 0;
  }

  find(counter: number): number {
    const page = Math.floor(counter / PAGE_SLOTS);
    if (!this.turnTo(page)) return NO_SLOT;
    const slot = this.recentSlot + ((counter - page * PAGE_SLOTS) | 0);
    return this.slots.slab(slot).state[rowOf(slot)] === SlotState.free ? NO_SLOT : slot;
  }

  /** The counter must have no slot. */
  claim(counter: number, state: SlotState): number {
    const page = Math.floor(counter / PAGE_SLOTS);
    if (!this.turnTo(page)) {
      this.recentPage = page;
      this.recentSlot = this.slots.takePage(this, page * PAGE_SLOTS);
      this.pages.set(page, this.recentSlot);
    }
    const slot = this.recentSlot + ((counter - page * PAGE_SLOTS) | 0);
    const slab = this.slots.slab(slot);
    slab.state[rowOf(slot)] = state;
    (slab.pageUsed[pageOf(slot)] as number)++;
    return slot;
  }

  free(slot: number): void {
    const slab = this.slots.slab(slot);
    slab.state[rowOf(slot)] = SlotState.free;
    if (--(slab.pageUsed[pageOf(slot)] as number) > 0) return;
    this.pages.delete((slab.pageCounter[pageOf(slot)] as number) / PAGE_SLOTS);
    this.recentPage = -1;
    this.slots.returnPage(slot);
  }

  private turnTo(page: number): boolean {
    if (page === this.recentPage) return true;
    const slot = this.pages.get(page);
    if (slot === undefined) return false;
    this.recentPage = page;
    this.recentSlot = slot;
    return true;
  }
}
