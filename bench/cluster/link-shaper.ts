import type { Socket } from 'node:net';
import { Deque, type Random } from '../../runtime/index.ts';

/** A throttled link sends about one Ethernet packet at a time. */
const PACKET_BYTES = 1460;
/** The bytes that may be in transit during a delay. Like TCP's window, this limits the rate of a long link. */
const MAX_TRAVELLING_BYTES = 4 * 1024 * 1024;
/** When a timer fires late, the link makes up for at most this much lost time. */
const CATCH_UP_MS = 20;

export interface Conditions {
  /** Nothing gets through, not even a close, and the sender isn't told. */
  readonly cut: boolean;
  readonly delayMs: number;
  /** Each packet's delay varies by up to this much either way. Packets stay in order. */
  readonly jitterMs: number;
  readonly bytesPerSecond: number;
  /** The size of the queue in front of the link, as in a router. While it is full, the sender's socket isn't read. */
  readonly bufferBytes: number;
}

export const PERFECT: Conditions = {
  cut: false,
  delayMs: 0,
  jitterMs: 0,
  bytesPerSecond: Infinity,
  bufferBytes: 64 * 1024,
};

interface Packet {
  /** Undefined marks the end of the stream. */
  bytes: Buffer | undefined;
  /** For a waiting packet, when it was read. For a travelling one, when it is to arrive. */
  readonly atMs: number;
}

/** Cuts, delays and throttles one direction of a proxied link. All connections over it share its bandwidth. */
export class LinkShaper {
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
    const waiting = new Deque<Packet>();
    const travelling = new Deque<Packet>();
    let waitingBytes = 0;
    let travellingBytes = 0;
    let timer: NodeJS.Timeout | undefined;

    const maySend = (): boolean => waiting.length > 0 && travellingBytes < MAX_TRAVELLING_BYTES;
    const mayArrive = (): boolean => travelling.length > 0 && !to.writableNeedDrain;
    const move = (nowMs: number): void => {
      while (maySend() && this.busyUntilMs <= nowMs) {
        const packet = this.send(waiting, nowMs);
        waitingBytes -= packet.bytes?.length ?? 0;
        travellingBytes += packet.bytes?.length ?? 0;
        travelling.push(packet);
      }
      while (mayArrive() && (travelling.at(0) as Packet).atMs <= nowMs) {
        const { bytes } = travelling.shift() as Packet;
        travellingBytes -= bytes?.length ?? 0;
        if (bytes === undefined) to.destroySoon();
        else to.write(bytes);
      }
      const nextMs = Math.min(
        maySend() ? this.busyUntilMs : Infinity,
        mayArrive() ? (travelling.at(0) as Packet).atMs : Infinity,
      );
      if (nextMs < Infinity) timer = setTimeout(pump, nextMs - nowMs);
    };
    const pump = (): void => {
      clearTimeout(timer);
      if (to.destroyed) return;
      if (!this.conditions.cut) move(performance.now());
      if (waitingBytes < this.conditions.bufferBytes) from.resume();
      else from.pause();
    };
    const take = (bytes?: Buffer): void => {
      waiting.push({ bytes, atMs: performance.now() });
      waitingBytes += bytes?.length ?? 0;
      pump();
    };

    from.on('data', take).on('close', () => take());
    to.on('drain', pump).on('close', () => {
      clearTimeout(timer);
      this.pumps.delete(pump);
      from.off('data', take).resume();
    });
    this.pumps.add(pump);
  }

  /** Takes the next packet from the queue, and books the time for which it occupies the link. */
  private send(waiting: Deque<Packet>, nowMs: number): Packet {
    const { delayMs, jitterMs, bytesPerSecond } = this.conditions;
    const first = waiting.at(0) as Packet;
    const bytes = bytesPerSecond === Infinity ? first.bytes : first.bytes?.subarray(0, PACKET_BYTES);
    if (bytes?.length === first.bytes?.length) waiting.shift();
    else first.bytes = first.bytes?.subarray(PACKET_BYTES);
    const startMs = Math.max(this.busyUntilMs, first.atMs, nowMs - CATCH_UP_MS);
    this.busyUntilMs = startMs + ((bytes?.length ?? 0) * 1000) / bytesPerSecond;
    return { bytes, atMs: this.busyUntilMs + delayMs + (this.random.float() * 2 - 1) * jitterMs };
  }
}
