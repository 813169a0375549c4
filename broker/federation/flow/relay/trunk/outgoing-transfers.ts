import { DecodeError } from '../../../../../runtime/index.ts';
import type { KeptTransfer, TrunkRecord } from './records.ts';

/** Unfinished transfers that no flow waits for any more are kept up to this size, as their flows may open again. */
const MOST_UNCLAIMED_BYTES = 32 * 1024 * 1024;

export interface Transfer {
  readonly number: number;
  readonly hash: string;
  readonly size: number;
  sentBytes: number;
  /** How many flows have it in the op at their head. */
  users: number;
  usedMs: number;
}

/** The transfers that no flow uses, the least recently used first, and the bytes that the receiver has of them. */
class Unused {
  readonly transfers = new Set<Transfer>();
  bytes = 0;

  add(transfer: Transfer): void {
    this.transfers.add(transfer);
    this.bytes += transfer.sentBytes;
  }

  delete(transfer: Transfer): void {
    if (this.transfers.delete(transfer)) this.bytes -= transfer.sentBytes;
  }
}

/**
 * The sender's mirror of the large byte strings that the other end of a trunk has, in whole or in part. They are named
 * by their hashes, so flows that send the same bytes share one transfer, and a new link goes on where the last ended.
 */
export class OutgoingTransfers {
  /** Whether the receiver has said what it kept from earlier links. No transfer starts before. */
  isReady = false;
  private readonly byHash = new Map<string, Transfer>();
  private readonly abandoned = new Unused();
  private readonly finished = new Unused();
  /** The latest finished transfer that is over the limit by itself. Other queues' flows may be about to want it. */
  private oversized: Transfer | undefined;
  private count = 0;

  constructor(private readonly write: (record: TrunkRecord) => void) {}

  get isEmpty(): boolean {
    return this.byHash.size === 0;
  }

  onHave(kept: readonly KeptTransfer[], nowMs: number): void {
    if (this.isReady) throw new DecodeError('a trunk lists its transfers twice');
    this.isReady = true;
    for (const { hash, size, receivedBytes } of kept) {
      if (receivedBytes > size || this.byHash.has(hash))
        throw new DecodeError('a trunk lists a transfer twice, or has more of it than its size');
      const transfer = this.add(hash, size, receivedBytes, nowMs);
      // Finished ones are listed for the flows that are about to open again, and must last until then.
      this.abandoned.add(transfer);
    }
  }

  has(hash: string): boolean {
    return this.byHash.has(hash);
  }

  acquire(hash: string, size: number, nowMs: number): Transfer {
    let transfer = this.byHash.get(hash);
    if (transfer === undefined) {
      this.write({ type: 'begin', hash, size });
      transfer = this.add(hash, size, 0, nowMs);
    }
    this.claim(transfer);
    transfer.users++;
    return transfer;
  }

  /** Writes the next piece of a transfer, whose content is `bytes`. */
  writePiece(transfer: Transfer, bytes: Buffer, maxBytes: number): void {
    const piece = bytes.subarray(transfer.sentBytes, transfer.sentBytes + maxBytes);
    // Only a receiver that has listed a wrong size gets here without a piece. It then fails to read the op.
    transfer.sentBytes = piece.length === 0 ? transfer.size : transfer.sentBytes + piece.length;
    this.write({ type: 'piece', transfer: transfer.number, bytes: piece });
  }

  release(transfer: Transfer, limitBytes: number, nowMs: number): void {
    transfer.usedMs = nowMs;
    if (--transfer.users > 0) return;
    if (transfer.sentBytes < transfer.size) this.abandoned.add(transfer);
    else if (transfer.size <= limitBytes) this.finished.add(transfer);
    else {
      if (this.oversized !== undefined) this.finished.add(this.oversized);
      this.oversized = transfer;
    }
  }

  /** Has the receiver drop the oldest unused transfers, until the finished ones are within the limit. */
  trim(limitBytes: number): void {
    this.dropOver(this.finished, limitBytes);
    this.dropOver(this.abandoned, MOST_UNCLAIMED_BYTES);
  }

  dropUnused(sinceMs: number): void {
    for (const transfer of this.byHash.values())
      if (transfer.users === 0 && transfer.usedMs < sinceMs) this.drop(transfer);
  }

  private add(hash: string, size: number, sentBytes: number, usedMs: number): Transfer {
    const transfer = { number: this.count++, hash, size, sentBytes, users: 0, usedMs };
    this.byHash.set(hash, transfer);
    return transfer;
  }

  private claim(transfer: Transfer): void {
    this.abandoned.delete(transfer);
    this.finished.delete(transfer);
    if (this.oversized === transfer) this.oversized = undefined;
  }

  private dropOver(unused: Unused, limitBytes: number): void {
    for (const transfer of unused.transfers) {
      if (unused.bytes <= limitBytes) return;
      this.drop(transfer);
    }
  }

  private drop(transfer: Transfer): void {
    this.claim(transfer);
    this.byHash.delete(transfer.hash);
    this.write({ type: 'drop', transfer: transfer.number });
  }
}
