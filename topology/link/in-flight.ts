import { DecodeError, Deque } from '../../runtime/index.ts';
import { wireBytes } from '../capacity.ts';
import type { FrameOf } from '../wire.ts';

/** A write that the link holds up for less than this may merely have met a hiccup of either machine. */
const QUEUED_MS = 20;
/** The least one-way delay is renewed this often, so that it follows a new path and the drift of the two clocks. */
const DELAY_PERIOD_MS = 10_000;
const DRIFT_PER_PERIOD_MS = 2;

/** A write whose receipt is awaited. The counts are of the whole stream up to its end. */
export interface Write {
  readonly sentBytes: number;
  readonly wireBytes: number;
  readonly inFlightBytes: number;
  readonly atMs: number;
  /** More was waiting to be written. */
  readonly hadBacklog: boolean;
}

/** What a tally shows of the time since the tally before it. */
export interface Delivery {
  readonly writes: readonly Write[];
  readonly last: Write;
  readonly bytes: number;
  readonly wireBytes: number;
  /** Between the two arrivals, by the peer's clock. */
  readonly elapsedMs: number;
  /** How much of that the link had nothing to carry. */
  readonly idleMs: number;
  /** The round trip of the last write, and the part of it that it spent queued on the way there. */
  readonly rttMs: number;
  readonly queuedMs: number;
  /**
   * The link itself held these bytes up: they were overdue when the peer last read its socket, and weren't in it. That
   * tells a slow link from a slow peer, which finds all that was sent whenever it gets round to reading.
   */
  readonly isBusy: boolean;
}

/** The writes of a link that the peer hasn't yet said it has received. */
export class InFlight {
  sentBytes = 0;
  receivedBytes = 0;
  private markedBytes = 0;
  private wireBytes = 0;
  private readonly writes = new Deque<Write>();
  private delivered = { sentBytes: 0, wireBytes: 0, arrivedMs: 0 };
  /** One-way delays include the difference between the two clocks, so only their excess over the least means anything. */
  private leastDelayMs = Infinity;
  private period = { startMs: 0, leastDelayMs: Infinity, mayRise: false };

  get bytes(): number {
    return this.sentBytes - this.receivedBytes;
  }

  get unmarkedBytes(): number {
    return this.sentBytes - Math.max(this.markedBytes, this.receivedBytes);
  }

  get awaitsMark(): boolean {
    return this.markedBytes > this.receivedBytes;
  }

  /** When the oldest write that awaits a receipt was made. */
  get waitingSinceMs(): number | undefined {
    return this.writes.at(0)?.atMs;
  }

  add(bytes: number): void {
    this.sentBytes += bytes;
    this.wireBytes += wireBytes(bytes);
  }

  /** Notes that a receipt is to come for all that was added so far. */
  expect(nowMs: number, isMarked: boolean, hadBacklog: boolean): void {
    const { sentBytes } = this;
    if (isMarked) this.markedBytes = sentBytes;
    this.writes.push({
      sentBytes,
      wireBytes: this.wireBytes,
      inFlightBytes: this.bytes,
      atMs: nowMs,
      hadBacklog,
    });
  }

  /** A peer of version 1 answers each mark with a bare receipt. */
  onReceipt(): Write {
    const write = this.writes.shift();
    if (write === undefined) throw new DecodeError('a receipt came without a mark');
    this.receivedBytes = write.sentBytes;
    return write;
  }

  /** `isLight`: the window is at its smallest, so a lasting delay isn't of this end's making. */
  onTally(
    { bytes, arrivedMs, heldMs }: FrameOf<'tally'>,
    nowMs: number,
    isLight: boolean,
  ): Delivery | undefined {
    if (bytes > this.bytes) throw new DecodeError('a tally counts bytes that were never sent');
    this.receivedBytes += bytes;
    const writes: Write[] = [];
    while ((this.writes.at(0)?.sentBytes ?? Infinity) <= this.receivedBytes)
      writes.push(this.writes.shift() as Write);
    const [first, last] = [writes[0], writes.at(-1)];
    if (first === undefined || last === undefined) return undefined;
    const rttMs = Math.max(0, nowMs - last.atMs - heldMs);
    const isAlone = last.inFlightBytes === last.sentBytes - this.delivered.sentBytes && !last.hadBacklog;
    const queuedMs = this.noteDelay(arrivedMs - last.atMs, rttMs, nowMs, isLight || isAlone);
    const before = this.delivered;
    this.delivered = { sentBytes: last.sentBytes, wireBytes: last.wireBytes, arrivedMs };
    const elapsedMs = Math.max(0, arrivedMs - before.arrivedMs);
    const overdueMs = before.arrivedMs - first.atMs - this.leastDelayMs;
    return {
      writes,
      last,
      bytes: last.sentBytes - before.sentBytes,
      wireBytes: last.wireBytes - before.wireBytes,
      elapsedMs,
      idleMs: Math.min(Math.max(0, -overdueMs), elapsedMs),
      rttMs,
      queuedMs,
      isBusy: first.hadBacklog && overdueMs >= QUEUED_MS && queuedMs >= elapsedMs / 2,
    };
  }

  /** Returns how far the delay is above the least. */
  private noteDelay(delayMs: number, rttMs: number, nowMs: number, mayRise: boolean): number {
    if (nowMs - this.period.startMs >= DELAY_PERIOD_MS) {
      const limitMs = this.period.mayRise ? Infinity : this.leastDelayMs + DRIFT_PER_PERIOD_MS;
      this.leastDelayMs = Math.min(this.period.leastDelayMs, limitMs);
      this.period = { startMs: nowMs, leastDelayMs: Infinity, mayRise: false };
    }
    // No queue is longer than the round trip, so the peer's clock has leapt.
    if (delayMs - this.leastDelayMs > rttMs + QUEUED_MS)
      this.leastDelayMs = this.period.leastDelayMs = Infinity;
    this.period.leastDelayMs = Math.min(this.period.leastDelayMs, delayMs);
    this.period.mayRise ||= mayRise;
    this.leastDelayMs = Math.min(this.leastDelayMs, delayMs);
    return Math.min(delayMs - this.leastDelayMs, rttMs);
  }
}
