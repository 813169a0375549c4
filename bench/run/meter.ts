import type { Machine } from '../targets/target.ts';
import { bytesIn, type Usage, usageOf } from './usage.ts';

/** A shorter run says nothing about leaks. */
export const LEAST_LEVEL_MS = 60_000;

export interface Sample {
  readonly atMs: number;
  /** Null while the process is down. */
  readonly residentBytes: number | null;
  readonly descriptors: number | null;
  readonly diskBytes: number | null;
  /** Null unless the broker was asked, and answered. */
  tombstones: number | null;
  settledRanges: number | null;
}

/** What a process used between the warm-up and the end. Null where that can't be known. */
export interface Use {
  readonly name: string;
  readonly cpuPercent: number | null;
  readonly writtenBytes: number | null;
  readonly samples: readonly Sample[];
}

/** Follows one broker or generator, through its restarts. */
export class Meter {
  private readonly samples: Sample[] = [];
  private last: (Usage & { readonly pid: number | undefined }) | undefined;
  private fromMs: number | undefined;
  private cpuMs = 0;
  private writtenBytes = 0;

  constructor(
    private readonly name: string,
    private readonly process: Pick<Machine, 'pid' | 'directory' | 'remains'>,
  ) {}

  /** CPU time and writes count from the first sample that is `measuring`. */
  async sample(atMs: number, measuring: boolean): Promise<void> {
    const { pid, directory } = this.process;
    const usage = usageOf(pid);
    if (usage !== undefined && this.fromMs !== undefined) {
      const before = this.last?.pid === pid ? this.last : undefined;
      this.cpuMs += usage.cpuMs - (before?.cpuMs ?? 0);
      this.writtenBytes += usage.writtenBytes - (before?.writtenBytes ?? 0);
    }
    if (usage !== undefined) this.last = { ...usage, pid };
    if (measuring) this.fromMs ??= atMs;
    const { residentBytes = null, descriptors = null } = usage ?? {};
    const diskBytes = directory ? await bytesIn(directory) : null;
    this.samples.push({ atMs, residentBytes, descriptors, diskBytes, tombstones: null, settledRanges: null });
  }

  /** Adds the broker's own counts to the last sample, unless it is down or stays frozen. */
  async askForRemains(): Promise<void> {
    const sample = this.samples.at(-1);
    const remains = await this.process.remains?.().catch(() => undefined);
    if (sample !== undefined) Object.assign(sample, remains);
  }

  use(): Use {
    const { name, samples } = this;
    const spanMs = (samples.at(-1)?.atMs ?? 0) - (this.fromMs ?? Infinity);
    if (this.last === undefined || spanMs <= 0)
      return { name, cpuPercent: null, writtenBytes: null, samples: [] };
    return { name, cpuPercent: (100 * this.cpuMs) / spanMs, writtenBytes: this.writtenBytes, samples };
  }
}
