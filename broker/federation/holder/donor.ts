import type { Placement } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import { type Context, RETRY_MS } from '../parts.ts';
import type { QueueRecord } from '../definitions.ts';
import type { Flow, FlowHandler } from '../flow/flow.ts';
import type { Op, OpOf } from '../flow/ops.ts';
import { settleIn, summarise } from './copies.ts';
import { mayDrop } from './copy-rules.ts';

/** How long to wait before offering again what a release left behind. */
const OFFER_AGAIN_MS = 1000;

/** A copy on a broker that is no holder: an old home or standby. It is offered to the home until that releases it. */
export class Donor implements FlowHandler {
  /** The holders have all that this copy has. */
  taken = false;
  private flow: Flow | undefined;
  private offeredTo: Placement | undefined;

  constructor(
    private readonly context: Context,
    private readonly record: QueueRecord,
    private readonly copy: Copy,
    /** Has this broker's part in the queue looked at again. */
    private readonly reconsider: () => void,
  ) {}

  /** Whether an offer is with a home. Its answer is judged by the copy's record, whatever has happened since. */
  get isWaiting(): boolean {
    return this.flow !== undefined;
  }

  /** Offers the copy to the present home, unless that has the offer already. */
  offer(): void {
    const { key, placement } = this.record;
    if (this.offeredTo?.epoch !== placement.epoch || this.offeredTo.home !== placement.home) this.stop();
    if (this.flow !== undefined || !this.context.mesh.reachable(placement.home)) return;
    this.offeredTo = placement;
    const offer: Op = { type: 'offer', key, epoch: placement.epoch, ...summarise(this.copy) };
    this.flow = this.context.flows.open(placement.home, offer, this);
  }

  stop(): void {
    this.flow?.close();
    this.flow = undefined;
    this.taken = false;
  }

  onOp(op: Op): void {
    if (op.type === 'taken') this.taken = true;
    else if (op.type === 'release') this.release(op);
    else if (op.type === 'settle') settleIn(this.copy, op.ids);
  }

  onClose(): void {
    this.stop();
    this.context.turns.after(RETRY_MS, this.reconsider);
  }

  private release({ placement, ids }: OpOf<'release'>): void {
    const { self, turns } = this.context;
    this.stop();
    if (mayDrop(self, this.copy, placement)) this.copy.drop(ids);
    const emptied = this.copy.held.size === 0 && !this.isHolder();
    if (emptied) this.copy.destroy();
    turns.after(emptied ? 0 : OFFER_AGAIN_MS, this.reconsider);
  }

  private isHolder(): boolean {
    return this.record.placement.holders.includes(this.context.self);
  }
}
