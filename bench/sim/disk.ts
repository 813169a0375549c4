/**
 * A disk for the simulator. Its fault model:
 * - Each call takes a seeded time, and a stall holds all of them back.
 * - Most kills are power cuts. Unsynced bytes are lost, torn or kept out of order, and each unsynced
 *   creation, rename or removal is kept or lost by itself.
 * - Other kills end only the process: all stays in view, and unsynced, for a later power cut to take.
 * - On demand it fills up, fails, is wiped, is cloned, or has a file changed behind its user's back.
 */
import type { Appender, Disk } from '../../broker/store/index.ts';
import type { Random } from '../../runtime/index.ts';
import { SimFile } from './disk-file.ts';
import type { SimProcess } from './process.ts';

export type DiskOperation = 'read' | 'write' | 'sync';

/** A creation has only `to`, and a removal only `from`. */
interface NameChange {
  readonly file: SimFile;
  readonly from?: string;
  readonly to?: string;
}

function diskError(code: string, subject: string): Error {
  return Object.assign(new Error(`${code}: ${subject}`), { code });
}

function applyChange(names: Map<string, SimFile>, { file, from, to }: NameChange): void {
  if (from !== undefined && names.get(from) === file) names.delete(from);
  if (to !== undefined) names.set(to, file);
}

export class SimDisk {
  /** A sync takes up to this long, and any other call up to a tenth of it. */
  syncMs = 4;
  /** A write that would take `usedBytes` past this is cut short, with ENOSPC. */
  capacityBytes = Infinity;
  hasBeenFull = false;
  /** Calls of these kinds fail with the given code, such as EIO, while they are in here. */
  readonly failing = new Map<DiskOperation, string>();
  readonly counts = { read: 0, write: 0, sync: 0, bytesWritten: 0 };
  private names = new Map<string, SimFile>();
  private syncedNames = new Map<string, SimFile>();
  private unsyncedChanges: NameChange[] = [];
  private mountedBy: SimProcess | undefined;
  private stalledUntilMs = -Infinity;

  constructor(private readonly random: Random) {}

  get usedBytes(): number {
    let bytes = 0;
    for (const file of this.names.values()) bytes += file.bytes.length;
    return bytes;
  }

  /** Gives the disk to a process, until that closes it or is killed. */
  mount(process: SimProcess): Disk {
    if (this.mountedBy !== undefined) throw new Error('the simulated disk is already mounted');
    this.mountedBy = process;
    this.stalledUntilMs = -Infinity;
    const unwatch = process.killed.on(() => {
      this.mountedBy = undefined;
      if (this.random.below(4) > 0) this.cutPower();
    });
    let isOpen = true;
    return {
      ...this.calls(process),
      close: async () => {
        if (!isOpen || process.state === 'dead') return;
        isOpen = false;
        unwatch();
        this.mountedBy = undefined;
      },
    };
  }

  /**
   * Whether these bytes would be found after any power cut. It looks from the newest bytes backwards, so
   * it is quick for what was just written.
   */
  hasSynced(bytes: Buffer): boolean {
    return Array.from(this.syncedNames)
      .reverse()
      .some(([name, file]) => this.names.get(name) === file && file.synced.lastIndexOf(bytes) >= 0);
  }

  /** Delays every call that starts within this time until the time is over. */
  stall(durationMs: number): void {
    if (this.mountedBy !== undefined) this.stalledUntilMs = this.mountedBy.now() + durationMs;
  }

  /** Loses unsynced changes at random. The disk must not be mounted. */
  cutPower(): void {
    this.restore(this.afterPowerCut());
  }

  /** Removes every file. The disk must not be mounted. */
  wipe(): void {
    this.restore(new Map());
  }

  /** Another disk with what a power cut at this moment could leave: a snapshot, a backup or a cloned card. */
  clone(random: Random = this.random): SimDisk {
    const clone = new SimDisk(random);
    clone.hasBeenFull = this.hasBeenFull;
    clone.restore(this.afterPowerCut());
    return clone;
  }

  /** The files as a reader sees them. The bytes must not be changed. */
  files(): Map<string, Buffer> {
    return new Map(Array.from(this.names, ([name, file]) => [name, file.bytes]));
  }

  /** Sets a file's bytes for good, or with `undefined` removes it. It must not be open for writing. */
  tamper(name: string, bytes: Buffer | undefined): void {
    this.syncNames();
    const file = bytes && new SimFile(Buffer.from(bytes));
    for (const names of [this.names, this.syncedNames]) {
      if (file === undefined) names.delete(name);
      else names.set(name, file);
    }
  }

  private calls(process: SimProcess): Omit<Disk, 'close'> {
    const soon = <Result>(effect: () => Result): Promise<Result> =>
      this.call(process, this.syncMs / 10, effect);
    return {
      location: 'on the simulated disk',
      list: () => soon(() => new Map(Array.from(this.files(), ([name, bytes]) => [name, bytes.length]))),
      read: (name, offset, into) =>
        soon(() => {
          this.count('read');
          return into.subarray(0, this.file(name).bytes.subarray(offset).copy(into));
        }),
      append: (name, keepBytes) =>
        soon(() => {
          if (!this.names.has(name)) this.changeName({ file: new SimFile(), to: name });
          this.file(name).truncate(keepBytes);
          return this.appender(process, this.file(name));
        }),
      rename: (from, to) => soon(() => this.changeName({ file: this.file(from), from, to })),
      remove: (name) =>
        soon(() => {
          if (this.names.has(name)) this.changeName({ file: this.file(name), from: name });
        }),
      syncDirectory: () =>
        this.call(process, this.syncMs, () => {
          this.count('sync');
          this.syncNames();
        }),
    };
  }

  private appender(process: SimProcess, file: SimFile): Appender {
    return {
      write: (buffers) => this.call(process, this.syncMs / 10, () => this.write(file, buffers)),
      sync: () =>
        this.call(process, this.syncMs, () => {
          if (this.failing.has('sync')) file.failSync();
          this.count('sync');
          file.sync();
        }),
      close: () => this.call(process, 0, () => {}),
    };
  }

  /** A call takes effect when it completes, so one that is still pending at a kill has no effect. */
  private call<Result>(process: SimProcess, longestMs: number, effect: () => Result): Promise<Result> {
    const delayMs = Math.max(0, this.stalledUntilMs - process.now()) + this.random.float() * longestMs;
    return new Promise((resolve, reject) => {
      process.after(delayMs, () => {
        try {
          resolve(effect());
        } catch (error) {
          reject(error);
        }
      });
    });
  }

  private write(file: SimFile, buffers: readonly Buffer[]): void {
    this.count('write');
    let roomBytes =
      this.capacityBytes === Infinity ? Infinity : Math.max(0, this.capacityBytes - this.usedBytes);
    for (const buffer of buffers) {
      const fitting = buffer.subarray(0, Math.min(buffer.length, roomBytes));
      file.append(fitting);
      roomBytes -= fitting.length;
      this.counts.bytesWritten += fitting.length;
      this.hasBeenFull ||= fitting.length < buffer.length;
      if (fitting.length < buffer.length) throw diskError('ENOSPC', 'the simulated disk is full');
    }
  }

  private count(operation: DiskOperation): void {
    this.counts[operation]++;
    const code = this.failing.get(operation);
    if (code !== undefined) throw diskError(code, `a simulated ${operation} failed`);
  }

  private file(name: string): SimFile {
    const file = this.names.get(name);
    if (file === undefined) throw diskError('ENOENT', name);
    return file;
  }

  private changeName(change: NameChange): void {
    applyChange(this.names, change);
    this.unsyncedChanges.push(change);
  }

  private syncNames(): void {
    for (const change of this.unsyncedChanges.splice(0)) applyChange(this.syncedNames, change);
  }

  private afterPowerCut(): Map<string, SimFile> {
    const names = new Map(this.syncedNames);
    for (const change of this.unsyncedChanges) if (this.random.below(2) === 0) applyChange(names, change);
    return new Map(Array.from(names, ([name, file]) => [name, file.afterPowerCut(this.random)]));
  }

  private restore(names: Map<string, SimFile>): void {
    if (this.mountedBy !== undefined) throw new Error('the simulated disk is mounted');
    this.names = names;
    this.syncedNames = new Map(names);
    this.unsyncedChanges = [];
  }
}
