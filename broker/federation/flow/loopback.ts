import type { BrokerId } from '../../../topology/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import { type Acceptor, type Flow, type FlowHandler, IGNORE } from './flow.ts';
import type { Op } from './ops.ts';

const CLOSE: Op = { type: 'close' };

/** One end of a flow within this broker. */
class LocalFlow implements Flow {
  readonly congested = false;
  readonly isShared = false;
  readonly isMisplaced = false;
  other: LocalFlow = this;
  private closed = false;

  constructor(
    private readonly loopback: Loopback,
    readonly peer: BrokerId,
    public handler: FlowHandler,
  ) {}

  whenClear(resume: () => void): void {
    resume();
  }

  send(op: Op): void {
    if (!this.closed) this.loopback.post(this.other, op);
  }

  close(): void {
    this.send(CLOSE);
    this.closed = true;
  }

  receive(op: Op): void {
    if (this.closed) return;
    if (op !== CLOSE) return this.handler.onOp(op);
    this.closed = true;
    this.handler.onClose();
  }
}

/**
 * Carries the flows whose two ends are on this broker. Ops are passed as objects, later in the same turn. One queue
 * serves all flows, so an idle flow costs no buffer.
 */
export class Loopback {
  private ends: LocalFlow[] = [];
  private ops: Op[] = [];

  constructor(
    private readonly self: BrokerId,
    private readonly scheduler: TaskScheduler,
  ) {}

  open(handler: FlowHandler, accept: Acceptor): Flow {
    const near = new LocalFlow(this, this.self, handler);
    const onFirst = (first: Op): void => {
      far.handler = IGNORE;
      accept(far, first);
    };
    const far = new LocalFlow(this, this.self, { ...IGNORE, onOp: onFirst });
    near.other = far;
    far.other = near;
    return near;
  }

  post(to: LocalFlow, op: Op): void {
    this.ends.push(to);
    if (this.ops.push(op) === 1) this.scheduler.soon(this.pass);
  }

  private readonly pass = (): void => {
    const { ends, ops } = this;
    this.ends = [];
    this.ops = [];
    for (let index = 0; index < ops.length; index++) (ends[index] as LocalFlow).receive(ops[index] as Op);
  };
}
