import type { Placement } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { Needs } from '../parts.ts';
import { RETRY_MS } from '../timing.ts';
import type { QueueRecord } from '../definitions.ts';
import type { Flow, FlowHandler, Op, OpOf } from '../flow/index.ts';
import { settleIn, summarise } from './copies.ts';
import { CopyForwarder } from './copy-forwarder.ts';
import { mayDrop } from './copy-rules.ts';

type Parts = Needs<
  'flows' | 'mesh' | 'outboxes' | 'placer' | 'settingsOf' | 'store' | 'recheck' | 'self' | 'scheduler'
>;

/** How long to wait before offering again the messages that a release didn't cover. */
const OFFER_AGAIN_MS = 1000;

/**
 * A copy on a broker that is no longer a holder, such as a former home or standby. It is offered to the home, which
 * fetches what it lacks, and it is dropped only when the home releases it.
 */
export class Donor implements FlowHandler {
  /** Whether the holders have every message of this copy. */
  taken = false;
  private flow: Flow | undefined;
  private offeredTo: Placement | undefined;
  /** The copy's record at the offer. If this broker has been a holder since, the offer leaves messages out. */
  private offeredUnder: Placement | undefined;
  private forwarder: CopyForwarder | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly record: QueueRecord,
    private readonly copy: Copy,
  ) {}

  /** Whether an offer is open. A release is checked against the copy's record, so a late one does no harm. */
  get isWaiting(): boolean {
    return this.flow !== undefined || this.forwarder !== undefined;
  }

  /** Offers the copy to the present home, unless that has the offer already. */
  offer(): void {
    const { key, placement } = this.record;
    if (this.mayBeFerried()) return this.forward();
    if (
      this.forwarder !== undefined ||
      this.offeredUnder !== this.copy.record ||
      this.offeredTo?.epoch !== placement.epoch ||
      this.offeredTo.home !== placement.home
    )
      this.stop();
    if (this.flow !== undefined || !this.parts.mesh.reachable(placement.home)) return;
    this.offeredTo = placement;
    this.offeredUnder = this.copy.record;
    const offer: Op = { type: 'offer', key, epoch: placement.epoch, ...summarise(this.copy) };
    this.flow = this.parts.flows.open(placement.home, offer, this);
  }

  stop(): void {
    this.flow?.close();
    this.flow = undefined;
    this.forwarder?.stop();
    this.forwarder = undefined;
    this.taken = false;
  }

  onOp(op: Op): void {
    if (op.type === 'taken') this.taken = true;
    else if (op.type === 'release') this.release(op);
    else if (op.type === 'settle') settleIn(this.copy, op.ids);
  }

  onClose(): void {
    this.stop();
    this.recheckAfter(RETRY_MS);
  }

  private release({ placement, ids }: OpOf<'release'>): void {
    const { self } = this.parts;
    this.stop();
    if (mayDrop(self, this.copy, placement)) this.copy.drop(ids);
    const emptied = this.copy.held.size === 0 && !this.isHolder();
    if (emptied) this.copy.destroy();
    this.recheckAfter(emptied ? 0 : OFFER_AGAIN_MS);
  }

  private mayBeFerried(): boolean {
    const { mesh, outboxes, placer } = this.parts;
    const { definition, placement } = this.record;
    if (mesh.reachable(placement.home) || !mesh.steady || definition.target !== undefined) return false;
    return this.copy.held.size > 0 && placer.sites.hasFerry() && outboxes.isWanted(this.record, false);
  }

  /** Puts the messages into the site's outbox, where a mobile broker finds them. */
  private forward(): void {
    const { parts, record, copy } = this;
    const recorded = copy.record;
    const outbox = (): QueueRecord | undefined =>
      this.forwarder !== undefined && this.mayBeFerried() ? parts.outboxes.open(record) : undefined;
    this.flow?.close();
    this.flow = undefined;
    this.forwarder ??= new CopyForwarder(parts, copy, outbox, (ids) => {
      // A broker that has been a holder meanwhile may have been counted as having these messages.
      if (copy.record === recorded && !this.isHolder()) copy.drop(ids);
    });
    this.forwarder.update();
  }

  private recheckAfter(delayMs: number): void {
    this.parts.scheduler.after(delayMs, () => this.parts.recheck.emit(this.record.key));
  }

  private isHolder(): boolean {
    return this.record.placement.holders.includes(this.parts.self);
  }
}
