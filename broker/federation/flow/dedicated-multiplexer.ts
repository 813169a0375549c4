import { Reader, Writer } from '../../../runtime/index.ts';
import type { Lane, LaneHandler, Mesh } from '../../../topology/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { Acceptor } from './flow.ts';
import type { Op } from './ops.ts';
import { Multiplexer } from './multiplexer.ts';

/** The most by which two monotonic clocks drift apart. Common crystals keep to half of it. */
const DRIFT = 100e-6;
const TICKS_PER_MS = 10;

/**
 * A lane for a single flow of a queue that has a deadline, so that its messages wait behind no other queue's. It also
 * adds the time in transit to each message's age. Each frame starts with the sender's monotonic time. The quickest
 * frame so far is assumed to have taken half a round trip, which gives the offset between the two clocks, and so the
 * transit time of every other frame.
 */
export class DedicatedMultiplexer extends Multiplexer {
  override readonly isDedicated = true;
  private readonly startMs: number;
  /** This broker's clock minus the sender's, and when that was last estimated. */
  private offsetMs = Infinity;
  private reckonedMs = 0;
  private transitMs = 0;
  /**
   * Ops that nobody waits for. They are sent with the next frame, so they cost the reservation no frame of their own.
   */
  private piggybacked: Op[] = [];

  constructor(
    private readonly mesh: Mesh,
    scheduler: TaskScheduler,
    connect: (handler: LaneHandler) => Lane,
    accept: Acceptor,
  ) {
    super(scheduler, connect, accept);
    this.startMs = scheduler.now();
  }

  override write(id: number, op: Op): void {
    if (op.type === 'settleStored') return void this.piggybacked.push(op);
    for (const earlier of this.piggybacked.splice(0)) super.write(id, earlier);
    super.write(id, op);
  }

  override onFrame(frame: Buffer): void {
    const input = new Reader(frame);
    const nowMs = this.scheduler.now();
    const apartMs = nowMs - input.uint() / TICKS_PER_MS;
    const oneWayMs = (this.mesh.distance(this.lane.peer)?.ms ?? 0) / 2;
    this.offsetMs = Math.min(this.offsetMs + DRIFT * (nowMs - this.reckonedMs), apartMs - oneWayMs);
    this.reckonedMs = nowMs;
    this.transitMs = Math.round(apartMs - this.offsetMs);
    super.onFrame(input.raw(input.remaining));
    if (this.flows.size === 0) this.scheduler.last(() => this.lane.close());
  }

  protected override receive(id: number, op: Op): void {
    super.receive(id, 'ageMs' in op ? { ...op, ageMs: op.ageMs + this.transitMs } : op);
  }

  protected override send(frame: Buffer): boolean {
    const out = new Writer();
    out.uint(Math.round((this.scheduler.now() - this.startMs) * TICKS_PER_MS));
    const hasRoom = this.lane.send(Buffer.concat([out.take(), frame]));
    if (this.flows.size === 0) this.scheduler.last(() => this.lane.close());
    return hasRoom;
  }
}
