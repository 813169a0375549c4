/**
 * Tracks this broker's disk and memory for placement. It tells the other brokers of its alarm and its spare disk
 * (`Member.room`), and shares that disk among the backlogs that are being copied here.
 */
import { Signal } from '../../../runtime/index.ts';
import type { Mesh } from '../../../topology/index.ts';
import type { Store } from '../../store/index.ts';
import type { TaskScheduler } from '../scheduler.ts';

/** Most memory alarms are over sooner than this, and aren't worth moving a queue for. */
const MEMORY_GRACE_MS = 2000;
/** A sync that takes longer than this is a disk that has hung, not a slow SD card. */
export const STALL_MS = 5000;
const STALL_LOOK_MS = 1000;
/** Copied backlogs leave this share of the space for messages free, but no more than these bytes, for new publishes. */
const RESERVE_SHARE = 1 / 4;
const MOST_RESERVE_BYTES = 256e6;
/** The spare bytes are announced again when they have changed by this share of themselves or of the reserve. */
const NEWS_SHARE = 1 / 4;

/** One measurement of the machine's disk and memory. */
export interface ResourceReading {
  readonly isShortOf: { readonly disk: boolean; readonly memory: boolean };
  /** The free space at which the disk alarm starts, and how much more than that there is. Undefined if unknown. */
  readonly disk: { readonly limitBytes: number; readonly roomBytes: number } | undefined;
}

export class Resources {
  /** Fires after each reading, when reserved space is given back, and when the disk hangs or recovers. */
  readonly changed = new Signal();
  /** Whether the disk is low or has hung, or memory has been low for a while. */
  hasAlarm = false;
  /** The sum of what the backlogs that are being copied here have yet to bring. */
  private reservedBytes = 0;
  private reading: ResourceReading = { isShortOf: { disk: false, memory: false }, disk: undefined };
  private heldAtReading = 0;
  private lowOnMemorySinceMs: number | undefined;
  private readonly syncs = { started: 0, ended: 0, isWatched: false, hasHung: false };
  private readonly tellSoon: () => void;

  constructor(
    private readonly mesh: Mesh,
    private readonly store: Store,
    private readonly scheduler: TaskScheduler,
  ) {
    this.tellSoon = scheduler.batch(() => this.changed.emit());
  }

  get minFreeDiskBytes(): number {
    return this.reading.disk?.limitBytes ?? 0;
  }

  /** The space that is kept for new publishes. */
  get reserveBytes(): number {
    const { roomBytes = Infinity } = this.reading.disk ?? {};
    return Math.min(Math.max(0, roomBytes + this.heldAtReading) * RESERVE_SHARE, MOST_RESERVE_BYTES);
  }

  /** The space beyond the reserve. What has been stored since the last reading is taken off. */
  get spareBytes(): number {
    const { roomBytes = Infinity } = this.reading.disk ?? {};
    const grownBytes = Math.max(0, this.store.heldBytes - this.heldAtReading);
    return this.hasAlarm ? 0 : Math.max(0, roomBytes - grownBytes - this.reserveBytes);
  }

  update(reading: ResourceReading): void {
    this.reading = reading;
    this.heldAtReading = this.store.heldBytes;
    if (reading.isShortOf.memory) this.lowOnMemorySinceMs ??= this.scheduler.now();
    else this.lowOnMemorySinceMs = undefined;
    this.judge();
  }

  /** Reserves spare space in place of an earlier reservation. If there isn't enough, nothing stays reserved. */
  reserve(bytes: number, earlierBytes: number): boolean {
    this.reservedBytes -= earlierBytes;
    const fits = bytes === 0 || this.reservedBytes + bytes <= this.spareBytes;
    if (fits) this.reservedBytes += bytes;
    return fits;
  }

  unreserve(bytes: number): void {
    this.reservedBytes -= bytes;
    if (bytes > 0) this.tellSoon();
  }

  /** `Store.afterSync`, which also raises the alarm if the disk hangs. */
  afterSync(done: () => void, key: string): void {
    const { syncs } = this;
    syncs.started++;
    if (!syncs.isWatched) this.watchSyncs(0);
    this.store.afterSync(() => {
      syncs.ended++;
      if (syncs.hasHung) this.setHung(false);
      done();
    }, key);
  }

  private watchSyncs(stalledMs: number): void {
    const { syncs } = this;
    const endedBefore = syncs.ended;
    syncs.isWatched = syncs.started > syncs.ended;
    if (!syncs.isWatched) return;
    if (stalledMs === STALL_MS) this.setHung(true);
    this.scheduler.after(STALL_LOOK_MS, () =>
      this.watchSyncs(syncs.ended === endedBefore ? stalledMs + STALL_LOOK_MS : 0),
    );
  }

  private setHung(hasHung: boolean): void {
    this.syncs.hasHung = hasHung;
    this.judge();
  }

  private judge(): void {
    const lowOnMemoryMs = this.scheduler.now() - (this.lowOnMemorySinceMs ?? Infinity);
    this.hasAlarm = this.reading.isShortOf.disk || this.syncs.hasHung || lowOnMemoryMs >= MEMORY_GRACE_MS;
    const spareBytes = Math.min(Math.floor(this.spareBytes), Number.MAX_SAFE_INTEGER);
    const told = this.mesh.self.room ?? { hasAlarm: false, spareBytes: Number.MAX_SAFE_INTEGER };
    const isNews =
      told.hasAlarm !== this.hasAlarm ||
      Math.abs(spareBytes - told.spareBytes) > Math.max(spareBytes, this.reserveBytes) * NEWS_SHARE;
    if (isNews) this.mesh.setRoom({ hasAlarm: this.hasAlarm, spareBytes });
    this.changed.emit();
  }
}
