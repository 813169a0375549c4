/** Watches the data directory's free space and the process's memory. It only reads, and rarely while both are ample. */
import { statfs } from 'node:fs/promises';
import type { Alarm, Store } from '../../broker/index.ts';
import { messageOf, type Runtime, Signal, type Timer } from '../../runtime/index.ts';
import type { Settings } from '../settings/index.ts';
import { bytesOf, MemoryGauge, maxMemoryBytes, type Reading } from './memory.ts';

/** More than a broker takes in. The next look comes before this could use up what is left. */
const FILL_BYTES_PER_MS = 500_000;
const SHORTEST_INTERVAL_MS = 100;
const LONGEST_INTERVAL_MS = 2000;
const ALARM_INTERVAL_MS = 500;

export class ResourceAlarm implements Alarm {
  reason: string | undefined = undefined;
  /** As of the last look. */
  readings: { readonly disk?: Reading | undefined; readonly memory?: Reading } = {};
  /** What publishers are blocked for. The disk may be short although its reading has room. */
  isShortOf = { disk: false, memory: false };
  /** Whether it must take no more messages from other brokers either. `changed` tells of this too. */
  isFull = false;
  readonly changed = new Signal();
  private readonly memory: MemoryGauge;
  private timer: Timer | undefined = undefined;
  private stopped = false;
  private diskUnknown = false;

  constructor(
    private readonly settings: Pick<Settings, 'data' | 'min-free-disk' | 'max-memory'>,
    private readonly runtime: Runtime,
    private readonly store: Pick<Store, 'full' | 'fullChanged'>,
    readonly federation?: { unconfirmedBytes?(): number; readonly self: object },
  ) {
    // A quota, or a limit of 0, lets a write fail before the free space looks low.
    store.fullChanged.on(() => void this.watch());
    this.memory = new MemoryGauge(runtime.clock, maxMemoryBytes(settings));
  }

  /** Resolves after the first look. */
  async watch(): Promise<void> {
    const disk = await this.readDisk();
    if (this.stopped) return;
    const memory = this.memory.read();
    this.readings = { disk, memory };
    this.judge(disk, memory);
    const safeMs =
      Math.min(disk?.roomBytes ?? Number.POSITIVE_INFINITY, memory.roomBytes) / FILL_BYTES_PER_MS;
    const delayMs =
      safeMs < 0 ? ALARM_INTERVAL_MS : Math.min(Math.max(safeMs, SHORTEST_INTERVAL_MS), LONGEST_INTERVAL_MS);
    this.timer?.cancel();
    this.timer = this.runtime.clock.after(delayMs, () => void this.watch());
  }

  stop(): void {
    this.stopped = true;
    this.timer?.cancel();
  }

  private judge(disk: Reading | undefined, memory: Reading): void {
    this.isShortOf = { disk: this.store.full || (disk?.roomBytes ?? 0) < 0, memory: memory.roomBytes < 0 };
    const short = Object.entries(this.isShortOf).filter(([, is]) => is);
    const reason = short.length === 0 ? undefined : `low on ${short.map(([name]) => name).join(' & ')}`;
    if (reason === this.reason) return;
    this.reason = reason;
    this.isFull = reason !== undefined;
    const fields = {
      freeDiskBytes: disk?.bytes,
      minFreeDiskBytes: disk?.limitBytes,
      memoryBytes: memory.bytes,
      maxMemoryBytes: memory.limitBytes,
    };
    if (reason === undefined) this.runtime.log.info(fields, 'the alarm is over: publishers go on');
    else this.runtime.log.warn(fields, `${reason}: publishers are blocked`);
    this.changed.emit();
  }

  private async readDisk(): Promise<Reading | undefined> {
    try {
      const { bavail, blocks, bsize } = await statfs(this.settings.data);
      if (blocks === 0) throw new Error('the file system reports no size');
      const limitBytes = bytesOf(this.settings['min-free-disk'], blocks * bsize);
      this.diskUnknown = false;
      return { bytes: bavail * bsize, limitBytes, roomBytes: bavail * bsize - limitBytes };
    } catch (error) {
      if (!this.diskUnknown)
        this.runtime.log.warn({ reason: messageOf(error) }, "can't watch the free disk space");
      this.diskUnknown = true;
      return undefined;
    }
  }
}
