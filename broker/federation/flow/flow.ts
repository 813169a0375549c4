import type { BrokerId, Mesh } from '../../../topology/index.ts';
import type { Op } from './ops.ts';

/** Receives a flow's ops. It is never called from inside the flow's own methods, or after this end has closed. */
export interface FlowHandler {
  onOp(op: Op): void;
  onClose(): void;
}

export const IGNORE: FlowHandler = { onOp: () => {}, onClose: () => {} };

/** An ordered, two-way stream of ops about one queue, between two brokers or within one. */
export interface Flow {
  readonly peer: BrokerId;
  /** Whether other queues' flows can be ahead of it on its lane. */
  readonly isShared: boolean;
  /** Whether a better way has turned up. The flow will soon be closed, and its opener may replace it before that. */
  readonly isMisplaced: boolean;
  handler: FlowHandler;
  /** Whether its lane or window is full. `send` still takes ops, but bulk traffic should wait for `whenClear`. */
  readonly congested: boolean;
  whenClear(resume: () => void): void;
  /**
   * The caller must not change the op's id sets afterwards. On a closed flow this does nothing. `isLazy` says that
   * nobody waits for the op, so that it may wait a moment for another to share a packet with.
   */
  send(op: Op, isLazy?: boolean): void;
  close(): void;
}

/** Takes an incoming flow with its first op, and either sets the flow's handler or closes it. */
export type Acceptor = (flow: Flow, first: Op) => void;

/** How long a misplaced flow stays open. A proxy that attaches again in that time keeps its deliveries. */
export function movingMs(mesh: Mesh, peer: BrokerId): number {
  return 2000 + 2 * (mesh.distance(peer)?.ms ?? 0);
}
