import type { Clock } from '../../../runtime/index.ts';
import {
  DAMAGED_SUFFIX,
  encodeCheckpoint,
  type Segment,
  type SegmentLog,
  type Summarized,
  writeCheckpoint,
} from '../log/index.ts';
import { BackgroundJob } from './background-job.ts';
import type { Compactor } from './compactor.ts';
import { unless, type WritableDisk } from '../disk/index.ts';
import type { Recovered } from '../startup/index.ts';
import type { MessageLocator } from '../memory/index.ts';

const PASS_INTERVAL_MS = 500;
/** A pass moves messages for about this long, then frees what it has emptied. */
const MOVING_MS = 1000;
/** A segment that fell below this part of its weight since the last pass is emptying by itself. */
const DRAINING_SHARE = 0.9;
/** A checkpoint must free this many times its size. Its two files then add a quarter to what is written. */
const CHECKPOINT_PAYOFF = 8;
/** Less than this part of a segment's size isn't worth any writing. */
const NEGLIGIBLE_SHARE = 1 / 128;
/** A checkpoint is also due when about this many segments hold vital records, which `makeRoom` can't cut off. */
const VITAL_SEGMENTS = 2;

interface ReclaimerOptions {
  readonly clock: Clock;
  readonly disk: WritableDisk;
  readonly locator: MessageLocator;
  readonly compactor: Compactor;
  readonly segmentBytes: number;
  /** The named values and the copies, which a checkpoint summarizes. */
  readonly contents: () => Iterable<Summarized>;
  readonly fail: (error: unknown) => void;
}

/**
 * Frees disk space in the background. Each pass compacts sparse segments, writes a checkpoint if that pays, and deletes
 * the segments that nothing needs. Passes go on until one finds nothing changed.
 */
export class Reclaimer {
  readonly job: BackgroundJob;
  private readonly seen = new WeakMap<Segment, { readonly weight: number; readonly bytes: number }>();
  private readonly negligibleBytes: number;
  private checkpointBytes = 0;
  private needsCheckpoint = false;
  private isShortOfDisk = false;

  constructor(private readonly options: ReclaimerOptions) {
    this.negligibleBytes = options.segmentBytes * NEGLIGIBLE_SHARE;
    const pass = (): Promise<void> => this.reclaim().catch(options.fail);
    this.job = new BackgroundJob(options.clock, pass, () => PASS_INTERVAL_MS);
  }

  start({ checkpointBytes, needsCheckpoint }: Recovered): void {
    this.checkpointBytes = checkpointBytes;
    this.needsCheckpoint = needsCheckpoint;
    this.job.request();
  }

  setShortOfDisk(isShort: boolean): void {
    if (isShort && !this.isShortOfDisk) this.job.request();
    this.isShortOfDisk = isShort;
  }

  /** Asks for new checkpoint files soon. */
  renewCheckpoint(): void {
    this.needsCheckpoint = true;
    this.job.request();
  }

  /**
   * For a full disk, which has no room for the settles and the checkpoint that should come first: cuts the unused
   * segments down to their vital records. A crash before the next checkpoint then finds them damaged, and may bring
   * settled messages back, but loses none.
   */
  async makeRoom(): Promise<void> {
    const { locator, disk } = this.options;
    for (const log of [locator.spill, locator.journal]) {
      for (const segment of Array.from(log.segments.values())) {
        const { weight, number, isMoving, damaged, lastVitalOffset } = segment;
        if (weight > 0 || number >= log.wholeBelow || isMoving || damaged || !log.segments.has(number))
          continue;
        const keptBytes = lastVitalOffset === undefined ? 0 : segment.blockAround(lastVitalOffset).end;
        if (keptBytes >= segment.writtenBytes) continue;
        segment.writtenBytes = keptBytes;
        this.needsCheckpoint ||= log === locator.journal;
        await (await disk.append(segment.name, keptBytes)).close();
      }
    }
    this.job.request();
  }

  private async reclaim(): Promise<void> {
    const { journal, spill } = this.options.locator;
    await this.compact(spill);
    await this.freeSpill(spill);
    await this.compact(journal);
    await this.freeJournal(journal);
  }

  private async compact(log: SegmentLog): Promise<void> {
    const { clock, compactor } = this.options;
    const untilMs = clock.now() + MOVING_MS;
    for (const segment of Array.from(log.segments.values()).filter((each) => this.isAtRest(each, log))) {
      if (this.job.isStopped || clock.now() > untilMs) return this.job.request();
      if (segment === log.head && !this.isWorthEnding(log)) continue;
      if (segment !== log.head && segment.weight === 0) continue;
      if (!segment.damaged && !compactor.isSparse(segment)) continue;
      if (segment === log.head) log.roll();
      if (!(await log.flush())) return;
      await compactor.empty(segment, () => !this.job.isStopped);
      if (segment.weight > 0) this.job.request();
    }
  }

  /** Whether it has neither grown nor drained since the last pass. Any change asks for another look. */
  private isAtRest(segment: Segment, log: SegmentLog): boolean {
    const before = this.seen.get(segment);
    const now = {
      weight: segment.weight,
      bytes: segment === log.head ? log.headBytes : segment.writtenBytes,
    };
    if (before?.weight === now.weight && before.bytes === now.bytes) return true;
    this.seen.set(segment, now);
    this.job.request();
    return segment.damaged || (before?.bytes === now.bytes && now.weight >= before.weight * DRAINING_SHARE);
  }

  private isWorthEnding({ head, headBytes }: SegmentLog): boolean {
    if (headBytes !== head.writtenBytes) return false;
    return headBytes > (head.kind === 'spill' && head.weight === 0 ? 0 : this.negligibleBytes);
  }

  private async freeSpill(spill: SegmentLog): Promise<void> {
    const empty = Array.from(spill.segments.values()).filter(
      (each) => each.weight === 0 && each !== spill.head,
    );
    if (empty.length === 0 || !(await spill.flush())) return;
    for (const segment of empty) {
      spill.segments.delete(segment.number);
      await this.options.disk.remove(segment.name);
    }
  }

  private async freeJournal(journal: SegmentLog): Promise<void> {
    if (this.job.isStopped || !this.isCheckpointDue(journal)) return;
    const { disk, locator, contents } = this.options;
    this.needsCheckpoint = false;
    journal.roll();
    const older = Array.from(journal.segments.values()).filter((segment) => segment !== journal.head);
    const empty = older.filter((segment) => segment.weight === 0);
    const kept = older.filter((segment) => segment.weight > 0).map((segment) => segment.number);
    const buffers = encodeCheckpoint(journal.head, locator.uptime.now(), kept, contents());
    if (!(await journal.flush())) return;
    await writeCheckpoint(disk, buffers);
    this.checkpointBytes = buffers.reduce((sum, buffer) => sum + buffer.length, 0);
    for (const segment of older) segment.lastVitalOffset = undefined;
    for (const { number, name, damaged } of empty) {
      journal.segments.delete(number);
      await (damaged ? disk.rename(name, name + DAMAGED_SUFFIX).catch(unless('ENOENT')) : disk.remove(name));
    }
    await disk.syncDirectory();
  }

  private isCheckpointDue(journal: SegmentLog): boolean {
    let freeBytes = 0;
    let vitalBytes = 0;
    for (const segment of journal.segments.values()) {
      if (segment === journal.head) continue;
      vitalBytes += segment.lastVitalOffset ?? 0;
      if (segment.weight > 0) continue;
      if (segment.damaged) return true;
      freeBytes += segment.writtenBytes;
    }
    // A disk alarm stops the writes that would make a checkpoint pay, so waiting for that could keep the alarm on.
    const payoffBytes = this.checkpointBytes * (this.isShortOfDisk ? 1 : CHECKPOINT_PAYOFF);
    return (
      this.needsCheckpoint ||
      freeBytes > Math.max(this.negligibleBytes, payoffBytes) ||
      vitalBytes > Math.max(this.options.segmentBytes * VITAL_SEGMENTS, payoffBytes)
    );
  }
}
