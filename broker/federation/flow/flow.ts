import type { BrokerId } from '../../../topology/index.ts';
import type { Op } from './ops.ts';

/** Never called from inside a flow's own methods, nor after this end has closed it. */
export interface FlowHandler {
  onOp(op: Op): void;
  onClose(): void;
}

export const IGNORE: FlowHandler = { onOp: () => {}, onClose: () => {} };

/** A conversation about one queue between two roles, on two brokers or the same one. Ops arrive in order. */
export interface Flow {
  readonly peer: BrokerId;
  /** Whether other queues' flows can be ahead of it on its lane. */
  readonly isShared: boolean;
  handler: FlowHandler;
  /** The link is full. Ops are still taken, but what can wait should wait for `whenClear`. */
  readonly congested: boolean;
  whenClear(resume: () => void): void;
  /** The op's sets of ids must not change afterwards. Does nothing once the flow is closed. */
  send(op: Op): void;
  close(): void;
}

/** Given a flow that another role opened and its first op: sets its handler, or closes it. */
export type Acceptor = (flow: Flow, first: Op) => void;
