import { DecodeError, Deque, type Timer } from '../../../../../runtime/index.ts';
import type { Trunk, TrunkHandler } from '../../../../../topology/index.ts';
import type { Message } from '../../../../model/index.ts';
import type { TaskScheduler } from '../../../scheduler.ts';
import type { Op, OpOf } from '../../ops.ts';
import { Room } from '../room.ts';
import type { Course, Segment, SegmentAcceptor } from '../segment.ts';
import { Compressor } from './compression.ts';
import { FairQueue } from './fair-queue.ts';
import type { Partials } from './partial-store.ts';
import { RecordReader } from './record-reader.ts';
import { RecordWriter } from './record-writer.ts';
import type { KeptTransfer, TrunkRecord } from './records.ts';
import { type TrunkCarrier, TrunkSegment } from './trunk-segment.ts';

/** A frame takes on no further op once its records are this long. */
const FRAME_BYTES = 128 * 1024;
/** The most flows that the other end may have open. */
const MOST_FLOWS = 500_000;
const MOST_UNSENT_ANSWERS = 4 * MOST_FLOWS;
/** Tables, transfers and compression contexts are freed when they have been unused for once or twice this long. */
const IDLE_MS = 5 * 60 * 1000;
/** How often messages that wait for the link's budget look whether it has been renewed. */
const SPENT_POLL_MS = 1000;
/** The list of kept transfers waits this long for a frame to go with. */
const HAVE_WAIT_MS = 200;

export interface TrunkHost {
  readonly scheduler: TaskScheduler;
  readonly partials: Partials;
  readonly accept: SegmentAcceptor;
  offeredBytes(): number;
  /** Hears of each message before it crosses. */
  queued?(message: Message): void;
  closed(): void;
}

/** The number that the other end has for a flow. */
function mirror(flow: number): number {
  return flow % 2 === 0 ? flow + 1 : flow - 1;
}

/** Carries the segments of many flows over one trunk. It decides whose ops go into each frame, and when. */
export class TrunkMultiplexer implements TrunkHandler, TrunkCarrier {
  readonly scheduler: TaskScheduler;
  readonly room = new Room();
  private readonly segments = new Set<TrunkSegment>();
  private readonly byNumber = new Map<number, TrunkSegment>();
  private opened = 0;
  private accepted = 0;
  /** A segment with ops is in one of these three, or else waits for its window or for room. */
  private readonly due = new FairQueue<TrunkSegment>();
  private readonly held = new Map<TrunkSegment, number>();
  /** Those that wait for the link's budget, or for the list of the transfers that the other end has. */
  private readonly parked = new Set<TrunkSegment>();
  /** Records that go ahead of the segments' queues. */
  private readonly urgent = new Deque<TrunkRecord>();
  private readonly writer = new RecordWriter(this.room);
  private readonly compressor = new Compressor();
  private readonly reader: RecordReader;
  /** The list of the transfers that this end has kept. It is sent only once the trunk is in use. */
  private listing: 'pending' | 'due' | 'sent' = 'pending';
  private isTidyingDue = false;
  private isClosed = false;
  private holdTimerMs = Infinity;
  private readonly timers: Partial<Record<'hold' | 'parked' | 'have' | 'idle', Timer>> = {};

  constructor(
    private readonly trunk: Trunk,
    private readonly host: TrunkHost,
  ) {
    this.scheduler = host.scheduler;
    this.reader = new RecordReader(host.partials, {
      onOp: (flow, op) => this.onOp(mirror(flow), op),
      onHave: (transfers) => this.onHave(transfers),
    });
  }

  get rttMs(): number {
    return this.trunk.rttMs;
  }

  get shareBytesPerSecond(): number {
    return this.trunk.bytesPerSecond / Math.max(1, this.due.size);
  }

  offeredBytes(): number {
    return this.host.offeredBytes();
  }

  open(opening: OpOf<'relay'>, course: Course): Segment {
    const segment = new TrunkSegment(this, course);
    this.segments.add(segment);
    segment.send(opening);
    return segment;
  }

  schedule(segment: TrunkSegment, dueMs: number): void {
    const nowMs = this.scheduler.roughlyNow();
    if (dueMs > nowMs && !this.due.has(segment)) {
      this.held.set(segment, dueMs);
      if (dueMs < this.holdTimerMs) this.setHoldTimer(dueMs);
    } else {
      this.release(segment, nowMs);
      this.wake();
    }
  }

  sendAhead({ number }: TrunkSegment, op: Op): void {
    if (number === undefined) return;
    this.urgent.push({ type: 'op', flow: number, op });
    this.wake();
  }

  queued(message: Message): void {
    this.host.queued?.(message);
  }

  remove(segment: TrunkSegment): void {
    this.segments.delete(segment);
    if (segment.number !== undefined) this.byNumber.delete(segment.number);
    this.due.remove(segment);
    this.held.delete(segment);
    this.parked.delete(segment);
    this.writer.release(segment.parts ?? [], this.scheduler.roughlyNow());
  }

  pull(maxBytes: number, isPassing: boolean): Buffer | undefined {
    const nowMs = this.scheduler.roughlyNow();
    const isNeeded = this.due.size + this.urgent.length > 0 || this.listing === 'due';
    if (this.isClosed || !(isNeeded || isPassing)) return undefined;
    // A packet is leaving, so all that was waiting for one goes too.
    for (const segment of this.held.keys()) this.release(segment, nowMs);
    const { out } = this.writer;
    if (this.isTidyingDue) this.tidy(nowMs);
    // A frame that frees a context must not use one, which could have the same number.
    const turns = out.length > 0 ? new Map<TrunkSegment, number>() : this.fill(maxBytes, nowMs);
    if (this.listing === 'due' || (this.listing === 'pending' && out.length > 0)) {
      this.listing = 'sent';
      this.writer.write(this.reader.have);
    }
    while (this.urgent.length > 0 && out.length < 2 * FRAME_BYTES)
      this.writer.write(this.urgent.shift() as TrunkRecord);
    if (out.length === 0) return undefined;
    if (isPassing && this.due.size + this.urgent.length > 0) this.wake();
    return this.pack(turns, nowMs);
  }

  onFrame(frame: Buffer): void {
    if (this.listing === 'pending') this.setTimer('have', HAVE_WAIT_MS, () => this.hurryListing());
    this.reader.read(frame);
    if (this.urgent.length > MOST_UNSENT_ANSWERS)
      throw new DecodeError(`a trunk's other end has left over ${MOST_UNSENT_ANSWERS} answers unread`);
  }

  onClose(): void {
    this.isClosed = true;
    for (const timer of Object.values(this.timers)) timer.cancel();
    this.host.partials.close();
    this.host.closed();
    for (const segment of this.segments) segment.end();
  }

  private hurryListing(): void {
    if (this.listing === 'sent') return;
    this.listing = 'due';
    this.wake();
  }

  private wake(): void {
    if (!this.isClosed) this.trunk.wake();
  }

  private release(segment: TrunkSegment, nowMs: number): void {
    segment.holding.released(nowMs, this.held.delete(segment));
    this.due.add(segment);
  }

  /** Gives turns to the segments of one vhost, and returns the bytes of records that each has written. */
  private fill(maxBytes: number, nowMs: number): Map<TrunkSegment, number> {
    const { out } = this.writer;
    const turns = new Map<TrunkSegment, number>();
    let vhost: string | undefined;
    let ratio = Infinity;
    for (let segment = this.due.next; segment !== undefined; segment = this.due.next) {
      if (segment.vhost !== (vhost ?? segment.vhost)) break;
      ratio = Math.min(ratio, segment.compressibility.ratio);
      const start = out.length;
      const hasMore = this.serve(segment, Math.min(Math.ceil(maxBytes * ratio), FRAME_BYTES), nowMs);
      if (out.length > start) {
        turns.set(segment, (turns.get(segment) ?? 0) + out.length - start);
        vhost = segment.vhost;
      }
      if (hasMore) break;
      this.due.remove(segment);
    }
    return turns;
  }

  /** Writes a segment's ops until the frame has `frameBytes`, and returns whether it could send more. */
  private serve(segment: TrunkSegment, frameBytes: number, nowMs: number): boolean {
    const { writer } = this;
    const write = (op: Op): void => {
      if (segment.number === undefined) {
        segment.number = 2 * this.opened++;
        this.byNumber.set(segment.number, segment);
      }
      writer.writeOp(segment.number, op, segment.parts ?? [], nowMs);
      segment.parts = undefined;
    };
    while (segment.admit()) {
      const head = segment.head as Op;
      if (this.trunk.isSpent && 'message' in head) return this.park(segment);
      if (writer.out.length >= frameBytes) return true;
      segment.parts ??= writer.partsOf(head, segment.vhost);
      const outcome = writer.prepare(segment.parts, frameBytes, nowMs);
      if (outcome === 'waiting') return this.park(segment);
      if (outcome === 'full') return true;
      segment.sendHead(write);
    }
    return false;
  }

  /** Compresses the frame, and charges each segment its part of the result. */
  private pack(turns: ReadonlyMap<TrunkSegment, number>, nowMs: number): Buffer {
    const records = this.writer.take();
    let main: TrunkSegment | undefined;
    for (const [segment, bytes] of turns) if (bytes > ((main && turns.get(main)) ?? 0)) main = segment;
    const effort = main?.compressibility.effort(records.length, this.trunk.bytesPerSecond) ?? 'none';
    const frame = this.compressor.pack(records, main?.vhost, effort, nowMs);
    main?.compressibility.note(records.length, frame.length);
    for (const [segment, bytes] of turns)
      this.due.charge(segment, (segment.cost * bytes * frame.length) / records.length);
    this.tidyLater();
    return frame;
  }

  private park(segment: TrunkSegment): false {
    this.parked.add(segment);
    if (this.trunk.isSpent) this.pollBudget();
    return false;
  }

  private pollBudget(): void {
    this.setTimer('parked', SPENT_POLL_MS, () => {
      if (!this.trunk.isSpent) this.unpark();
      else if (this.parked.size > 0) this.pollBudget();
    });
  }

  private unpark(): void {
    for (const segment of this.parked) segment.retry();
    this.parked.clear();
  }

  private setHoldTimer(atMs: number): void {
    this.timers.hold?.cancel();
    delete this.timers.hold;
    this.holdTimerMs = atMs;
    this.setTimer('hold', atMs - this.scheduler.now(), () => {
      this.holdTimerMs = Infinity;
      let firstMs = Infinity;
      for (const dueMs of this.held.values()) firstMs = Math.min(firstMs, dueMs);
      // Further ops may have put the time off.
      if (firstMs > atMs) return firstMs < Infinity ? this.setHoldTimer(firstMs) : undefined;
      const nowMs = Math.max(atMs, this.scheduler.roughlyNow());
      for (const segment of this.held.keys()) this.release(segment, nowMs);
      this.wake();
    });
  }

  /** Does nothing if that timer is running. */
  private setTimer(name: keyof TrunkMultiplexer['timers'], delayMs: number, run: () => void): void {
    if (this.isClosed) return;
    this.timers[name] ??= this.scheduler.after(delayMs, () => {
      delete this.timers[name];
      run();
    });
  }

  /** The records that free the other end's memory wait for a packet that is leaving anyway. */
  private tidyLater(): void {
    if (this.timers.idle !== undefined || (this.writer.isEmpty && this.compressor.isEmpty)) return;
    this.setTimer('idle', IDLE_MS, () => (this.isTidyingDue = true));
  }

  private tidy(nowMs: number): void {
    this.isTidyingDue = false;
    this.writer.forgetUnused(nowMs - IDLE_MS);
    for (const context of this.compressor.forgetUnused(nowMs - IDLE_MS))
      this.writer.write({ type: 'forget', context });
    this.tidyLater();
  }

  private onHave(transfers: readonly KeptTransfer[]): void {
    this.writer.transfers.onHave(transfers, this.scheduler.roughlyNow());
    this.tidyLater();
    this.unpark();
  }

  private onOp(number: number, op: Op): void {
    const known = this.byNumber.get(number);
    if (known !== undefined) return known.receive(op);
    // Any other number is that of a flow which this end has closed.
    if (number !== 2 * this.accepted + 1 || this.isClosed) return;
    if (op.type !== 'relay') throw new DecodeError(`a flow on a trunk starts with ${op.type}`);
    if (this.segments.size >= MOST_FLOWS) throw new DecodeError(`a trunk has over ${MOST_FLOWS} flows`);
    this.accepted++;
    this.host.accept(op, (course) => {
      const segment = new TrunkSegment(this, course);
      segment.number = number;
      this.segments.add(segment);
      this.byNumber.set(number, segment);
      return segment;
    });
  }
}
