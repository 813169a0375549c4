import { DecodeError, Reader, Writer } from '../../../runtime/index.ts';
import type { BrokerId, Lane, LaneHandler } from '../../../topology/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import { type Acceptor, type Flow, type FlowHandler, IGNORE } from './flow.ts';
import { type Op, opCodec } from './ops.ts';
import { SharedBodies } from './shared-bodies.ts';

/** A frame is sent at the end of the turn, or as soon as it is this long. */
const FRAME_BYTES = 60 * 1024;
/** The longest that lazy ops wait. A packet costs both brokers more than all that it carries for a small message. */
const LAZY_MS = 10;
/** The flag byte of a turn's last frame, after which both ends forget the turn's shared bodies. */
const LAST_OF_TURN = 1;
/** No lane lives to open this many flows. The limit keeps a faulty peer's numbers from overflowing the encoding. */
const MOST_FLOWS = 2 ** 48;

class RemoteFlow implements Flow {
  closed = false;

  constructor(
    private readonly multiplexer: Multiplexer,
    private readonly id: number,
    public handler: FlowHandler,
  ) {}

  get peer(): BrokerId {
    return this.multiplexer.lane.peer;
  }

  get isShared(): boolean {
    return !this.multiplexer.isDedicated;
  }

  get isMisplaced(): boolean {
    return this.multiplexer.isMisplaced;
  }

  get congested(): boolean {
    return this.multiplexer.congested;
  }

  whenClear(resume: () => void): void {
    this.multiplexer.waiting.add(resume);
  }

  send(op: Op, isLazy = false): void {
    if (!this.closed) this.multiplexer.write(this.id, op, isLazy);
  }

  close(): void {
    this.send({ type: 'close' });
    this.closed = true;
    this.multiplexer.flows.delete(this.id);
  }
}

/**
 * Carries many flows over one lane. A frame is a flag byte, then pairs of a flow's number and an op. Only the broker
 * that opened the lane opens flows on it, with rising numbers. Each flow has its own window, so a slow queue never
 * stalls the lane.
 */
export class Multiplexer implements LaneHandler {
  readonly flows = new Map<number, RemoteFlow>();
  readonly waiting = new Set<() => void>();
  readonly lane: Lane;
  readonly isDedicated: boolean = false;
  isMisplaced = false;
  congested = false;
  closed = false;
  private readonly bodies = new SharedBodies();
  private readonly codec = opCodec(this.bodies);
  private readonly out = new Writer();
  private highestId = 0;
  /** What will send the ops in `out`: the end of this turn, a timer, or both. */
  private isDue = false;
  private hasTimer = false;

  constructor(
    protected readonly scheduler: TaskScheduler,
    connect: (handler: LaneHandler) => Lane,
    private readonly accept: Acceptor,
  ) {
    this.lane = connect(this);
  }

  open(handler: FlowHandler): RemoteFlow {
    return this.add(this.highestId + 1, handler);
  }

  write(id: number, op: Op, isLazy = false): void {
    if (!this.isDue) this.schedule(isLazy);
    if (this.out.length >= FRAME_BYTES) this.flush(0);
    if (this.out.length === 0) this.out.byte(0);
    this.out.uint(id);
    this.codec.write(this.out, op);
  }

  onFrame(frame: Buffer): void {
    const input = new Reader(frame);
    const flag = input.byte();
    while (input.remaining > 0 && !this.closed) this.receive(input.uint(), this.codec.read(input));
    if (flag === LAST_OF_TURN) this.bodies.endReceiving();
  }

  onDrain(): void {
    this.congested = false;
    const waiting = Array.from(this.waiting);
    this.waiting.clear();
    for (const resume of waiting) resume();
  }

  onClose(): void {
    this.closed = true;
    for (const [id, flow] of this.flows) this.end(id, flow);
  }

  /** Closes the lane and its flows, without what is still on its way. */
  abort(): void {
    if (this.closed) return;
    this.lane.abort();
    this.onClose();
  }

  protected send(frame: Buffer): boolean {
    return this.lane.send(frame);
  }

  protected receive(id: number, op: Op): void {
    const flow = this.flows.get(id);
    if (flow === undefined) {
      if (id > MOST_FLOWS)
        throw new DecodeError(`a flow's number, ${id}, is over the limit of ${MOST_FLOWS}`);
      if (id > this.highestId) this.accept(this.add(id, IGNORE), op);
    } else if (op.type === 'close') {
      this.end(id, flow);
    } else {
      flow.handler.onOp(op);
    }
  }

  private add(id: number, handler: FlowHandler): RemoteFlow {
    const flow = new RemoteFlow(this, id, handler);
    this.flows.set(id, flow);
    this.highestId = id;
    return flow;
  }

  private end(id: number, flow: RemoteFlow): void {
    this.flows.delete(id);
    flow.closed = true;
    flow.handler.onClose();
  }

  private schedule(isLazy: boolean): void {
    if (!isLazy) {
      this.isDue = true;
      this.scheduler.last(this.endTurn);
    } else if (!this.hasTimer) {
      this.hasTimer = true;
      this.scheduler.after(LAZY_MS, () => {
        this.hasTimer = false;
        if (!this.isDue && this.out.length > 0) this.flush(LAST_OF_TURN);
      });
    }
  }

  private readonly endTurn = (): void => {
    this.isDue = false;
    this.flush(LAST_OF_TURN);
  };

  private flush(flag: number): void {
    const frame = this.out.take();
    frame[0] = flag;
    if (flag === LAST_OF_TURN) this.bodies.endSending();
    this.congested = !this.send(frame);
  }
}
