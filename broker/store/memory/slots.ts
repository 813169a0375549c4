/**
 * The index of held messages, at about 30 bytes each and with no object for any. A message has a slot: a number that
 * picks a slab of columns and a row in it. Each `SourceIndex` takes its slots in pages of consecutive counters.
 */
import type { Message } from '../../model/index.ts';
import type { Copy, Stamped } from '../api.ts';
import type { StreamName } from '../log/index.ts';

export const PAGE_SLOTS = 32;
const SLAB_BITS = 10;
const SLAB_SLOTS = 1 << SLAB_BITS;
const SLAB_PAGES = SLAB_SLOTS / PAGE_SLOTS;
/** So many empty slabs are kept, plus a page for each source index, so that steady traffic allocates none. */
const KEPT_SLABS = 16;
/** Copying this is far quicker than making one. */
const NO_ITEMS: unknown[] = Array.from({ length: SLAB_SLOTS });

export const NO_SLOT = -1;
export const SlotState = { free: 0, transient: 1, persistent: 2 } as const;
export type SlotState = (typeof SlotState)[keyof typeof SlotState];

export function rowOf(slot: number): number {
  return slot & (SLAB_SLOTS - 1);
}

export function pageOf(slot: number): number {
  return (rowOf(slot) / PAGE_SLOTS) | 0;
}

/** A column that takes no room while all its rows are alike. */
class LazyColumn {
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

/** What owns a page of slots: the `SourceIndex` of one source in one copy. */
export interface PageOwner extends StreamName {
  readonly owner: Pick<Copy, 'key' | 'drop'>;
  find(counter: number): number;
}

/** What a message in memory is charged to: a generation of a cache, or its place among the deferred writes. */
export interface Account {
  release(): void;
}

/** The messages of a slab that are in memory. */
export class MessagesInMemory {
  readonly messages = NO_ITEMS.slice() as (Message | undefined)[];
  readonly accounts = NO_ITEMS.slice() as (Account | undefined)[];
  count = 0;

  enter(row: number, message: Message, account: Account): void {
    this.messages[row] = message;
    this.accounts[row] = account;
    this.count++;
  }
}

export class Slab {
  readonly state = new Uint8Array(SLAB_SLOTS);
  readonly epoch = new LazyColumn();
  readonly sequence = new Float64Array(SLAB_SLOTS);
  /** The store's uptime at which the age was 0. */
  readonly bornMs = new Float64Array(SLAB_SLOTS);
  readonly returns = new LazyColumn();
  readonly ttlMs = new LazyColumn();
  readonly priority = new Uint8Array(SLAB_SLOTS);
  readonly size = new Uint32Array(SLAB_SLOTS);
  readonly propertiesBytes = new LazyColumn();
  /** In the journal if it is persistent and in the spill if not. 0: only in memory. */
  readonly segment = new Uint32Array(SLAB_SLOTS);
  readonly offset = new Uint32Array(SLAB_SLOTS);
  inMemory: MessagesInMemory | undefined;

  readonly pageIndex = Array.from<PageOwner | undefined>({ length: SLAB_PAGES });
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
  indexes = 0;

  /** For a slot that is in use. */
  slab(slot: number): Slab {
    return this.slabs[slot >> SLAB_BITS] as Slab;
  }

  /** For a slot that may have been freed since it was noted. */
  slabIfAny(slot: number): Slab | undefined {
    return this.slabs[slot >> SLAB_BITS];
  }

  indexOf(slot: number): PageOwner {
    return this.slab(slot).pageIndex[pageOf(slot)] as PageOwner;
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
  takePage(index: PageOwner, firstCounter: number): number {
    while (this.slabs[this.lowestWithRoom]?.freePages.length === 0) this.lowestWithRoom++;
    const slab = (this.slabs[this.lowestWithRoom] ??= new Slab());
    const page = slab.freePages.pop() as number;
    slab.pageIndex[page] = index;
    slab.pageCounter[page] = firstCounter;
    return this.lowestWithRoom * SLAB_SLOTS + page * PAGE_SLOTS;
  }

  returnPage(slot: number): void {
    const number = slot >> SLAB_BITS;
    const slab = this.slab(slot);
    slab.pageIndex[pageOf(slot)] = undefined;
    slab.freePages.push(pageOf(slot));
    this.lowestWithRoom = Math.min(this.lowestWithRoom, number);
    const isKept = number < KEPT_SLABS + this.indexes / SLAB_PAGES;
    if (!isKept && slab.freePages.length === SLAB_PAGES) this.slabs[number] = undefined;
  }
}
