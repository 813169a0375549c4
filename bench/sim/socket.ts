import { Deque, type Signal } from '../../runtime/index.ts';
import type { BrokerId, Connection, ConnectionHandler, Discovery } from '../../topology/index.ts';
import type { SimProcess } from './process.ts';

const SOCKET_BUFFER_BYTES = 256 * 1024;

export interface Traffic {
  sentBytes: number;
  receivedBytes: number;
}

/** One run of a broker, as the network sees it. */
export interface Host {
  readonly id: BrokerId;
  readonly process: SimProcess;
  readonly accepted: Signal<Connection>;
  readonly discovered: Signal<Discovery>;
  readonly sockets: Set<SimSocket>;
  readonly addresses: readonly string[];
  stopped: boolean;
}

/** What a socket needs of the network in order to send. */
export interface Transmitter {
  readonly traffic: Traffic;
  isCut(): boolean;
  /**
   * Calls `arrive` once the bytes have crossed, and no sooner than `notBeforeMs`. Returns that time. A write that
   * takes long calls `arriveInPart` as its earlier segments come.
   */
  carry(bytes: number, notBeforeMs: number, arrive: () => void, arriveInPart?: () => void): number;
  /** Calls `retry` at the first retransmission after the cut has healed. */
  whenHealed(retry: () => void): void;
}

/** One end of a simulated connection. Like TCP, it delivers in order, and pushes back when its send buffer is full. */
export class SimSocket implements Connection {
  other: SimSocket = this;
  handler: ConnectionHandler | undefined;
  private closed = false;
  private readonly inFlight = new Deque<() => void>();
  /** How many of the writes in flight have had the time to cross, and wait only for a cut to heal. */
  private due = 0;
  private stalled = false;
  private lastArrivalMs = 0;
  private queuedBytes = 0;
  private owesDrain = false;

  constructor(
    private readonly host: Host,
    readonly peer: BrokerId,
    private readonly wire: Transmitter,
  ) {
    host.sockets.add(this);
  }

  attach(handler: ConnectionHandler): void {
    this.handler = handler;
  }

  send(bytes: Buffer): boolean {
    if (this.closed) return false;
    this.wire.traffic.sentBytes += bytes.length;
    this.queuedBytes += bytes.length;
    this.transmit(bytes.length, () => {
      this.other.wire.traffic.receivedBytes += bytes.length;
      this.other.handler?.onData(bytes);
      this.onTaken(bytes.length);
    });
    this.owesDrain ||= this.queuedBytes >= SOCKET_BUFFER_BYTES;
    return !this.owesDrain;
  }

  close(): void {
    if (this.closed) return;
    this.release();
    this.transmit(0, () => this.other.release()?.onClose());
  }

  /** Runs `deliver` in the other end's process, in order with all else on this connection. */
  transmit(bytes: number, deliver: () => void): void {
    this.inFlight.push(deliver);
    const arrive = (): void => {
      this.due++;
      if (!this.stalled) this.deliverDue();
    };
    this.lastArrivalMs = this.wire.carry(bytes, this.lastArrivalMs, arrive, () => this.deliverSignOfLife());
  }

  private deliverSignOfLife(): void {
    if (this.stalled || this.wire.isCut()) return;
    this.other.host.process.post(() => this.other.handler?.onData(Buffer.alloc(0)));
  }

  private release(): ConnectionHandler | undefined {
    const { handler } = this;
    this.closed = true;
    this.handler = undefined;
    this.host.sockets.delete(this);
    return handler;
  }

  private deliverDue(): void {
    this.stalled = this.wire.isCut();
    if (this.stalled) return this.wire.whenHealed(() => this.deliverDue());
    for (; this.due > 0; this.due--) this.other.host.process.post(this.inFlight.shift() as () => void);
  }

  private onTaken(bytes: number): void {
    this.queuedBytes -= bytes;
    if (!this.owesDrain || this.queuedBytes > SOCKET_BUFFER_BYTES / 2) return;
    this.owesDrain = false;
    this.host.process.defer(() => this.handler?.onDrain());
  }
}
