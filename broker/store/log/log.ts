import { type Clock, Deque, oncePerTurn, Signal, type Timer } from '../../../runtime/index.ts';
import type { BlockPool } from './blocks.ts';
import type { Appender, WritableDisk } from '../disk/index.ts';
import { type LogKind, segmentName } from './files.ts';
import { type Batch, type Frame, framesIn } from './frames.ts';
import { type Change, isVital, RecordWriter } from './records.ts';
import { Segment } from './segment.ts';
import type { Uptime } from './uptime.ts';

/** How long changes that nobody waits for may gather. */
const LINGER_MS = 250;
/** With this much gathered, waiting for more saves nothing. */
const EAGER_BYTES = 256 * 1024;

export interface LogOptions {
  readonly clock: Clock;
  readonly disk: WritableDisk;
  readonly uptime: Uptime;
  readonly pool: BlockPool;
  readonly segmentBytes: number;
}

/** What one commit adds to one segment. */
interface Part extends Batch {
  readonly segment: Segment;
  readonly end: number;
  readonly isLast: boolean;
}

/**
 * An append-only log in segment files, written with group commit. The store has two: the journal and the spill. One
 * commit is under way at a time while the next gathers. So only the journal's last commit can be torn, which is how
 * start-up tells a torn write from damage.
 */
export class SegmentLog {
  readonly segments = new Map<number, Segment>();
  readonly committed = new Signal();
  readonly failed = new Signal<unknown>();
  /** The segment that takes new records. There is none until `resume`. */
  head!: Segment;
  /** The segments below this number are ended and written whole. */
  wholeBelow = 0;
  private records!: RecordWriter;
  private state: 'recovering' | 'open' | 'stopped' = 'recovering';
  private file: Appender | undefined;
  private rolled: Part[] = [];
  private committing: readonly Part[] = [];
  private rolledBytes = 0;
  private gathering = false;
  private begun = 0;
  private finished = 0;
  private underWay: Promise<void> | undefined;
  private readonly waiters = new Deque<{ readonly commit: number; readonly done: () => void }>();
  private readonly sleepers = new Set<() => void>();
  private linger: Timer | undefined;
  private urgent = false;
  private readonly askTurn: () => void;

  constructor(
    private readonly kind: LogKind,
    private readonly options: LogOptions,
  ) {
    this.askTurn = oncePerTurn(options.clock, () => this.turn(), 'output');
  }

  get headBytes(): number {
    return this.records.offset;
  }

  get unwrittenBytes(): number {
    return this.rolledBytes + this.records.offset - this.head.writtenBytes;
  }

  get hasWritten(): boolean {
    return this.begun > 0;
  }

  /** Starts to take records, after those that `head` has. */
  resume(head: Segment): void {
    this.state = 'open';
    this.wholeBelow = head.number;
    this.advanceTo(head);
  }

  /** The writer, ready for records that go in the present head. */
  writer(): RecordWriter {
    if (!this.gathering) this.gather();
    if (!this.urgent && this.unwrittenBytes >= EAGER_BYTES) this.hurry();
    return this.records;
  }

  /** Does nothing during recovery, whose changes come from the disk. */
  record(change: Change): void {
    if (this.state !== 'open') return;
    this.rollIfFull();
    const records = this.writer();
    const start = records.offset;
    records.change(this.options.uptime.now(), change);
    this.head.changeBytes += records.offset - start;
    if (isVital(change)) this.head.lastVitalOffset = records.offset - 1;
  }

  rollIfFull(): void {
    if (this.records.offset >= this.options.segmentBytes) this.roll();
  }

  roll(): void {
    const { head } = this;
    this.writer().end(this.options.uptime.now());
    this.rolledBytes += this.records.offset - head.writtenBytes;
    this.rolled.push(this.cut(true));
    this.advanceTo(new Segment(this.kind, head.salt, head.number + 1));
  }

  /** The frames of a segment that wait for the disk. They are views of blocks that are used again after this turn. */
  unwrittenFrames(segment: Segment): Frame[] {
    const gathered = { segment: this.head, buffers: this.records.peek(), end: this.records.offset };
    return [...this.committing, ...this.rolled, gathered]
      .filter((part) => part.segment === segment && part.end > segment.writtenBytes)
      .flatMap(({ buffers, end }) => framesIn(buffers, end));
  }

  /** Marks a segment as damaged. It takes no more records, and the reclaimer moves its messages and sets it aside. */
  markDamaged(segment: Segment): void {
    segment.damaged = true;
    if (segment === this.head) this.roll();
  }

  /** Calls back, in order, once all records so far are committed. Never, if the log stops first. */
  afterCommit(done: () => void): void {
    if (this.state !== 'open') return;
    this.waiters.push({ commit: this.gathering ? this.begun + 1 : this.begun, done });
    if (this.gathering) this.hurry();
    else if (this.underWay === undefined) this.askTurn();
  }

  /** `afterCommit` as a promise, which resolves with false if the log stopped first. */
  flush(): Promise<boolean> {
    if (this.state !== 'open') return Promise.resolve(false);
    return new Promise((resolve) => {
      const wake = (): void => {
        this.sleepers.delete(wake);
        resolve(this.state === 'open');
      };
      this.sleepers.add(wake);
      this.afterCommit(wake);
    });
  }

  /** Begins no more commits and calls no waiter back. */
  stop(): void {
    this.state = 'stopped';
    this.linger?.cancel();
    this.waiters.drain();
    for (const wake of this.sleepers) wake();
  }

  async close(): Promise<void> {
    this.stop();
    await this.underWay;
    await this.closeFile();
  }

  private advanceTo(head: Segment): void {
    this.head = head;
    this.segments.set(head.number, head);
    this.records = new RecordWriter(head, head.writtenBytes, this.options.pool, (offset) =>
      head.noteFrame(offset),
    );
  }

  private cut(isLast: boolean): Part {
    return { ...this.records.take(), segment: this.head, end: this.records.offset, isLast };
  }

  private gather(): void {
    this.gathering = true;
    if (this.state === 'open') this.linger = this.options.clock.after(LINGER_MS, () => this.hurry());
  }

  private hurry(): void {
    this.urgent = true;
    if (this.underWay === undefined) this.askTurn();
  }

  /** The disk gets its next work first, so that it is busy while the waiters run. */
  private turn(): void {
    if (this.state !== 'open') return;
    if (this.urgent && this.underWay === undefined) this.beginCommit();
    for (let left = this.waiters.length; left > 0; left--) {
      if ((this.waiters.at(0)?.commit ?? Infinity) > this.finished) break;
      this.waiters.shift()?.done();
    }
  }

  private beginCommit(): void {
    const parts = [...this.rolled, this.cut(false)];
    this.committing = parts;
    this.rolled = [];
    this.gathering = false;
    this.urgent = false;
    this.linger?.cancel();
    this.begun++;
    this.underWay = this.commit(parts).then(
      () => {
        this.underWay = undefined;
        this.committing = [];
        this.finished++;
        this.askTurn();
        this.committed.emit();
      },
      (error: unknown) => {
        this.stop();
        this.failed.emit(error);
      },
    );
  }

  private async commit(parts: readonly Part[]): Promise<void> {
    for (const part of parts) {
      if (part.buffers.length === 0) continue;
      if (part.isLast && this.kind === 'journal') await this.createSuccessor(part.segment);
      await this.write(part);
      this.options.pool.giveBack(part.blocks);
      if (part.segment !== this.head) this.rolledBytes -= part.end - part.segment.writtenBytes;
      part.segment.writtenBytes = part.end;
      if (!part.isLast) continue;
      await this.closeFile();
      this.wholeBelow = part.segment.number + 1;
    }
  }

  /** A segment's end is written once the next one exists, so that a missing newest segment shows. */
  private async createSuccessor({ number }: Segment): Promise<void> {
    const { disk } = this.options;
    await (await disk.append(segmentName(this.kind, number + 1), 0)).close();
    await disk.syncDirectory();
  }

  private async write({ segment, buffers }: Part): Promise<void> {
    const isSynced = this.kind === 'journal';
    this.file ??= await this.options.disk.append(segment.name, segment.writtenBytes, isSynced);
    try {
      await this.file.write(buffers);
      if (isSynced) await this.file.sync();
    } catch (error) {
      await this.takeBack(segment).catch(() => {});
      throw error;
    }
  }

  /** Cuts off a failed write. The kernel would still show its bytes, and the next run's sync would wrongly succeed. */
  private async takeBack(segment: Segment): Promise<void> {
    await (await this.options.disk.append(segment.name, segment.writtenBytes)).close();
    await this.closeFile();
  }

  private async closeFile(): Promise<void> {
    const { file } = this;
    this.file = undefined;
    await file?.close();
  }
}
