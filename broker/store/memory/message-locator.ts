import { Signal } from '../../../runtime/index.ts';
import type { Message } from '../../model/index.ts';
import { Cache, uncache } from './cache.ts';
import { type LogOptions, REFERENCE_BYTES, type Segment, SegmentLog, type Uptime } from '../log/index.ts';
import { DrainMeter } from './drain-meter.ts';
import { locationOf } from './location.ts';
import { rowOf, type Slab, Slots, SlotState } from './slots.ts';

const BACKLOG_SHARE = 1 / 8;

/**
 * Tracks where each held message is, and puts it there: in a cache, in the journal, or in the spill, which is the log
 * for transient messages that don't fit in memory.
 */
export class MessageLocator {
  readonly slots = new Slots();
  readonly uptime: Uptime;
  readonly journal: SegmentLog;
  readonly spill: SegmentLog;
  readonly cache: Cache;
  /**
   * For messages that join a long backlog, and are wanted only briefly, to be passed to a standby. Kept
   * apart, they don't push out those that are next in line, and they die young, which keeps the heap small.
   */
  readonly backlogCache: Cache;
  /** Some space on disk is no longer needed. */
  readonly freed = new Signal();
  readonly drained = new DrainMeter();
  heldBytes = 0;
  /** When a message last joined a backlog, or was read back from one. */
  backlogUsedMs = -Infinity;
  private hasFreed = false;

  constructor(
    options: LogOptions,
    readonly cacheBytes: number,
    private readonly flowingBytes: number,
  ) {
    this.uptime = options.uptime;
    this.journal = new SegmentLog('journal', options);
    this.spill = new SegmentLog('spill', options);
    const spill = (slot: number, message: Message): void => this.write(slot, message, this.uptime.now());
    this.cache = new Cache(this.slots, cacheBytes * (1 - BACKLOG_SHARE), spill, () =>
      this.extraBytes(this.drained),
    );
    this.backlogCache = new Cache(this.slots, cacheBytes * BACKLOG_SHARE, spill);
  }

  /** The memory beyond the cache's size for messages that leave at this rate. The disk would only slow them down. */
  extraBytes(meter: DrainMeter | undefined): number {
    return Math.min(meter?.expectedBytes(this.uptime.now()) ?? 0, this.flowingBytes);
  }

  logOf(slab: Slab, row: number): SegmentLog {
    return slab.state[row] === SlotState.persistent ? this.journal : this.spill;
  }

  segmentOf(slab: Slab, row: number): Segment | undefined {
    const number = slab.segment[row] as number;
    return number === 0 ? undefined : this.logOf(slab, row).segments.get(number);
  }

  peek(slot: number): Message | undefined {
    return this.slots.slab(slot).inMemory?.messages[rowOf(slot)];
  }

  /** Puts a slot's message at the head of its log. Copies share a body within a segment, never across two. */
  write(slot: number, message: Message, nowMs: number): void {
    const slab = this.slots.slab(slot);
    const row = rowOf(slot);
    const log = this.logOf(slab, row);
    const location = locationOf(message);
    const isShared = location.segment === log.head;
    if (!isShared) log.rollIfFull();
    const { head } = log;
    const records = log.writer();
    if (isShared) head.sharesBodies = true;
    else {
      location.segment = head;
      location.offset = records.body(nowMs, message);
      head.addedWeight += message.size;
    }
    head.addedWeight += REFERENCE_BYTES;
    if (log === this.journal) {
      const index = this.slots.indexOf(slot);
      records.add(
        nowMs,
        index,
        this.slots.counterOf(slot),
        slab.stamped(row, nowMs),
        message,
        location.offset,
      );
    }
    this.place(slab, row, head, location.offset);
  }

  place(slab: Slab, row: number, segment: Segment, offset: number): void {
    this.unplace(slab, row);
    slab.segment[row] = segment.number;
    slab.offset[row] = offset;
    segment.weight += (slab.size[row] as number) + REFERENCE_BYTES;
  }

  /** Forgets where a message is. Call `announceFreed` after a run of these. */
  clear(slab: Slab, row: number): void {
    this.heldBytes -= slab.size[row] as number;
    uncache(slab, row);
    this.unplace(slab, row);
  }

  announceFreed(): void {
    if (!this.hasFreed) return;
    this.hasFreed = false;
    this.freed.emit();
  }

  private unplace(slab: Slab, row: number): void {
    const segment = this.segmentOf(slab, row);
    if (segment === undefined) return;
    segment.weight -= (slab.size[row] as number) + REFERENCE_BYTES;
    slab.segment[row] = 0;
    this.hasFreed = true;
  }
}
