import type { Socket } from 'node:net';
import { Deque, type Random } from '../../runtime/index.ts';

/** Like a router's buffer: beyond it, the sender is made to wait. */
const BUFFER_BYTES = 256 * 1024;
/** A throttled wire releases about an Ethernet packet at a time. */
const PACKET_BYTES = 1460;

export interface Conditions {
  /** Nothing gets through, not even a close, and the sender isn't told. */
  readonly cut: boolean;
  readonly delayMs: number;
  /** Each packet's delay varies by up to this much either way. Packets stay in order. */
  readonly jitterMs: number;
  readonly bytesPerSecond: number;
}

export const PERFECT: Conditions = { cut: false, delayMs: 0, jitterMs: 0, bytesPerSecond: Infinity };

interface Packet {
  /** Undefined: the end of the stream. */
  readonly bytes: Buffer | undefined;
  readonly dueMs: number;
}

/** One direction of a link. The connections that cross it share its conditions and its capacity. */
export class Wire {
  private conditions = PERFECT;
  private busyUntilMs = 0;
  private readonly pumps = new Set<() => void>();

  constructor(private readonly random: Random) {}

  set(change: Partial<Conditions>): void {
    this.conditions = { ...this.conditions, ...change };
    for (const pump of this.pumps) pump();
  }

  /** Carries what `from` sends to `to`. A cut holds bytes back, as TCP would go on resending them. */
  carry(from: Socket, to: Socket): void {
    const packets = new Deque<Packet>();
    let heldBytes = 0;
    let timer: NodeJS.Timeout | undefined;

    const pump = (): void => {
      clearTimeout(timer);
      while (packets.length > 0 && !this.conditions.cut && !to.writableNeedDrain) {
        const { bytes, dueMs } = packets.at(0) as Packet;
        if (dueMs > performance.now()) {
          timer = setTimeout(pump, dueMs - performance.now());
          break;
        }
        packets.shift();
        heldBytes -= bytes?.length ?? 0;
        if (bytes === undefined) to.destroySoon();
        else to.write(bytes);
      }
      if (heldBytes < BUFFER_BYTES) from.resume();
      else from.pause();
    };

    from.on('data', (chunk: Buffer) => {
      const step = this.conditions.bytesPerSecond === Infinity ? chunk.length : PACKET_BYTES;
      for (let at = 0; at < chunk.length; at += step)
        packets.push(this.schedule(chunk.subarray(at, at + step)));
      heldBytes += chunk.length;
      pump();
    });
    from.on('close', () => {
      packets.push(this.schedule(undefined));
      pump();
    });
    to.on('drain', pump).on('close', () => {
      clearTimeout(timer);
      this.pumps.delete(pump);
      from.removeAllListeners('data').resume();
    });
    this.pumps.add(pump);
  }

  private schedule(bytes: Buffer | undefined): Packet {
    const { delayMs, jitterMs, bytesPerSecond } = this.conditions;
    const sendingMs = ((bytes?.length ?? 0) * 1000) / bytesPerSecond;
    this.busyUntilMs = Math.max(this.busyUntilMs, performance.now()) + sendingMs;
    return { bytes, dueMs: this.busyUntilMs + delayMs + (this.random.float() * 2 - 1) * jitterMs };
  }
}
