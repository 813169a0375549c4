import { type Runtime, Signal, type Timer } from '../../../runtime/index.ts';
import { type Appender, codeOf, type Disk, type WritableDisk } from './disk.ts';

const RETRY_MS = 250;

function meansFull(error: unknown): boolean {
  // Node 20 has no name for EDQUOT.
  return ['ENOSPC', 'EDQUOT', 'Unknown system error -122'].includes(codeOf(error) ?? '');
}

/**
 * Wraps a disk so that a call that finds it full waits for space and tries again. A write is repeated from its start.
 * After a failed sync the kernel may have dropped the bytes, so the write before it is repeated as well.
 */
export class RetryingDisk implements WritableDisk {
  readonly changed = new Signal();
  private waiting = 0;
  private readonly sleepers = new Map<Timer, () => void>();
  private hasGivenUp = false;

  constructor(
    private readonly disk: Disk,
    private readonly runtime: Runtime,
    /** Called before each new try. What it throws ends the wait. */
    private readonly makeRoom: () => Promise<void>,
  ) {}

  get isFull(): boolean {
    return this.waiting > 0;
  }

  /** Ends the retrying, for a close or a failure. Calls that are waiting get one more try. */
  giveUp(): void {
    this.hasGivenUp = true;
    for (const wake of this.sleepers.values()) wake();
  }

  /** A file that is synced must be synced after each write, while that write's buffers are unchanged. */
  async append(name: string, keepBytes: number, isSynced = true): Promise<Appender> {
    let file = await this.retrying(() => this.disk.append(name, keepBytes, isSynced));
    let start = keepBytes;
    let latest: readonly Buffer[] = [];
    let end = keepBytes;
    const writeAgain = async (): Promise<void> => {
      // Closing may report the lack of space once more, and must not write the old bytes after the cut.
      await file.close().catch(() => {});
      file = await this.disk.append(name, start, isSynced);
      await file.write(latest);
    };
    return {
      write: async (buffers) => {
        [start, latest] = [end, buffers];
        await this.retrying((isRetry) => (isRetry ? writeAgain() : file.write(buffers)));
        for (const buffer of buffers) end += buffer.length;
        if (!isSynced) latest = [];
      },
      sync: async () => {
        await this.retrying(async (isRetry) => {
          if (isRetry) await writeAgain();
          await file.sync();
        });
        [start, latest] = [end, []];
      },
      close: () => file.close(),
    };
  }

  rename(from: string, to: string): Promise<void> {
    return this.retrying(() => this.disk.rename(from, to));
  }

  remove(name: string): Promise<void> {
    return this.disk.remove(name);
  }

  syncDirectory(): Promise<void> {
    return this.retrying(() => this.disk.syncDirectory());
  }

  private async retrying<Result>(call: (isRetry: boolean) => Promise<Result>): Promise<Result> {
    for (let isRetry = false; ; isRetry = true) {
      try {
        const result = await call(isRetry);
        if (isRetry) this.count(-1);
        return result;
      } catch (error) {
        if (this.hasGivenUp || !meansFull(error)) throw error;
      }
      if (!isRetry) this.count(1);
      await this.pause();
      await this.makeRoom();
    }
  }

  private count(step: 1 | -1): void {
    const wasFull = this.isFull;
    this.waiting += step;
    if (wasFull === this.isFull) return;
    const { log } = this.runtime;
    const fields = { directory: this.disk.location };
    if (wasFull) log.info(fields, 'the disk has room again');
    else log.warn(fields, 'the disk is full: confirms wait until consumers or an operator make room');
    this.changed.emit();
  }

  private pause(): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        timer.cancel();
        this.sleepers.delete(timer);
        resolve();
      };
      const timer = this.runtime.clock.after(RETRY_MS, wake);
      this.sleepers.set(timer, wake);
    });
  }
}
