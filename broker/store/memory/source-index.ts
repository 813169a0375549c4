import { NO_SLOT, PAGE_SLOTS, pageOf, type PageOwner, rowOf, SlotState, type Slots } from './slots.ts';

/** Maps the counters of one source's messages in one copy to their slots. */
export class SourceIndex implements PageOwner {
  readonly key: string;
  /** Each page's first slot, by page number. It is undefined while `recentPage` is the only page. */
  private pages: Map<number, number> | undefined = undefined;
  private recentPage = -1;
  private recentSlot = NO_SLOT;

  constructor(
    private readonly slots: Slots,
    readonly owner: PageOwner['owner'],
    readonly source: number,
  ) {
    this.key = owner.key;
  }

  get isEmpty(): boolean {
    return this.pages === undefined && this.recentPage === -1;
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
      if (this.recentPage !== -1) this.pages ??= new Map([[this.recentPage, this.recentSlot]]);
      this.recentPage = page;
      this.recentSlot = this.slots.takePage(this, page * PAGE_SLOTS);
      this.pages?.set(page, this.recentSlot);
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
    this.pages?.delete((slab.pageCounter[pageOf(slot)] as number) / PAGE_SLOTS);
    if (this.pages?.size === 0) this.pages = undefined;
    this.recentPage = -1;
    this.slots.returnPage(slot);
  }

  private turnTo(page: number): boolean {
    if (page === this.recentPage) return true;
    const slot = this.pages?.get(page);
    if (slot === undefined) return false;
    this.recentPage = page;
    this.recentSlot = slot;
    return true;
  }
}

/** A copy's source indexes. The last to run empty is kept, or a queue that keeps up would make one for each message. */
export class SourceIndexes {
  private readonly bySource = new Map<number, SourceIndex>();
  private recent: SourceIndex | undefined = undefined;
  private idle: SourceIndex | undefined = undefined;

  constructor(
    private readonly slots: Slots,
    private readonly owner: PageOwner['owner'],
  ) {}

  get(source: number): SourceIndex | undefined {
    if (this.recent?.source !== source) this.recent = this.bySource.get(source);
    return this.recent;
  }

  open(source: number): SourceIndex {
    const known = this.get(source);
    if (known !== undefined) return known;
    const index = new SourceIndex(this.slots, this.owner, source);
    this.bySource.set(source, index);
    this.slots.indexes++;
    return index;
  }

  /** Keeps this empty index, if one is given, and discards the one kept before. */
  keepOnly(emptied: SourceIndex | undefined): void {
    const { idle } = this;
    this.idle = emptied;
    if (idle === undefined || idle === emptied || !idle.isEmpty) return;
    this.bySource.delete(idle.source);
    this.slots.indexes--;
    this.recent = undefined;
  }
}
