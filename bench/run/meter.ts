import type { Machine } from '../targets/index.ts';
import { bytesIn, type Usage, usageOf } from './usage.ts';

/** Only runs of at least this length report whether resources stay level. A shorter one says nothing about leaks. */
export const MIN_LEVEL_MS = 60_000;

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
export interface ResourceUse {
  readonly name: string;
  readonly cpuPercent: number | null;
  readonly writtenBytes: number | null;
  readonly samples: readonly Sample[];
}

/** Samples the CPU, memory, disk and descriptors of one broker or generator, across its restarts. */
export class ResourceMeter {
  private readonly samples: Sample[] = [];
  private last: (Usage & { readonly pid: number | undefined }) | undefined;
  private fromMs: number | undefined;
  private cpuMs = 0;
  private writtenBytes = 0;

  constructor(
    private readonly name: string,
    private readonly process: Pick<Machine, 'pid' | 'directory' | 'garbageCounts'>,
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
  async askForGarbageCounts(): Promise<void> {
    const sample = this.samples.at(-1);
    const garbageCounts = await this.process.garbageCounts?.().catch(() => undefined);
    if (sample !== undefined) Object.assign(sample, garbageCounts);
  }

  use(): ResourceUse {
    const { name, samples } = this;
    const spanMs = (samples.at(-1)?.atMs ?? 0) - (this.fromMs ?? Infinity);
    if (this.last === undefined || spanMs <= 0)
      return { name, cpuPercent: null, writtenBytes: null, samples: [] };
    return { name, cpuPercent: (100 * this.cpuMs) / spanMs, writtenBytes: this.writtenBytes, samples };
  }
}
