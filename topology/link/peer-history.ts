import { SEGMENT_BYTES, SEGMENT_HEADER_BYTES, wireBytes } from '../capacity.ts';
import type { WireBytes } from '../mesh.ts';

/** TCP's, libp2p's and the link's own handshake, in each direction. */
const HANDSHAKE_BYTES = 1500;
/** TCP holds an ACK back about this long, for data that it can ride on. */
const DELAYED_ACK_MS = 40;

/** What this broker has learned of its links to one peer. It outlasts each of them, but not a restart. */
export class PeerHistory {
  isThin = false;
  bytesPerSecond: number | undefined;
  /** Of far links only. Undefined until there has been one. */
  wire: { -readonly [Name in keyof WireBytes]: number } | undefined;
  private readMs = -Infinity;
  private wroteMs = -Infinity;

  countHandshake(): void {
    this.add(HANDSHAKE_BYTES, HANDSHAKE_BYTES);
  }

  countWrite(bytes: number, nowMs: number): void {
    this.add(wireBytes(bytes), ackBytes(bytes, nowMs - this.wroteMs));
    this.wroteMs = nowMs;
  }

  countRead(bytes: number, nowMs: number): void {
    this.add(ackBytes(bytes, nowMs - this.readMs), wireBytes(bytes));
    this.readMs = nowMs;
  }

  private add(sent: number, received: number): void {
    this.wire ??= { sent: 0, received: 0 };
    this.wire.sent += sent;
    this.wire.received += received;
  }
}

/** The bare ACKs that a write draws: one for every second segment, and one for a segment that comes alone. */
function ackBytes(bytes: number, gapMs: number): number {
  const segments = Math.ceil(bytes / SEGMENT_BYTES);
  return Math.round(SEGMENT_HEADER_BYTES * (gapMs < DELAYED_ACK_MS ? segments / 2 : Math.ceil(segments / 2)));
}
