import { type Clock, oncePerTurn, type Timer, Writer } from '../../runtime/index.ts';
import { LENGTH_BYTES, writeLinkFrame } from '../framing.ts';
import type { Share } from '../mesh.ts';
import { LinkScheduler, Pacer } from '../scheduling/index.ts';
import { InFlight, type Write } from './in-flight.ts';
import { type FarWindow, LARGEST_WRITE_BYTES, type LinkWindow, NearWindow } from './link-window.ts';
import type { Tally } from './tally.ts';

/** How long bytes may queue below a near link. Less would starve a link between two busy event loops. */
const QUEUEING_MS = 100;
/** The queueing time when the peer has real-time deadlines to keep. */
const SHORT_QUEUEING_MS = 6;
/** Headers take a write a little over its size, which is no reason for a second one. */
const OVERSIZE_BYTES = 256;
export const MARK_BYTES = LENGTH_BYTES + 1;
/** Keeps rounding from waking a paced link a moment too soon, again and again. */
const TIMER_GRAIN_MS = 0.01;

export interface WriterOwner {
  /** Returns false to ask for a pause until `onDrain`. */
  transmit(bytes: Buffer): boolean;
  /** A write is about to be made that has this much room left. */
  onPassing(out: Writer, roomBytes: number): void;
  onFlush(): void;
}

/** The sending half of a link. It writes what the scheduler picks, as far as the window and the pacer let it. */
export class LinkWriter {
  readonly scheduler: LinkScheduler;
  readonly inFlight = new InFlight();
  /** Frames put here go with the next write, ahead of all that waits in the scheduler. */
  readonly out = new Writer();
  readonly flushSoon: () => void;
  /** Set while the link doesn't ping. Every write is then answered, though only a mark is at once. */
  farWindow: FarWindow | undefined;
  /** Set when the window or the pacer holds something back. */
  wasFull = false;
  private readonly nearWindow = new NearWindow();
  private pacer: Pacer | undefined;
  private paceTimer: Timer | undefined;
  private wantsMark = false;
  private blocked = false;
  private stopped = false;

  constructor(
    private readonly clock: Clock,
    private readonly tally: Tally,
    private readonly owner: WriterOwner,
  ) {
    this.flushSoon = oncePerTurn(clock, () => this.flush(), 'output');
    this.scheduler = new LinkScheduler(clock, this.flushSoon);
  }

  get window(): LinkWindow {
    return this.farWindow ?? this.nearWindow;
  }

  /** Has the peer answer the next write at once. */
  mark(): void {
    this.wantsMark = true;
    this.flushSoon();
  }

  /** Shares are honoured only on a link of known capacity. */
  setShares(shares: readonly Share[], bytesPerSecond: number | undefined): void {
    if (bytesPerSecond === undefined || shares.length === 0) {
      this.pacer = undefined;
      this.scheduler.setShares([], 0);
    } else {
      if (this.pacer?.bytesPerSecond !== bytesPerSecond) this.startPacing(bytesPerSecond);
      this.scheduler.setShares(shares, bytesPerSecond);
    }
    this.nearWindow.setPaced(this.pacer !== undefined);
    this.flushSoon();
  }

  /** Adapts a near link's window. `unqueuedMs` is how long a receipt may take without any queue. */
  onReceipt(write: Write, nowMs: number, unqueuedMs: number, peerHasDeadlines: boolean): void {
    const unpacedMs = peerHasDeadlines ? SHORT_QUEUEING_MS : QUEUEING_MS;
    const queueingMs = this.pacer === undefined ? unpacedMs : 3 * this.pacer.blockingMs;
    this.nearWindow.onReceipt(write, nowMs, queueingMs + unqueuedMs);
  }

  onDrain(): void {
    this.blocked = false;
    this.flushSoon();
  }

  stop(): void {
    this.stopped = true;
  }

  flush(): void {
    if (this.stopped) return;
    this.owner.onFlush();
    if (this.pacer !== undefined) return this.flushPaced(this.pacer);
    const { out, window } = this;
    do {
      const { writeBytes, smallestChunkBytes } = window;
      while (writeBytes - out.length >= smallestChunkBytes && this.pull(writeBytes - out.length));
      if (!this.hasWrite) return;
      if (writeBytes - out.length >= smallestChunkBytes && !this.isFull)
        this.owner.onPassing(out, writeBytes - out.length);
      this.write(writeBytes);
    } while (!this.blocked);
  }

  private get isFull(): boolean {
    return this.inFlight.bytes >= this.window.bytes;
  }

  /** A window may be full of bytes without a mark, if it has shrunk. */
  private get needsMark(): boolean {
    return this.wantsMark || (this.isFull && !this.inFlight.awaitsMark);
  }

  private get hasWrite(): boolean {
    return this.out.length > 0 || this.tally.isAskedFor || this.needsMark;
  }

  /** What is in flight already may be a long queue, which has to drain first. */
  private startPacing(bytesPerSecond: number): void {
    this.pacer = new Pacer(bytesPerSecond);
    const queuedBytes = Math.min(this.inFlight.bytes, (bytesPerSecond * QUEUEING_MS * 2) / 1000);
    this.pacer.wrote(queuedBytes, this.clock.now());
  }

  /** Each chunk is a write of its own, as the peer can read a write only when all of it is there. */
  private flushPaced(pacer: Pacer): void {
    let waitMs = pacer.waitMs(this.clock.now());
    for (; waitMs <= 0 && this.pull(pacer.chunkBytes); waitMs = pacer.waitMs(this.clock.now()))
      if (this.out.length > 0) this.write(LARGEST_WRITE_BYTES);
    if (this.hasWrite) this.write(LARGEST_WRITE_BYTES);
    if (waitMs <= 0 || this.scheduler.isEmpty) return;
    this.wasFull = true;
    if (this.paceTimer !== undefined) return;
    this.paceTimer = this.clock.after(waitMs + TIMER_GRAIN_MS, () => {
      this.paceTimer = undefined;
      this.flush();
    });
  }

  /** Takes one frame from the scheduler. Control lanes may exceed the window by half, and hard shares ignore it. */
  private pull(maxBytes: number): boolean {
    const allowance = !this.isFull
      ? 'all'
      : this.inFlight.bytes < this.window.bytes * 1.5
        ? 'control'
        : 'hard';
    this.wasFull ||= allowance !== 'all';
    return !this.blocked && this.scheduler.writeNext(this.out, maxBytes, allowance);
  }

  /** Counts the frames of a write, and ends them with a mark if one is due. */
  private account(nowMs: number): void {
    const { inFlight, window, out } = this;
    const hadBacklog = !this.scheduler.isEmpty;
    const isFar = this.farWindow !== undefined;
    const needsRoom = !isFar || hadBacklog || inFlight.bytes + out.length >= window.bytes / 2;
    const isMarked = this.needsMark || (needsRoom && inFlight.unmarkedBytes + out.length >= window.markBytes);
    this.wantsMark = false;
    if (isMarked) writeLinkFrame(out, { type: 'mark' });
    inFlight.add(out.length);
    if (isMarked || isFar) inFlight.expect(nowMs, isMarked, hadBacklog);
  }

  private write(writeBytes: number): void {
    const { out, tally } = this;
    const nowMs = this.clock.now();
    if (out.length > 0 || this.needsMark) this.account(nowMs);
    if (tally.isAskedFor || (tally.isOwed && this.farWindow !== undefined))
      writeLinkFrame(out, tally.take(nowMs));
    const bytes = out.take();
    this.pacer?.wrote(bytes.length, nowMs);
    const step = writeBytes + OVERSIZE_BYTES;
    for (let start = 0; start < bytes.length; start += step) {
      const part = bytes.length <= step ? bytes : bytes.subarray(start, start + step);
      if (!this.owner.transmit(part)) this.blocked = true;
    }
  }
}
