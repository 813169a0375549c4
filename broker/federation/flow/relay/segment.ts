import { DecodeError, Deque } from '../../../../runtime/index.ts';
import type { TaskScheduler } from '../../scheduler.ts';
import { type FlowHandler, IGNORE } from '../flow.ts';
import type { Op, OpOf } from '../ops.ts';
import { ALLOWANCE_BYTES, type Room, type Tenant } from './room.ts';

/** A flow is congested when it has this much time's worth of ops waiting, within the two sizes below. */
const WINDOW_MS = 1000;
const LEAST_WINDOW_BYTES = 4 * 1024;
const MOST_WINDOW_BYTES = 2 * 1024 * 1024;
/** What an op counts for beyond its message or body. */
const OP_BYTES = 64;
/** A shorter wait isn't added to a message's age, since ages that vary compress badly. */
const LEAST_AGEING_MS = 1000;
/** A flow is closed when this much of it waits at one broker. Senders that heed their windows stay far below. */
const MOST_QUEUED_BYTES = 128 * 1024 * 1024;
/** A sender puts at least one op before each checkpoint. */
const MOST_CHECKPOINTS = MOST_QUEUED_BYTES / OP_BYTES;

const CLOSE: Op = { type: 'close' };
const CHECKPOINT: Op = { type: 'checkpoint' };

/** What a segment needs of the lane or trunk that it is on. */
export interface Carrier {
  readonly scheduler: TaskScheduler;
  /** The memory that this broker may take at the other end. */
  readonly room: Room;
  readonly rttMs: number;
  /** The memory that the other end may take here. */
  offeredBytes(): number;
}

/** Where a segment's ops are bound. */
export interface Course {
  /** The boot id of the broker at the end of the flow. */
  readonly destination: number;
  /** Whether another far link follows this segment. */
  readonly hasFarLinkAhead: boolean;
  readonly vhost: string;
  readonly isBulk: boolean;
}

interface Queued {
  readonly op: Op;
  readonly bytes: number;
  readonly sinceMs: number;
}

function sizeOf(op: Op): number {
  if (!('message' in op)) return OP_BYTES + ('body' in op ? op.body.length : 0);
  const { size, exchange, routingKey } = op.message;
  return OP_BYTES + size + exchange.length + routingKey.length;
}

/**
 * One end of one stretch of a relayed flow, with the queue of the ops that wait to go out on it. The sender does all
 * the counting of flow control. It puts a `checkpoint` among its ops four times a window, and the receiver answers
 * `passed` once the ops before it have left for the next segment. So a flow that nothing slows costs next to no bytes.
 */
export abstract class Segment implements Tenant {
  handler: FlowHandler = IGNORE;
  readonly destination: number;
  /** Closing: this end has closed, and its queue is still going out. */
  private state: 'open' | 'closing' | 'closed' = 'open';
  /** At a relay, the segment to which the ops that arrive here go on. */
  private onward: Segment | undefined;
  /** How fast the flow goes on from the other end. Until that says, a far link is taken to be very slow. */
  private onwardBytesPerSecond: number;
  private readonly queue = new Deque<Queued>();
  /** Running totals of the ops that were queued, given room, sent, followed by a checkpoint, and passed on. */
  private queuedTotal = 0;
  private admittedTotal = 0;
  private sentTotal = 0;
  private checkedTotal = 0;
  private passedTotal = 0;
  /** The value of `sentTotal` at each checkpoint that hasn't been answered. */
  private readonly checkpoints = new Deque<number>();
  private overdraft: { readonly bytes: number; readonly endTotal: number } | undefined;
  /** For each checkpoint of the segment that feeds this one, the value of `sentTotal` at which it is answered. */
  private readonly owed = new Deque<number>();
  private waiting: Set<() => void> | undefined;

  constructor(
    private readonly carrier: Carrier,
    course: Course,
  ) {
    this.destination = course.destination;
    this.onwardBytesPerSecond = course.hasFarLinkAhead ? 0 : Infinity;
  }

  /** Joins two segments at a relay, so that each sends on what the other receives. */
  static splice(a: Segment, b: Segment): void {
    a.relayTo(b);
    b.relayTo(a);
  }

  get inFlightBytes(): number {
    return this.admittedTotal - this.passedTotal;
  }

  get congested(): boolean {
    return this.state !== 'open' || this.isOver(1);
  }

  /** The op that is to be sent next. */
  get head(): Op | undefined {
    return this.queue.at(0)?.op;
  }

  whenClear(resume: () => void): void {
    (this.waiting ??= new Set()).add(resume);
    this.resumeIfClear();
  }

  send(op: Op): void {
    if (this.state !== 'open') return;
    if (this.queuedTotal - this.sentTotal > MOST_QUEUED_BYTES) return this.overflow();
    const bytes = sizeOf(op);
    this.queue.push({ op, bytes, sinceMs: this.carrier.scheduler.roughlyNow() });
    this.queuedTotal += bytes;
    this.onQueued(op, bytes);
  }

  /** Closes both ends, after the ops already sent. */
  close(): void {
    this.handler = IGNORE;
    this.send(CLOSE);
    if (this.state === 'open') this.state = 'closing';
  }

  /** Closes both ends, and drops the ops that wait. */
  abort(): void {
    if (this.state === 'closed') return;
    this.sendAhead(CLOSE);
    this.release();
  }

  receive(op: Op): void {
    if (op.type === 'close') this.end();
    else if (op.type === 'passed') this.onPassed(op);
    else if (op.type === 'checkpoint') this.onCheckpoint();
    else this.handler.onOp(op);
  }

  /** Called when the other end has closed, or the lane or link has. */
  end(): void {
    const { handler } = this;
    this.release();
    handler.onClose();
  }

  /** Returns whether the head may be sent now, and takes room for it. If not, `retry` is called when that may change. */
  admit(): boolean {
    const head = this.queue.at(0);
    if (head === undefined) return false;
    if (this.admittedTotal > this.sentTotal) return true;
    // A close frees the flow's room, so it must wait while the next relay still holds the ops.
    const limitBytes = head.op === CLOSE ? this.closingBytes : this.windowBytes;
    if (this.inFlightBytes >= limitBytes) {
      this.checkpoint();
      return false;
    }
    const outcome = this.carrier.room.take(this, head.bytes);
    if (outcome === 'refused') return false;
    this.admittedTotal += head.bytes;
    if (outcome === 'overdrawn') this.overdraft = { bytes: head.bytes, endTotal: this.admittedTotal };
    return true;
  }

  /** Removes the head, which must have been admitted, and gives it to `write`. */
  sendHead(write: (op: Op) => void): void {
    const { op, bytes, sinceMs } = this.queue.shift() as Queued;
    const waitedMs = this.carrier.scheduler.roughlyNow() - sinceMs;
    write(waitedMs >= LEAST_AGEING_MS && 'ageMs' in op ? { ...op, ageMs: op.ageMs + waitedMs } : op);
    if (op === CLOSE) return this.release();
    this.sentTotal += bytes;
    this.carrier.room.sent(this, bytes);
    const isOverdraft = this.overdraft?.endTotal === this.sentTotal;
    if (isOverdraft || this.sentTotal - this.checkedTotal >= this.windowBytes / 4) this.checkpoint();
    this.payOwed();
    this.resumeIfClear();
  }

  checkpoint(): void {
    if (this.checkedTotal === this.sentTotal) return;
    this.carrier.room.checked(this, this.sentTotal - this.checkedTotal);
    this.checkedTotal = this.sentTotal;
    this.checkpoints.push(this.sentTotal);
    this.sendAhead(CHECKPOINT);
  }

  /** Sends, or schedules, as much of the queue as `admit` allows. */
  abstract retry(): void;

  /** This flow's share of what its carrier can take, in bytes before compression. */
  protected abstract get shareBytesPerSecond(): number;

  protected abstract onQueued(op: Op, bytes: number): void;

  /** Sends an op ahead of the queue. */
  protected abstract sendAhead(op: Op): void;

  /** Called once, when the segment has nothing more to send or receive. */
  protected abstract onReleased(): void;

  private get bytesPerSecond(): number {
    return Math.min(this.shareBytesPerSecond, this.onwardBytesPerSecond);
  }

  /** What may be on its way or wait at the other end: a second's worth, and what the answers' delay takes. */
  private get windowBytes(): number {
    const { rttMs, room } = this.carrier;
    const bytes = (this.onwardBytesPerSecond * (WINDOW_MS + 2 * rttMs)) / 1000;
    return Math.min(Math.max(bytes, LEAST_WINDOW_BYTES), room.bytes / 2);
  }

  private get closingBytes(): number {
    return this.onwardBytesPerSecond === Infinity ? Infinity : ALLOWANCE_BYTES;
  }

  /** Whether the queue is over this share of its limit, or the window is full. */
  private isOver(share: number): boolean {
    const bytes = (this.bytesPerSecond * WINDOW_MS) / 1000;
    const limitBytes = Math.min(Math.max(bytes, LEAST_WINDOW_BYTES), MOST_WINDOW_BYTES);
    return this.queuedTotal - this.sentTotal >= limitBytes * share || this.inFlightBytes >= this.windowBytes;
  }

  /** The handler hears of the close in a task of its own, as this runs inside `send`. */
  private overflow(): void {
    const { handler } = this;
    this.abort();
    this.handler = handler;
    this.carrier.scheduler.soon(() => this.end());
  }

  private relayTo(onward: Segment): void {
    this.onward = onward;
    this.handler = { onOp: (op) => onward.send(op), onClose: () => onward.close() };
  }

  private onCheckpoint(): void {
    const { onward } = this;
    if (onward?.state !== 'open') return this.answer(Infinity);
    if (onward.owed.length >= MOST_CHECKPOINTS)
      throw new DecodeError(`a flow has over ${MOST_CHECKPOINTS} checkpoints open`);
    onward.owed.push(onward.queuedTotal);
    onward.payOwed();
  }

  private payOwed(): void {
    const sentTotal = this.state === 'closed' ? Infinity : this.sentTotal;
    while (this.owed.length > 0 && (this.owed.at(0) as number) <= sentTotal) {
      this.owed.shift();
      this.onward?.answer(this.bytesPerSecond);
    }
  }

  private answer(bytesPerSecond: number): void {
    if (this.state === 'closed') return;
    this.sendAhead({
      type: 'passed',
      bytesPerSecond: bytesPerSecond === Infinity ? undefined : Math.round(bytesPerSecond),
      roomBytes: this.carrier.offeredBytes(),
    });
  }

  private onPassed({ bytesPerSecond = Infinity, roomBytes }: OpOf<'passed'>): void {
    const total = this.checkpoints.shift();
    if (total === undefined) throw new DecodeError('a flow reports a checkpoint that was never sent');
    this.onwardBytesPerSecond = bytesPerSecond;
    this.carrier.room.resize(roomBytes);
    this.freeUpTo(total);
    this.retry();
    this.resumeIfClear();
  }

  private freeUpTo(total: number): void {
    const bytes = total - this.passedTotal;
    const overdraftBytes = this.overdraft && this.overdraft.endTotal <= total ? this.overdraft.bytes : 0;
    if (overdraftBytes > 0) this.overdraft = undefined;
    this.passedTotal = total;
    this.carrier.room.free(this, bytes, overdraftBytes);
  }

  private resumeIfClear(): void {
    const { waiting } = this;
    if (waiting === undefined || this.state !== 'open' || this.isOver(0.5)) return;
    this.waiting = undefined;
    for (const resume of waiting) this.carrier.scheduler.soon(resume);
  }

  private release(): void {
    if (this.state === 'closed') return;
    this.state = 'closed';
    this.handler = IGNORE;
    this.waiting = undefined;
    this.queue.drain();
    this.carrier.room.checked(this, this.sentTotal - this.checkedTotal);
    this.checkedTotal = this.sentTotal;
    this.onReleased();
    this.freeUpTo(this.admittedTotal);
    this.payOwed();
  }
}

/** Takes an incoming segment. `create` makes this broker's end of it, and must be called at once. */
export type SegmentAcceptor = (opening: OpOf<'relay'>, create: (course: Course) => Segment) => void;
