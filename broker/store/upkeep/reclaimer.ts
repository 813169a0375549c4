import type { Clock, Timer } from '../../../runtime/index.ts';
import { encodeCheckpoint, type Summarized, writeCheckpoint } from '../log/checkpoint.ts';
import type { Compactor } from './compactor.ts';
import { codeOf, type Disk } from '../disk/disk.ts';
import { DAMAGED_SUFFIX } from '../log/files.ts';
import type { SegmentLog } from '../log/log.ts';
import type { Recovered } from '../startup/recover.ts';
import type { Segment } from '../log/segment.ts';
import type { Shelf } from '../memory/message-locator.ts';

const PASS_INTERVAL_MS = 500;
/** A pass moves messages for about this long, then frees what it has emptied. */
const MOVING_MS = 1000;
/** A segment that fell below this part of its weight since the last pass is emptying by itself. */
const DRAINING_SHARE = 0.9;
/** A checkpoint must free this many times its size. Its two files then add a quarter to what is written. */
const CHECKPOINT_PAYOFF = 8;
/** Less than this part of a segment's size isn't worth any writing. */
const NEGLIGIBLE_SHARE = 1 / 128;
/** What `makeRoom` couldn't cut off a backlog is kept to about this many segments. */
const VITAL_SEGMENTS = 2;

export interface ReclaimerOptions {
  readonly clock: Clock;
  readonly disk: Disk;
  readonly shelf: Shelf;
  readonly compactor: Compactor;
  readonly segmentBytes: number;
  /** All that a checkpoint holds. */
  readonly contents: () => Iterable<Summarized>;
  readonly fail: (error: unknown) => void;
}

/** Gives disk space back, in passes that go on until one finds nothing changed. */
export class Reclaimer {
  private readonly seen = new WeakMap<Segment, { readonly weight: number; readonly bytes: number }>();
  private readonly negligibleBytes: number;
  private checkpointBytes: number;
  private needsCheckpoint: boolean;
  private timer: Timer | undefined;
  private pass: Promise<void> | undefined;
  private wanted = false;
  private stopped = false;

  constructor(
    private readonly options: ReclaimerOptions,
    recovered: Recovered,
  ) {
    this.negligibleBytes = options.segmentBytes * NEGLIGIBLE_SHARE;
    this.checkpointBytes = recovered.checkpointBytes;
    this.needsCheckpoint = recovered.needsCheckpoint;
  }

  /** Asks for a pass soon. */
  wake(): void {
    this.wanted = true;
    if (this.stopped || this.timer !== undefined || this.pass !== undefined) return;
    this.timer = this.options.clock.after(PASS_INTERVAL_MS, () => {
      this.timer = undefined;
      this.wanted = false;
      this.pass = this.reclaim()
        .catch(this.options.fail)
        .then(() => {
          this.pass = undefined;
          if (this.wanted) this.wake();
        });
    });
  }

  /** Asks for new checkpoint files soon. */
  renewCheckpoint(): void {
    this.needsCheckpoint = true;
    this.wake();
  }

  /**
   * For a full disk, which has no room for the settles and the checkpoint that should come first: cuts the unused
   * segments down to their vital records. A crash before the next checkpoint then finds them damaged, and may bring
   * settled messages back, but loses none.
   */
  async makeRoom(): Promise<void> {
    const { shelf, disk } = this.options;
    for (const log of [shelf.spill, shelf.journal]) {
      for (const segment of Array.from(log.segments.values())) {
        const { weight, number, isMoving, damaged, lastVitalOffset } = segment;
        if (weight > 0 || number >= log.wholeBelow || isMoving || damaged || !log.segments.has(number))
          continue;
        const keptBytes = lastVitalOffset === undefined ? 0 : segment.blockAround(lastVitalOffset).end;
        if (keptBytes >= segment.writtenBytes) continue;
        segment.writtenBytes = keptBytes;
        this.needsCheckpoint ||= log === shelf.journal;
        await (await disk.append(segment.name, keptBytes)).close();
      }
    }
    this.wake();
  }

  /** Resolves when the pass under way has ended. */
  async stop(): Promise<void> {
    this.stopped = true;
    this.timer?.cancel();
    await this.pass;
  }

  private async reclaim(): Promise<void> {
    const { journal, spill } = this.options.shelf;
    await this.compact(spill);
    await this.freeSpill(spill);
    await this.compact(journal);
    await this.freeJournal(journal);
  }

  private async compact(log: SegmentLog): Promise<void> {
    const { clock, compactor } = this.options;
    const untilMs = clock.now() + MOVING_MS;
    for (const segment of Array.from(log.segments.values()).filter((each) => this.isAtRest(each, log))) {
      if (this.stopped || clock.now() > untilMs) return this.wake();
      if (segment === log.head && !this.isWorthEnding(log)) continue;
      if (segment !== log.head && segment.weight === 0) continue;
      if (!segment.damaged && !compactor.isSparse(segment)) continue;
      if (segment === log.head) log.roll();
      if (!(await log.flush())) return;
      await compactor.empty(segment, () => !this.stopped);
      if (segment.weight > 0) this.wake();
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
    this.wanted = true;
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
    if (this.stopped || !this.isCheckpointDue(journal)) return;
    const { disk, shelf, contents } = this.options;
    this.needsCheckpoint = false;
    journal.roll();
    const older = Array.from(journal.segments.values()).filter((segment) => segment !== journal.head);
    const empty = older.filter((segment) => segment.weight === 0);
    const kept = older.filter((segment) => segment.weight > 0).map((segment) => segment.number);
    const buffers = encodeCheckpoint(journal.head, shelf.uptime.now(), kept, contents());
    if (!(await journal.flush())) return;
    await writeCheckpoint(disk, buffers);
    this.checkpointBytes = buffers.reduce((sum, buffer) => sum + buffer.length, 0);
    for (const segment of older) segment.lastVitalOffset = undefined;
    for (const segment of empty) {
      journal.segments.delete(segment.number);
      await (segment.damaged ? this.setAside(segment) : disk.remove(segment.name));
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
    const payoffBytes = this.checkpointBytes * CHECKPOINT_PAYOFF;
    return (
      this.needsCheckpoint ||
      freeBytes > Math.max(this.negligibleBytes, payoffBytes) ||
      vitalBytes > Math.max(this.options.segmentBytes * VITAL_SEGMENTS, payoffBytes)
    );
  }

  private async setAside({ name }: Segment): Promise<void> {
    try {
      await this.options.disk.rename(name, name + DAMAGED_SUFFIX);
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
    }
  }
}
