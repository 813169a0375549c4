import type { Timer } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import type { Placement, ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { Needs } from '../parts.ts';
import type { Flow, FlowHandler, Op } from '../flow/index.ts';
import { STALL_MS } from '../placement/index.ts';
import { countReturns, settleIn, summarise } from './copies.ts';
import { holdUnder } from './copy-rules.ts';
import { Fetch } from './fetch.ts';

type Parts = Needs<'flows' | 'gate' | 'resources' | 'store' | 'scheduler'>;

/**
 * Keeps this broker's copy of a queue in step with the home's, for one placement, and acknowledges what it has synced.
 */
export class Standby implements FlowHandler {
  /** The ids that it had yet to fetch when the home last compared their copies. */
  lacked: ReadonlyIdSet | undefined;
  isOpen = true;
  private fetch: Fetch | undefined;
  private lastMark = 0;
  private unsynced = 0;
  private stallTimer: Timer | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly copy: Copy,
    readonly placement: Placement,
    private readonly flow: Flow,
    /** The brokers that may have unacknowledged deliveries, as the home last said. */
    public clientBrokers: readonly BrokerId[],
  ) {
    flow.handler = this;
    flow.send({ type: 'summary', ...summarise(copy), clientBrokers });
    holdUnder(copy, placement);
  }

  onOp(op: Op): void {
    if (op.type === 'put') this.copy.add(op.source, op.counter, op, op.message);
    else if (op.type === 'settle') settleIn(this.copy, op.ids);
    else if (op.type === 'mark') this.marked(op.mark);
    else if (op.type === 'requeue') countReturns(this.copy, op.ids);
    else if (op.type === 'clientBrokers') this.clientBrokers = op.brokers;
    else if (op.type === 'lacks') this.catchUp(op.ids);
  }

  onClose(): void {
    this.stop();
  }

  stop(): void {
    this.isOpen = false;
    this.flow.close();
    this.fetch?.close();
  }

  private marked(mark: number): void {
    this.lastMark = mark;
    // Acknowledge the latest mark, not this one: a copy that has become urgent can overtake earlier waits, and marks
    // must never go backwards.
    const stored = (): void => this.acknowledge({ type: 'stored', ...this.under(), mark: this.lastMark });
    this.parts.gate.whenOpen(stored, this.copy, this.placement.home);
  }

  private under(): { epoch: number; revision: number } {
    return { epoch: this.placement.epoch, revision: this.placement.revision };
  }

  private catchUp(ids: ReadonlyIdSet): void {
    this.lacked = ids;
    const whole = (): void => this.acknowledge({ type: 'whole', ...this.under() });
    if (ids.size === 0) return whole();
    this.fetch?.close();
    const fetch: Fetch = new Fetch(this.parts, this.copy, ids, {
      put: (op) => this.onOp(op),
      whenReady: (more) => fetch.whenRestFits(() => this.parts.gate.whenOpen(more)),
      // Closing the flow makes the home compare the copies again, and retry.
      ended: (complete) => (complete ? whole() : this.stop()),
    });
    this.fetch = fetch;
    fetch.whenRestFits(() => fetch.start(this.placement.home));
  }

  private acknowledge(ack: Op): void {
    if (this.unsynced++ === 0) this.watchDisk();
    this.parts.store.afterSync(() => {
      this.stallTimer?.cancel();
      if (--this.unsynced > 0) this.watchDisk();
      this.flow.send(ack);
    }, this.copy.key);
  }

  private watchDisk(): void {
    this.stallTimer = this.parts.scheduler.after(STALL_MS, () => {
      // A full disk isn't a hung one. It raises the alarm instead, which ends as soon as there is room.
      if (this.parts.store.full) this.watchDisk();
      else this.flow.send({ type: 'stalled' });
    });
  }
}
