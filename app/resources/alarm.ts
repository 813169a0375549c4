import { statfs } from 'node:fs/promises';
import {
  type Alarm,
  type RunningFederation,
  Staging,
  type StagingHost,
  type Store,
  UnackedBudget,
} from '../../broker/index.ts';
import { messageOf, type Runtime, Signal, type Timer } from '../../runtime/index.ts';
import type { Settings } from '../settings/index.ts';
import { bytesOf, MemoryGauge, maxMemoryBytes, type Reading } from './memory.ts';
import { spoolFileIn } from './spool-file.ts';

/** Faster than any broker takes data in. The next check comes before this rate could use up what is left. */
const FILL_BYTES_PER_MS = 500_000;
const SHORTEST_INTERVAL_MS = 100;
const LONGEST_INTERVAL_MS = 2000;
const DISK_ALARM_INTERVAL_MS = 500;

type WatchedStore = Pick<Store, 'full' | 'fullChanged'> &
  Partial<Pick<Store, 'congested' | 'relieved' | 'emptyCaches'>>;

/**
 * Raises the alarm that blocks publishers while the disk or the memory is short. It checks rarely while both are
 * ample. Neither reading counts publishes that wait in staging, since the alarm itself keeps them there.
 */
export class ResourceAlarm implements Alarm, StagingHost {
  reason: string | undefined = undefined;
  /** The readings of the last check. */
  readings: { readonly disk?: Reading | undefined; readonly memory?: Reading } = {};
  /** What publishers are blocked for. The disk also counts as short when a write has failed, whatever its reading. */
  isShortOf = { disk: false, memory: false };
  readonly changed = new Signal();
  readonly maxMemoryBytes: number;
  readonly staging: Staging;
  readonly unacked: UnackedBudget;
  private readonly memory: MemoryGauge;
  private timer: Timer | undefined = undefined;
  private stopped = false;
  private diskUnknown = false;

  constructor(
    private readonly settings: Pick<Settings, 'data' | 'min-free-disk' | 'max-memory'>,
    private readonly runtime: Runtime,
    private readonly store: WatchedStore,
    private readonly federation?: Pick<RunningFederation, 'unconfirmedBytes' | 'setResources'>,
  ) {
    // A quota, or a limit of 0, lets a write fail before the free space looks low.
    store.fullChanged.on(() => void this.watch());
    store.relieved?.on(() => this.staging.wake());
    this.maxMemoryBytes = maxMemoryBytes(settings);
    this.staging = new Staging(runtime.clock, this, spoolFileIn(settings.data));
    this.unacked = new UnackedBudget(this.maxMemoryBytes);
    this.memory = new MemoryGauge(runtime.clock, this.maxMemoryBytes, () => this.staging.waitingBytes());
  }

  get isStoreBehind(): boolean {
    return this.store.congested === true;
  }

  get freeDiskBytes(): number {
    const { disk } = this.readings;
    return disk === undefined ? Number.POSITIVE_INFINITY : disk.roomBytes + disk.limitBytes;
  }

  /** Checks disk and memory now, and schedules the next check. Resolves after this one. */
  async watch(): Promise<void> {
    const disk = await this.readDisk();
    if (this.stopped) return;
    this.look(disk);
    this.tellFederation(disk);
    if (this.isShortOf.memory) this.store.emptyCaches?.();
    this.staging.wake();
  }

  lookAtMemory(): void {
    if (!this.stopped) this.look(this.readings.disk, true);
  }

  stop(): void {
    this.stopped = true;
    this.timer?.cancel();
  }

  /** Reads the memory and updates the alarm. An extra check never postpones the regular one, which reads the disk. */
  private look(disk: Reading | undefined, isExtra = false): void {
    const memory = this.memory.read();
    const wasShort = this.isShortOf.memory;
    this.readings = { disk, memory };
    if (!isExtra || (memory.roomBytes < 0 && !wasShort)) {
      this.timer?.cancel();
      this.timer = this.runtime.clock.after(intervalMs(disk, memory), () => void this.watch());
    }
    this.judge(disk, memory);
  }

  private judge(disk: Reading | undefined, memory: Reading): void {
    this.isShortOf = { disk: this.store.full || (disk?.roomBytes ?? 0) < 0, memory: memory.roomBytes < 0 };
    const short = Object.entries(this.isShortOf).filter(([, is]) => is);
    const reason = short.length === 0 ? undefined : `low on ${short.map(([name]) => name).join(' & ')}`;
    if (reason === this.reason) return;
    this.reason = reason;
    this.report(disk, memory);
    // Deferred, because staging calls this in the middle of reading a frame, and listeners publish and close
    // channels.
    this.runtime.clock.defer(() => this.changed.emit());
    this.staging.wake();
  }

  /**
   * Other brokers aren't told of an alarm that is due to unconfirmed publishes. Only their confirms free that memory,
   * so two brokers that feed each other could otherwise wait for each other for ever.
   */
  private tellFederation(disk: Reading | undefined): void {
    const { federation, isShortOf } = this;
    if (federation === undefined) return;
    const memory = isShortOf.memory && !this.memory.fitsWithout(federation.unconfirmedBytes());
    federation.setResources({ isShortOf: { disk: isShortOf.disk, memory }, disk });
  }

  private report(disk: Reading | undefined, memory: Reading): void {
    const fields = {
      freeDiskBytes: disk?.bytes,
      minFreeDiskBytes: disk?.limitBytes,
      memoryBytes: memory.bytes,
      maxMemoryBytes: memory.limitBytes,
    };
    if (this.reason === undefined) this.runtime.log.info(fields, 'the alarm is over: publishers go on');
    else this.runtime.log.warn(fields, `${this.reason}: publishers are blocked`);
  }

  private async readDisk(): Promise<Reading | undefined> {
    try {
      const { bavail, blocks, bsize } = await statfs(this.settings.data);
      if (blocks === 0) throw new Error('the file system reports no size');
      const limitBytes = bytesOf(this.settings['min-free-disk'], blocks * bsize);
      const bytes = bavail * bsize;
      this.diskUnknown = false;
      return { bytes, limitBytes, roomBytes: bytes + this.staging.spool.fileBytes - limitBytes };
    } catch (error) {
      if (!this.diskUnknown)
        this.runtime.log.warn({ reason: messageOf(error) }, "can't watch the free disk space");
      this.diskUnknown = true;
      return undefined;
    }
  }
}

/** The pause until the next check. A memory alarm often lasts only until one message is on disk, so it gets the least. */
function intervalMs(disk: Reading | undefined, memory: Reading): number {
  const diskRoomBytes = disk?.roomBytes ?? Number.POSITIVE_INFINITY;
  if (diskRoomBytes < 0) return DISK_ALARM_INTERVAL_MS;
  const safeMs = Math.min(diskRoomBytes, memory.roomBytes) / FILL_BYTES_PER_MS;
  return Math.min(Math.max(safeMs, SHORTEST_INTERVAL_MS), LONGEST_INTERVAL_MS);
}
