import type { BrokerId } from '../../../topology/index.ts';
import type { Turns } from '../turns.ts';
import { type Acceptor, type Flow, type FlowHandler, IGNORE } from './flow.ts';
import type { Op } from './ops.ts';

/** One end of a flow within this broker. Ops pass as objects, later in the same turn. */
class LocalFlow implements Flow {
  readonly congested = false;
  readonly isShared = false;
  other: LocalFlow = this;
  private inbox: Op[] = [];
  private closed = false;
  private readonly wake: () => void;

  constructor(
    readonly peer: BrokerId,
    public handler: FlowHandler,
    turns: Turns,
  ) {
    this.wake = turns.batch(() => this.receive());
  }

  whenClear(resume: () => void): void {
    resume();
  }

  send(op: Op): void {
    if (this.closed) return;
    this.other.post(op);
  }

  close(): void {
    this.send({ type: 'close' });
    this.closed = true;
  }

  post(op: Op): void {
    this.inbox.push(op);
    this.wake();
  }

  private receive(): void {
    const ops = this.inbox;
    this.inbox = [];
    for (const op of ops) {
      if (this.closed) return;
      if (op.type === 'close') {
        this.closed = true;
        this.handler.onClose();
      } else {
        this.handler.onOp(op);
      }
    }
  }
}

export function openLoopback(self: BrokerId, turns: Turns, handler: FlowHandler, accept: Acceptor): Flow {
  const near = new LocalFlow(self, handler, turns);
  const onFirst = (first: Op): void => {
    far.handler = IGNORE;
    accept(far, first);
  };
  const far = new LocalFlow(self, { ...IGNORE, onOp: onFirst }, turns);
  near.other = far;
  far.other = near;
  return near;
}
