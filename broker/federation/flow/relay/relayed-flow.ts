import type { Timer } from '../../../../runtime/index.ts';
import type { BrokerId } from '../../../../topology/index.ts';
import type { TaskScheduler } from '../../scheduler.ts';
import type { Flow, FlowHandler } from '../flow.ts';
import type { Op } from '../ops.ts';
import type { Segment } from './segment.ts';

/** A broker's open relayed flows to one other broker. */
export interface FlowsTo {
  readonly peer: BrokerId;
  readonly flows: Set<RelayedFlow>;
  /** Whether a link on the way has used up its budget. Messages then stay in their queues. */
  isSpent: boolean;
}

/** One of the two ends of a relayed flow, as the rest of the federation sees it. */
export class RelayedFlow implements Flow {
  readonly isShared = true;
  readonly peer: BrokerId;
  isMisplaced = false;
  /** At the opener's end: the far links that the route had when the flow opened. */
  farLinks: string | undefined;
  private waiting: Set<() => void> | undefined;
  private closeTimer: Timer | undefined;

  constructor(
    private readonly scheduler: TaskScheduler,
    private readonly group: FlowsTo,
    /** Undefined if the first link was gone when the flow was opened. */
    private readonly segment: Segment | undefined,
    public handler: FlowHandler,
  ) {
    this.peer = group.peer;
    group.flows.add(this);
  }

  get congested(): boolean {
    return this.group.isSpent || (this.segment?.congested ?? true);
  }

  whenClear(resume: () => void): void {
    if (this.group.isSpent) (this.waiting ??= new Set()).add(resume);
    else this.segment?.whenClear(resume);
  }

  /** Called when the route carries messages again. */
  resume(): void {
    for (const resume of this.waiting ?? []) this.segment?.whenClear(resume);
    this.waiting = undefined;
  }

  send(op: Op): void {
    this.segment?.send(op);
  }

  close(): void {
    this.leave();
    this.segment?.close();
  }

  /** Closes the flow without what waits to be sent, and tells the handler. */
  end(): void {
    if (!this.leave()) return;
    this.segment?.abort();
    this.handler.onClose();
  }

  endAfter(delayMs: number): void {
    this.closeTimer?.cancel();
    this.closeTimer = this.scheduler.after(delayMs, () => this.end());
  }

  /** Returns whether the flow was open until now. */
  private leave(): boolean {
    this.closeTimer?.cancel();
    return this.group.flows.delete(this);
  }
}
