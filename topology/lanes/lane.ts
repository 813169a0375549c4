import { messageOf, type Runtime, type Writer } from '../../runtime/index.ts';
import { type Path, routedHeader, Unframer, writeLength } from '../framing.ts';
import {
  type BrokerId,
  type Lane,
  type LaneHandler,
  MAX_FRAME_BYTES,
  NO_TAG,
  type Urgency,
} from '../mesh.ts';
import type { LinkScheduler, Source } from '../scheduling/index.ts';
import { SendBuffer } from './send-buffer.ts';
import type { Packet, PacketOf } from '../wire.ts';

/** Bytes that may be unacknowledged before `send` returns false. */
export const CREDIT_BYTES = 2 * 1024 * 1024;
/** A sender that ignores its credit this far loses the lane. */
const BUFFER_LIMIT_BYTES = 256 * 1024 * 1024;
const ACK_EVERY_BYTES = 32 * 1024;
/** The congestion window of a relayed lane starts at this, grows with each ack, and halves at a loss. */
const SMALLEST_FLIGHT_BYTES = 2 * ACK_EVERY_BYTES;
/** A relay passes a chunk on only when it has all of it. */
const RELAYED_CHUNK_BYTES = 16 * 1024;
/** How often a tagged lane polls while its acks keep coming. Polling more would eat into a slow link's reservation. */
const TAGGED_POLL_MS = 1000;
/** Over a far route a lane polls only when an ack is this late, beside three round trips. Each poll doubles the wait. */
const FAR_POLL_MS = 2000;
const LONGEST_FAR_POLL_MS = 30_000;

export type Precedence = Pick<Source, 'urgency' | 'tag'>;

/** What a lane needs of its session. */
export interface LaneSession {
  readonly runtime: Runtime;
  readonly peer: BrokerId;
  /** Both undefined while the peer is unreachable. */
  readonly path: Path | undefined;
  readonly scheduler: LinkScheduler | undefined;
  readonly isFar: boolean;
  readonly rttMs: number;
  send(content: Packet): void;
  /** Has the lane acknowledge in a moment, or sooner if there is data that the ack can share a packet with. */
  oweAck(lane: SessionLane): void;
  sendOwedAcks(): void;
  /** The lane waits for an answer, and is to be polled until it has had one. */
  watch(lane: SessionLane): void;
  lowestOpening(): number;
}

export function checkFrameSize(frame: Buffer): void {
  if (frame.length > MAX_FRAME_BYTES)
    throw new RangeError(`a frame of ${frame.length} bytes is over the limit of ${MAX_FRAME_BYTES}`);
}

/**
 * One end of a lane to another broker, with go-back-N retransmission. Links are reliable, so bytes go missing only when
 * a route breaks or a relay is full. A time-out therefore never resends data, which would swamp a slow link. The lane
 * polls with an empty chunk, and goes back only if the peer reports a gap. Each going back starts a new round.
 */
export class SessionLane implements Lane, Source {
  readonly peer: BrokerId;
  readonly urgency: Urgency;
  readonly tag: number;
  private handler: LaneHandler | undefined;
  /** Closing: the frames already taken are still going out. Closed: the peer has yet to confirm it. */
  private state: 'open' | 'closing' | 'closed' = 'open';
  private readonly buffer = new SendBuffer();
  private waitingIn: LinkScheduler | undefined;
  private round = 0;
  private flightBytes: number;
  private quietUntilMs = 0;
  private unansweredPolls = 0;
  private wantsAck = false;
  private owesAck = false;
  private owesDrain = false;
  private unframer = new Unframer(MAX_FRAME_BYTES);
  private received = 0;
  private reported = 0;
  private gapReportedInRound = -1;

  /**
   * `key` is twice the lane's number, plus one at the end that accepted it. `openingService` is set
   * at the end that opened it, until the peer has answered.
   */
  constructor(
    private readonly session: LaneSession,
    readonly key: number,
    { urgency, tag }: Precedence,
    public openingService?: number,
  ) {
    this.peer = session.peer;
    this.urgency = urgency;
    this.tag = tag;
    // A relay has a queue for each tag, which one lane's credit doesn't fill.
    this.flightBytes = tag === NO_TAG ? SMALLEST_FLIGHT_BYTES : CREDIT_BYTES;
  }

  get waitingBytes(): number {
    const { acked, sent, end } = this.buffer;
    const flightBytes = this.session.path?.length === 2 ? CREDIT_BYTES : Math.floor(this.flightBytes);
    return Math.max(0, Math.min(end, acked + flightBytes) - sent);
  }

  get awaitsAnswer(): boolean {
    return this.state !== 'open' || this.openingService !== undefined || this.buffer.acked < this.buffer.end;
  }

  /** An acceptor may have closed the lane before it returned its handler. */
  adopt(handler: LaneHandler): void {
    if (this.state === 'open') this.handler = handler;
  }

  send(frame: Buffer): boolean {
    checkFrameSize(frame);
    if (this.state !== 'open') return false;
    this.buffer.push(frame);
    const heldBytes = this.buffer.end - this.buffer.acked;
    if (heldBytes > BUFFER_LIMIT_BYTES) {
      this.session.runtime.log.error(
        { peer: this.peer },
        'closing a lane that was sent far more than its credit',
      );
      this.shut();
      this.session.runtime.clock.defer(() => this.fail());
      return false;
    }
    this.session.watch(this);
    this.session.sendOwedAcks();
    this.schedule();
    this.owesDrain ||= heldBytes >= CREDIT_BYTES;
    return !this.owesDrain;
  }

  close(): void {
    this.handler = undefined;
    if (this.state !== 'open') return;
    const delivered = !this.awaitsAnswer;
    this.state = 'closing';
    if (delivered) this.shut();
    this.poll();
  }

  /** Closes without regard for frames in flight. The handler hears of it in `notifyClosed`. */
  shut(): void {
    this.state = 'closed';
    this.openingService = undefined;
    this.buffer.acknowledge(this.buffer.end);
    this.unframer = new Unframer(0);
    this.session.watch(this);
  }

  notifyClosed(): void {
    const { handler } = this;
    this.handler = undefined;
    handler?.onClose();
  }

  /** Asks the peer for an ack, or repeats the close, by the present route. */
  poll(): void {
    this.quietUntilMs = 0;
    this.postponePoll();
    this.session.watch(this);
    if (this.state === 'closed') return this.session.send({ type: 'close', lane: this.key });
    this.wantsAck = true;
    this.schedule();
  }

  /** Polls on the session's timer, unless this is a tagged lane that had an ack recently, or a frugal one. */
  pollIfDue(): void {
    const mayWait = this.state === 'open' || this.isFrugal;
    if (mayWait && this.session.runtime.clock.now() < this.quietUntilMs) return this.session.watch(this);
    this.unansweredPolls++;
    this.poll();
  }

  sendOwedAck(): void {
    if (this.owesAck && this.state !== 'closed') this.acknowledge(undefined);
  }

  writeNext(out: Writer, maxBytes: number, scheduler: LinkScheduler): boolean {
    if (this.waitingIn !== scheduler) return false;
    const { path } = this.session;
    const onRoute = path !== undefined && this.session.scheduler === scheduler;
    if (onRoute && this.hasWork()) this.writeChunk(out, path, maxBytes);
    if (onRoute && this.hasWork()) return true;
    this.waitingIn = undefined;
    return false;
  }

  onData({ offset, round, wantsAck }: PacketOf<'data'>, payload: Buffer): void {
    if (this.state === 'closed') return;
    if (offset > this.received) {
      if (wantsAck || round > this.gapReportedInRound) this.acknowledge(round);
      this.gapReportedInRound = round;
      return;
    }
    const fresh = offset === this.received ? payload : payload.subarray(this.received - offset);
    this.received += fresh.length;
    const isPoll = wantsAck && (payload.length === 0 || !this.isFrugal);
    if (isPoll || this.received - this.reported >= ACK_EVERY_BYTES) this.acknowledge(undefined);
    else if (wantsAck) {
      this.owesAck = true;
      this.session.oweAck(this);
    }
    if (fresh.length > 0 && this.handler !== undefined) this.deliver(fresh);
  }

  onAck({ offset, gapInRound }: PacketOf<'ack'>): void {
    const { buffer } = this;
    if (this.state === 'closed' || offset > buffer.end) return;
    this.openingService = undefined;
    this.unansweredPolls = 0;
    this.postponePoll();
    if (this.tag !== NO_TAG && gapInRound === undefined)
      this.quietUntilMs = this.session.runtime.clock.now() + TAGGED_POLL_MS;
    if (offset > buffer.acked) {
      this.flightBytes = Math.min(this.flightBytes + (offset - buffer.acked) / 4, CREDIT_BYTES);
      buffer.acknowledge(offset);
    }
    if (gapInRound === this.round) {
      this.round++;
      this.flightBytes = Math.max(this.flightBytes / 2, SMALLEST_FLIGHT_BYTES);
      buffer.rewind();
    }
    if (this.state === 'closing' && buffer.acked === buffer.end) return this.fail();
    this.schedule();
    if (!this.owesDrain || buffer.end - buffer.acked > CREDIT_BYTES / 2) return;
    this.owesDrain = false;
    this.handler?.onDrain();
  }

  abort(): void {
    this.handler = undefined;
    if (this.state !== 'closed') this.fail();
  }

  /** Closes at once, and tells both handlers. */
  fail(): void {
    this.shut();
    this.poll();
    this.notifyClosed();
  }

  /** Over a far route every packet counts, so the last chunk asks for an ack, which then waits for a ride. */
  private get isFrugal(): boolean {
    return this.session.isFar && this.tag === NO_TAG;
  }

  private postponePoll(): void {
    if (!this.isFrugal) return;
    const { runtime, rttMs } = this.session;
    const waitMs = Math.min(FAR_POLL_MS * 2 ** this.unansweredPolls, LONGEST_FAR_POLL_MS);
    this.quietUntilMs = runtime.clock.now() + waitMs + 3 * rttMs;
  }

  private deliver(bytes: Buffer): void {
    this.unframer.push(bytes);
    try {
      for (let frame = this.unframer.next(); frame; frame = this.unframer.next())
        this.handler?.onFrame(frame);
    } catch (error) {
      const fields = { peer: this.peer, cause: messageOf(error) };
      this.session.runtime.log.error(fields, "closing a lane whose frame couldn't be handled");
      this.fail();
    }
  }

  private acknowledge(gapInRound: number | undefined): void {
    this.reported = this.received;
    this.owesAck = false;
    this.session.send({ type: 'ack', lane: this.key, offset: this.received, gapInRound });
  }

  private hasWork(): boolean {
    return this.state !== 'closed' && (this.wantsAck || this.waitingBytes > 0);
  }

  private schedule(): void {
    const { scheduler } = this.session;
    if (!this.hasWork()) return;
    if (scheduler === this.waitingIn) return scheduler?.grew(this);
    this.waitingIn = scheduler;
    scheduler?.add(this);
  }

  private writeChunk(out: Writer, path: Path, maxBytes: number): void {
    const { buffer, openingService: service } = this;
    const bytes = Math.min(this.waitingBytes, maxBytes, path.length > 2 ? RELAYED_CHUNK_BYTES : maxBytes);
    const header = routedHeader(
      { path, urgency: this.urgency, tag: this.tag },
      {
        type: 'data',
        lane: this.key,
        opening: service === undefined ? undefined : { service, lowestOpening: this.session.lowestOpening() },
        round: this.round,
        offset: buffer.sent,
        wantsAck:
          this.wantsAck ||
          ((this.state === 'closing' || this.isFrugal) && buffer.sent + bytes === buffer.end),
      },
    );
    this.wantsAck = false;
    this.postponePoll();
    writeLength(out, header.length + bytes);
    out.raw(header);
    buffer.write(out, bytes);
  }
}
