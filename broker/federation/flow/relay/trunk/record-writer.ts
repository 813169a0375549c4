import { hash } from 'node:crypto';
import { Writer } from '../../../../../runtime/index.ts';
import { messageCodec, NO_MESSAGE } from '../../../../model/index.ts';
import type { Op } from '../../ops.ts';
import type { Room } from '../room.ts';
import { OutgoingTransfers, type Transfer } from './outgoing-transfers.ts';
import { RecentTable, SHORTEST_RECENT_BYTES } from './recent-table.ts';
import {
  HASH_BYTES,
  Place,
  PLACES,
  plainOpCodec,
  recordCodec,
  type TrunkRecord,
  withBody,
} from './records.ts';

/** Anything up to this length is sent whole, and anything over the second in pieces. Between them, the frame decides. */
const ALWAYS_WHOLE_BYTES = 1280;
const MOST_WHOLE_BYTES = 32 * 1024;
/** Up to this length, a byte string is its own key, which is quicker than hashing it. */
const SHORT_BYTES = 64;
/** About what an op takes beside its message. */
const FIELDS_BYTES = 24;

/** The digests of large bodies, which one message would otherwise need again for each queue and each trunk. */
const digests = new WeakMap<Buffer, string>();

function digestOf(bytes: Buffer): string {
  if (bytes.length <= ALWAYS_WHOLE_BYTES) return hash('sha256', bytes, 'binary');
  const digest = digests.get(bytes) ?? hash('sha256', bytes, 'binary');
  digests.set(bytes, digest);
  return digest;
}

/** An envelope, a body, or the encoding of an op that has no message. */
interface Part {
  readonly bytes: Buffer;
  /** Equal for equal bytes within one vhost. */
  readonly key: string;
  transfer: Transfer | undefined;
}

function partOf(bytes: Buffer, vhost: string): Part {
  const key =
    bytes.length <= SHORT_BYTES ? `${vhost}=${bytes.toString('latin1')}` : `${vhost}#${digestOf(bytes)}`;
  return { bytes, key, transfer: undefined };
}

function transferHash({ key }: Part): string {
  return hash('sha256', key, 'binary').slice(0, HASH_BYTES);
}

/** The parts of one op: the envelope and body of its message, or else its own encoding if that is large. */
export type Parts = readonly Part[];

/** Writes the records of a trunk's outgoing frames, leaving out the envelopes and bodies that the other end has. */
export class RecordWriter {
  readonly out = new Writer();
  readonly transfers = new OutgoingTransfers((record) => this.write(record));
  private readonly numbers = new Map<string, number>();
  private readonly table = new RecentTable<{ key: string; length: number }>(({ key }) =>
    this.numbers.delete(key),
  );
  private tableUsedMs = 0;
  private readonly scratch = new Writer();
  /** The parts of the op that is being written. */
  private parts: Parts = [];
  private readonly codec = recordCodec({
    write: () => this.parts.forEach((part) => this.writePart(part)),
    read: () => NO_MESSAGE,
  });

  constructor(private readonly room: Room) {}

  get isEmpty(): boolean {
    return this.table.limitBytes === 0 && this.transfers.isEmpty;
  }

  /** What the receiver keeps in its table, and again in finished transfers. */
  private get recentBytes(): number {
    return Math.floor(this.room.bytes / 2);
  }

  write(record: TrunkRecord): void {
    this.codec.write(this.out, record);
  }

  partsOf(op: Op, vhost: string): Parts {
    if (!('message' in op)) {
      plainOpCodec.write(this.scratch, op);
      const encoded = this.scratch.take();
      return encoded.length > ALWAYS_WHOLE_BYTES ? [partOf(encoded, vhost)] : [];
    }
    messageCodec.write(this.scratch, withBody(op.message, NO_MESSAGE.body));
    return [partOf(this.scratch.take(), vhost), partOf(op.message.body, vhost)];
  }

  /**
   * Writes pieces of the large parts, and returns whether the op itself can follow within a frame of `frameBytes`.
   * `waiting` means that the receiver has yet to list its transfers.
   */
  prepare(parts: Parts, frameBytes: number, nowMs: number): 'ready' | 'full' | 'waiting' {
    const { out, transfers } = this;
    let wholeBytes = FIELDS_BYTES;
    for (const part of parts) {
      const { bytes } = part;
      if (part.transfer === undefined && this.numbers.has(part.key)) continue;
      if (part.transfer === undefined && !this.needsTransfer(part, frameBytes)) {
        wholeBytes += bytes.length;
        continue;
      }
      if (!transfers.isReady) return 'waiting';
      const transfer = (part.transfer ??= transfers.acquire(transferHash(part), bytes.length, nowMs));
      if (transfer.sentBytes < transfer.size && out.length < frameBytes)
        transfers.writePiece(transfer, bytes, frameBytes - out.length);
      if (transfer.sentBytes < transfer.size) return 'full';
    }
    return wholeBytes > FIELDS_BYTES && out.length > frameBytes / 4 && out.length + wholeBytes > frameBytes
      ? 'full'
      : 'ready';
  }

  /** Writes an op for which `prepare` has just returned `ready`. */
  writeOp(flow: number, op: Op, parts: Parts, nowMs: number): void {
    const hasMessage = 'message' in op;
    if (hasMessage) {
      this.tableUsedMs = nowMs;
      this.resizeTable(this.recentBytes);
    }
    const transfer = hasMessage ? undefined : parts[0]?.transfer;
    this.parts = parts;
    this.write(transfer ? { type: 'largeOp', flow, transfer: transfer.number } : { type: 'op', flow, op });
    this.parts = [];
    this.release(parts, nowMs);
  }

  /** Called when an op has been written, or never will be. */
  release(parts: Parts, nowMs: number): void {
    for (const part of parts) {
      if (part.transfer !== undefined) this.transfers.release(part.transfer, this.recentBytes, nowMs);
      part.transfer = undefined;
    }
  }

  /** Ends a frame, and returns its records. */
  take(): Buffer {
    this.transfers.trim(this.recentBytes);
    return this.out.take();
  }

  forgetUnused(sinceMs: number): void {
    if (this.tableUsedMs < sinceMs) this.resizeTable(0);
    this.transfers.dropUnused(sinceMs);
  }

  private needsTransfer(part: Part, frameBytes: number): boolean {
    const { length } = part.bytes;
    if (length <= ALWAYS_WHOLE_BYTES) return false;
    if (length > Math.min(frameBytes, MOST_WHOLE_BYTES)) return true;
    return !this.transfers.isEmpty && this.transfers.has(transferHash(part));
  }

  private resizeTable(bytes: number): void {
    if (bytes === this.table.limitBytes) return;
    this.write({ type: 'table', bytes });
    this.table.resize(bytes);
  }

  private writePart({ bytes, key, transfer }: Part): void {
    const { out, table } = this;
    if (transfer !== undefined) return out.uint(transfer.number * PLACES + Place.transfer);
    const number = this.numbers.get(key);
    if (number !== undefined) return out.uint(number * PLACES + Place.table);
    out.uint(bytes.length * PLACES + Place.here);
    out.raw(bytes);
    if (bytes.length < SHORTEST_RECENT_BYTES) return;
    this.numbers.set(key, table.nextNumber);
    table.add({ key, length: bytes.length });
  }
}
