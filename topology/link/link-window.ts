/**
 * A window limits the bytes in flight on a link to what it carries in a short time. A backlog then waits in the link's
 * scheduler, where urgent frames can pass it, and not in socket buffers, where they can't. The link puts marks into its
 * stream, which the peer answers at once.
 */
import { SEGMENT_BYTES } from '../capacity.ts';
import type { Delivery, Write } from './in-flight.ts';

const SMALLEST_BYTES = 4 * 1024;
/** A paced link has a larger minimum: with less, receipts would take more bandwidth than admission allows for. */
const SMALLEST_PACED_BYTES = 16 * 1024;
const LARGEST_BYTES = 2 * 1024 * 1024;
/** With yamux's header and Noise's tag, this fits one Noise message. */
export const LARGEST_WRITE_BYTES = 65_000;

/** How long bytes may queue below a far link. With less, it would run dry between two receipts. */
const FAR_QUEUEING_MS = 300;
/** How long one write occupies a far link. Headers are dear, so a single segment may take longer. */
const FAR_WRITE_MS = 40;
const FAR_SEGMENT_MS = 220;
/** The longest between two marks while a far link is full. */
const FAR_MARK_MS = 150;
const SMALLEST_FAR_WRITE_BYTES = 512;
const SMALLEST_FAR_BYTES = 640;
const FIRST_FAR_BYTES = 2 * SEGMENT_BYTES;
/** The link may have become slower since the last connection, so what is remembered of it counts only this far. */
const LARGEST_FIRST_FAR_BYTES = 16 * 1024;
/** Room in a write's last segment for the headers of Noise, yamux and a lane, and for a tally and a mark. */
const WRITE_HEADERS_BYTES = 104;

export interface LinkWindow {
  readonly bytes: number;
  /** The peer can read a write only when all of it is there, so a slow link needs small ones. */
  readonly writeBytes: number;
  /** No frame is started in a write that has less room left. */
  readonly smallestChunkBytes: number;
  /** A mark follows every so many bytes. */
  readonly markBytes: number;
  readonly isSmallest: boolean;
}

/** The window of a link that pings often. Its receipts wait mostly for the two event loops. */
export class NearWindow implements LinkWindow {
  readonly smallestChunkBytes = 512;
  bytes = 2 * SMALLEST_BYTES;
  private smallestBytes = SMALLEST_BYTES;

  get writeBytes(): number {
    return Math.min(Math.floor(this.bytes / 4), LARGEST_WRITE_BYTES);
  }

  get markBytes(): number {
    return this.bytes / 4;
  }

  get isSmallest(): boolean {
    return this.bytes <= this.smallestBytes;
  }

  setPaced(isPaced: boolean): void {
    this.smallestBytes = isPaced ? SMALLEST_PACED_BYTES : SMALLEST_BYTES;
    this.bytes = Math.max(this.bytes, this.smallestBytes);
  }

  /** Moves the window towards the size at which a receipt takes `targetMs`. */
  onReceipt(write: Write, nowMs: number, targetMs: number): void {
    const gain = Math.min(targetMs / (nowMs - write.atMs), 3);
    const fitting = write.inFlightBytes * gain;
    if (gain >= 1) this.bytes = Math.min(Math.max(this.bytes, fitting), LARGEST_BYTES);
    else if (write.inFlightBytes >= this.bytes / 2)
      this.bytes = Math.max(Math.min(this.bytes, fitting), this.bytes / 2, this.smallestBytes);
  }
}

const EMPTY_ROUND = { bytes: 0, carryingMs: 0, pathMs: Infinity, wasFull: false, hadBacklog: true };

/**
 * The window of a far link: what it carries in a round trip and the queueing time. Once a round trip, that rate is
 * worked out from the bytes delivered and the time for which the link had something to carry.
 */
export class FarWindow implements LinkWindow {
  readonly smallestChunkBytes = 128;
  bytes: number;
  private round = { ...EMPTY_ROUND, startMs: -Infinity };

  /** `pathMs` is the round trip without this direction's queue. */
  constructor(
    private pathMs: number,
    knownBytesPerSecond: number | undefined,
  ) {
    const fitting = knownBytesPerSecond && (knownBytesPerSecond * (pathMs + FAR_QUEUEING_MS)) / 1000;
    this.bytes = Math.max(Math.min(fitting ?? FIRST_FAR_BYTES, LARGEST_FIRST_FAR_BYTES), SMALLEST_FAR_BYTES);
  }

  /** The rate for which the window is sized. */
  get bytesPerSecond(): number {
    return (1000 * this.bytes) / (this.pathMs + FAR_QUEUEING_MS);
  }

  /** Whole segments, where there is time for one. */
  get writeBytes(): number {
    const segments = Math.floor(Math.min(this.bytesIn(FAR_WRITE_MS), LARGEST_WRITE_BYTES) / SEGMENT_BYTES);
    const bytes = segments * SEGMENT_BYTES || Math.min(this.bytesIn(FAR_SEGMENT_MS), SEGMENT_BYTES);
    return Math.max(bytes - WRITE_HEADERS_BYTES, SMALLEST_FAR_WRITE_BYTES);
  }

  get markBytes(): number {
    return Math.min(this.bytes / 4, this.bytesIn(FAR_MARK_MS));
  }

  get isSmallest(): boolean {
    return this.bytes <= 2 * SMALLEST_FAR_BYTES;
  }

  /** `capacity` is the link's rate over the last seconds, which keeps a stall from shrinking the window. */
  onDelivery(delivery: Delivery, nowMs: number, capacity: number | undefined): void {
    const { round } = this;
    round.bytes += delivery.bytes;
    round.carryingMs += delivery.elapsedMs - delivery.idleMs;
    round.pathMs = Math.min(round.pathMs, delivery.rttMs - delivery.queuedMs);
    round.wasFull ||= delivery.writes.some(({ inFlightBytes }) => inFlightBytes >= this.bytes * 0.75);
    round.hadBacklog &&= delivery.writes.every(({ hadBacklog }) => hadBacklog);
    if (delivery.last.atMs < round.startMs) return;
    this.round = { ...EMPTY_ROUND, startMs: nowMs };
    // A stall on the way back lengthens one round, and must not be taken for a longer path.
    this.pathMs = Math.min(round.pathMs, this.pathMs * 1.25 + FAR_QUEUEING_MS / 3);
    const fitting = (round.bytes / Math.max(round.carryingMs, 1)) * (this.pathMs + FAR_QUEUEING_MS);
    // A token bucket passes a burst at any speed, so the window at most doubles.
    const most = round.wasFull ? Math.min(this.bytes * 2, LARGEST_BYTES) : this.bytes;
    const keptBytes = Math.max(this.bytes / 2, ((capacity ?? 0) * this.pathMs) / 1000, SMALLEST_FAR_BYTES);
    const least = round.hadBacklog ? Math.min(keptBytes, this.bytes) : this.bytes;
    this.bytes = Math.max(Math.min(fitting, most), least);
  }

  private bytesIn(ms: number): number {
    return Math.floor((this.bytesPerSecond * ms) / 1000);
  }
}
