import type { Message } from '../../../../model/index.ts';
import type { Op } from '../../ops.ts';
import { type Carrier, type Course, Segment } from '../segment.ts';
import { Compressibility } from './compressibility.ts';
import type { Contender } from './fair-queue.ts';
import { Holding } from './holding.ts';
import type { Parts } from './record-writer.ts';

/** A flow that copies a backlog gets one byte for this many of each other flow. */
const BULK_COST = 4;

/** What a segment needs of its trunk. */
export interface TrunkCarrier extends Carrier {
  /** What each flow that has something to send can expect, in bytes on the wire. */
  readonly shareBytesPerSecond: number;
  /** Has the segment's queue sent from this time on. */
  schedule(segment: TrunkSegment, dueMs: number): void;
  sendAhead(segment: TrunkSegment, op: Op): void;
  queued(message: Message): void;
  remove(segment: TrunkSegment): void;
}

/** A segment on a far link. Its ops stay in its queue until the link asks for a frame and its turn has come. */
export class TrunkSegment extends Segment implements Contender {
  turn = 0;
  ticket = -1;
  slot = 0;
  /** Its number in the records that this end sends. A flow that this end opens gets it when its first op is sent. */
  number: number | undefined;
  /** The parts of the op at its head, once that has had a turn. */
  parts: Parts | undefined;
  readonly vhost: string;
  /** What it is charged for a byte on the wire. */
  readonly cost: number;
  readonly holding = new Holding();
  readonly compressibility = new Compressibility();

  constructor(
    private readonly trunk: TrunkCarrier,
    course: Course,
  ) {
    super(trunk, course);
    this.vhost = course.vhost;
    this.cost = course.isBulk ? BULK_COST : 1;
  }

  override receive(op: Op): void {
    this.holding.received(op);
    super.receive(op);
  }

  retry(): void {
    if (this.head !== undefined) this.trunk.schedule(this, 0);
  }

  protected get shareBytesPerSecond(): number {
    return this.trunk.shareBytesPerSecond * this.compressibility.ratio;
  }

  protected onQueued(op: Op, bytes: number): void {
    if ('message' in op) this.trunk.queued(op.message);
    this.trunk.schedule(this, this.holding.dueMs(op, bytes, this.trunk.scheduler.roughlyNow()));
  }

  protected sendAhead(op: Op): void {
    this.trunk.sendAhead(this, op);
  }

  protected onReleased(): void {
    this.trunk.remove(this);
  }
}
