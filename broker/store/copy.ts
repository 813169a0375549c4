import type { Signal } from '../../runtime/index.ts';
import {
  comparePlacements,
  IdSet,
  type Message,
  NO_TTL,
  type Placement,
  type ReadonlyIdSet,
} from '../model/index.ts';
import type { Copy, Stamped } from './api.ts';
import {
  chargeFor,
  type DeferredWrites,
  DrainMeter,
  type Loader,
  type MessageLocator,
  NO_SLOT,
  rowOf,
  SlotState,
  type SourceIndex,
  SourceIndexes,
} from './memory/index.ts';
import type { AddRecord, Change, Outline, Segment } from './log/index.ts';

/** What all copies of one store share. */
export interface CopyParts {
  readonly locator: MessageLocator;
  readonly deferred: DeferredWrites;
  readonly loader: Loader;
  readonly copies: Map<string, StoredCopy>;
  /** With the persistent messages that a copy has let go of without settling them. */
  readonly dropped: Signal<{ readonly key: string; readonly ids: ReadonlyIdSet }>;
}

type Amendment = Omit<Stamped, 'ageMs'>;

function isWhole(value: number): boolean {
  return value >= 0 && Number.isSafeInteger(value);
}

/** Runs before anything changes, since a record that failed half-way would spoil its frame. */
function checkNumbers(source: number, counter: number, stamped: Stamped, ttlMs: number): void {
  const isStamp = isWhole(stamped.epoch) && isWhole(stamped.sequence) && isWhole(stamped.returns);
  const isTime = isWhole(stamped.ageMs) && (ttlMs === NO_TTL || (ttlMs >= 0 && isWhole(ttlMs + 1)));
  if (isWhole(source) && isWhole(counter) && isStamp && isTime) return;
  throw new RangeError(
    `not all of ${JSON.stringify({ source, counter, ...stamped, ttlMs })} are whole numbers`,
  );
}

/** Implements `Copy`. It keeps the sets of ids, gives each message a slot in the index, and journals each change. */
export class StoredCopy implements Copy {
  record: Placement | undefined;
  readonly held = new IdSet();
  readonly settled = new IdSet();
  bytes = 0;
  nextSequence = 0;
  topPriority = 0;
  private readonly locator: MessageLocator;
  private readonly indexes: SourceIndexes;
  private readonly persistent = new IdSet();
  /** Persistent ids whose stamp or returns changed after they were added. Checkpoints carry the change on. */
  private amended: IdSet | undefined;
  /** Settled transient ids. They are written only with the next persistent settle, to close the gaps in its ranges. */
  private unrecorded: IdSet | undefined;
  /** Only a copy that has been long has one. */
  private drained: DrainMeter | undefined;
  private destroyed = false;

  constructor(
    private readonly parts: CopyParts,
    readonly key: string,
    readonly durable: boolean,
  ) {
    if (parts.copies.has(key)) throw new Error(`the store already has a copy of ${key}`);
    this.locator = parts.locator;
    this.indexes = new SourceIndexes(this.locator.slots, this);
    parts.copies.set(key, this);
    this.write({ type: 'create', key });
  }

  hold(placement: Placement): void {
    if (this.record !== undefined && comparePlacements(placement, this.record) <= 0) return;
    this.write({ type: 'hold', key: this.key, placement });
    this.record = placement;
  }

  add(source: number, counter: number, stamped: Stamped, message: Message): boolean {
    if (this.destroyed) throw new Error(`the copy of ${this.key} was destroyed`);
    checkNumbers(source, counter, stamped, message.ttlMs);
    if (this.settled.has(source, counter)) return false;
    if (this.find(source, counter) !== NO_SLOT) {
      this.amend(source, counter, stamped);
      return false;
    }
    const { locator } = this;
    const nowMs = locator.uptime.now();
    const isPersistent = this.durable && message.persistent;
    const slot = this.claim(source, counter, isPersistent);
    this.describe(slot, stamped, message, message.body.length, nowMs);
    if (isPersistent && this.parts.deferred.holdsBack(this.key)) {
      this.parts.deferred.wait(slot, message);
      return true;
    }
    if (isPersistent) locator.write(slot, message, nowMs);
    const excessBytes = chargeFor(this.held.size, this.bytes) - locator.cacheBytes / 2;
    const isBacklog =
      excessBytes > 0 && excessBytes > locator.extraBytes((this.drained ??= new DrainMeter()));
    if (isBacklog) locator.backlogUsedMs = nowMs;
    (isBacklog ? locator.backlogCache : locator.cache).admit(slot, message);
    return true;
  }

  /** Adds a message found in the journal at start-up. Of two records of an id, the later one counts. */
  restore(record: AddRecord, bodyBytes: number, segment: Segment, writtenAtMs: number): void {
    const { source } = record.stream;
    if (this.settled.has(source, record.counter)) return;
    if (this.find(source, record.counter) !== NO_SLOT) this.release(IdSet.of(source, record.counter));
    const slot = this.claim(source, record.counter, true);
    this.describe(slot, record, record, bodyBytes, writtenAtMs);
    this.locator.place(this.locator.slots.slab(slot), rowOf(slot), segment, record.bodyOffset);
  }

  /** Keeps the lower stamp and the higher count of returns, if the id is held. */
  amend(source: number, counter: number, { epoch, sequence, returns }: Amendment): void {
    const slot = this.find(source, counter);
    if (slot === NO_SLOT) return;
    const slab = this.locator.slots.slab(slot);
    const row = rowOf(slot);
    const isLower = (epoch - slab.epoch.get(row) || sequence - (slab.sequence[row] as number)) < 0;
    if (!isLower && returns <= slab.returns.get(row)) return;
    if (isLower) this.stamp(slot, epoch, sequence);
    slab.returns.set(row, Math.max(returns, slab.returns.get(row)));
    if (slab.state[row] !== SlotState.persistent) return;
    (this.amended ??= new IdSet()).add(source, counter);
    this.write(this.amendmentOf(source, counter));
  }

  raiseReturns(source: number, counter: number, returns: number): void {
    if (!isWhole(returns)) throw new RangeError(`${returns} is not a count of returns`);
    this.amend(source, counter, { epoch: Infinity, sequence: 0, returns });
  }

  /** Ages the ids whose records lie before this place in the journal, and returns them. It writes nothing. */
  age(ids: ReadonlyIdSet, byMs: number, before: { segment: number; offset: number }): IdSet {
    const aged = new IdSet();
    ids.intersect(this.persistent).forEach((source, counter) => {
      const slot = this.find(source, counter);
      const { segment, offset, bornMs } = this.locator.slots.slab(slot);
      const row = rowOf(slot);
      if (((segment[row] as number) - before.segment || (offset[row] as number) - before.offset) >= 0) return;
      (bornMs[row] as number) -= byMs;
      aged.add(source, counter);
    });
    return aged;
  }

  settle(given: ReadonlyIdSet): void {
    const ids = given === this.held ? given.clone() : given;
    const settledBefore = this.settled.size;
    const transientBefore = this.held.size - this.persistent.size;
    this.settled.addAll(ids);
    if (this.settled.size === settledBefore) return;
    this.release(ids);
    if (!this.durable) return;
    const transient = transientBefore - (this.held.size - this.persistent.size);
    const isAllTransient = this.settled.size - settledBefore === transient;
    if (isAllTransient) this.unrecorded ??= new IdSet();
    this.unrecorded?.addAll(ids);
    if (isAllTransient) return;
    this.write({ type: 'settle', key: this.key, ids: this.unrecorded ?? ids });
    this.unrecorded = undefined;
  }

  drop(ids: ReadonlyIdSet): void {
    const persistent = ids.intersect(this.persistent);
    this.release(ids.intersect(this.held));
    if (persistent.size === 0) return;
    this.write({ type: 'drop', key: this.key, ids: persistent });
    this.parts.dropped.emit({ key: this.key, ids: persistent });
  }

  forgetSettled(source: number): void {
    if (this.settled.countersOf(source) === undefined) return;
    this.settled.remove(source, 0, Infinity);
    this.unrecorded?.remove(source, 0, Infinity);
    this.write({ type: 'forget', key: this.key, source });
  }

  destroy(): void {
    if (this.destroyed) return;
    this.release(this.held.clone());
    this.indexes.keepOnly(undefined);
    this.write({ type: 'destroy', key: this.key });
    this.destroyed = true;
    this.parts.copies.delete(this.key);
  }

  persistentIds(): ReadonlyIdSet {
    return this.persistent.clone();
  }

  stamped(source: number, counter: number): Stamped {
    const slot = this.slotOf(source, counter);
    return this.locator.slots.slab(slot).stamped(rowOf(slot), this.locator.uptime.now());
  }

  priority(source: number, counter: number): number {
    const slot = this.slotOf(source, counter);
    return this.locator.slots.slab(slot).priority[rowOf(slot)] as number;
  }

  bodyBytes(source: number, counter: number): number {
    const slot = this.slotOf(source, counter);
    const slab = this.locator.slots.slab(slot);
    return (slab.size[rowOf(slot)] as number) - slab.propertiesBytes.get(rowOf(slot));
  }

  ttlMs(source: number, counter: number): number {
    const slot = this.slotOf(source, counter);
    return this.locator.slots.slab(slot).ttlMs.get(rowOf(slot));
  }

  peek(source: number, counter: number): Message | undefined {
    const slot = this.find(source, counter);
    return slot === NO_SLOT ? undefined : this.locator.peek(slot);
  }

  load(source: number, counter: number, done: () => void): void {
    this.locator.backlogUsedMs = this.locator.uptime.now();
    this.parts.loader.load({ owner: this, source, counter, done });
  }

  index(source: number): SourceIndex | undefined {
    return this.indexes.get(source);
  }

  /** Gives the changes that stand for this copy in a checkpoint. */
  summarize(write: (change: Change) => void): void {
    if (!this.durable) return;
    const { key } = this;
    write({ type: 'held', key, ids: this.persistent });
    if (this.record !== undefined) write({ type: 'hold', key, placement: this.record });
    if (this.settled.size > 0) write({ type: 'settle', key, ids: this.settled });
    this.amended?.forEach((source, counter) => write(this.amendmentOf(source, counter)));
  }

  private write(change: Change): void {
    if (this.durable && !this.destroyed) this.locator.journal.record(change);
  }

  private amendmentOf(source: number, counter: number): Change {
    const { epoch, sequence, returns } = this.stamped(source, counter);
    return { type: 'amend', key: this.key, source, counter, epoch, sequence, returns };
  }

  private find(source: number, counter: number): number {
    return this.index(source)?.find(counter) ?? NO_SLOT;
  }

  private slotOf(source: number, counter: number): number {
    const slot = this.find(source, counter);
    if (slot === NO_SLOT) throw new Error(`the copy of ${this.key} doesn't hold ${source}:${counter}`);
    return slot;
  }

  private claim(source: number, counter: number, isPersistent: boolean): number {
    this.held.add(source, counter);
    if (isPersistent) this.persistent.add(source, counter);
    return this.indexes
      .open(source)
      .claim(counter, isPersistent ? SlotState.persistent : SlotState.transient);
  }

  private describe(slot: number, stamped: Stamped, outline: Outline, bodyBytes: number, nowMs: number): void {
    const slab = this.locator.slots.slab(slot);
    const row = rowOf(slot);
    const { size } = outline;
    this.stamp(slot, stamped.epoch, stamped.sequence);
    slab.bornMs[row] = nowMs - stamped.ageMs;
    slab.returns.set(row, stamped.returns);
    slab.ttlMs.set(row, outline.ttlMs);
    slab.priority[row] = outline.priority;
    if (outline.priority > this.topPriority) this.topPriority = outline.priority;
    slab.size[row] = size;
    slab.propertiesBytes.set(row, size - bodyBytes);
    this.bytes += size;
    this.locator.heldBytes += size;
  }

  private stamp(slot: number, epoch: number, sequence: number): void {
    const slab = this.locator.slots.slab(slot);
    slab.epoch.set(rowOf(slot), epoch);
    slab.sequence[rowOf(slot)] = sequence;
    if (sequence >= this.nextSequence) this.nextSequence = sequence + 1;
  }

  /** Lets go of those of the ids that are held. */
  private release(ids: ReadonlyIdSet): void {
    const [count, bytes] = [this.held.size, this.bytes];
    ids.forEachRange((source, from, to) => {
      this.held.countersOf(source)?.forEachWithin(from, to, (start, end) => this.free(source, start, end));
    });
    this.held.removeAll(ids);
    this.persistent.removeAll(ids);
    this.amended?.removeAll(ids);
    const { locator, drained } = this;
    if (drained !== undefined) {
      const charge = chargeFor(count - this.held.size, bytes - this.bytes);
      for (const meter of [drained, locator.drained]) meter.count(charge, locator.uptime.now());
    }
    locator.announceFreed();
  }

  private free(source: number, start: number, end: number): void {
    const index = this.index(source) as SourceIndex;
    for (let counter = start; counter < end; counter++) {
      const slot = index.find(counter);
      const slab = this.locator.slots.slab(slot);
      this.bytes -= slab.size[rowOf(slot)] as number;
      this.locator.clear(slab, rowOf(slot));
      index.free(slot);
    }
    if (index.isEmpty) this.indexes.keepOnly(index);
  }
}
