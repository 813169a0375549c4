import { knowsSites } from '../../../topology/index.ts';
import type { IdSet, Message, Placement, ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { QueueRecord } from '../definitions.ts';
import type { Flow, FlowHandler, Op } from '../flow/index.ts';
import type { Needs } from '../parts.ts';
import { RETRY_MS } from '../timing.ts';
import { walk } from './walk.ts';

type Parts = Needs<'flows' | 'mesh' | 'store' | 'scheduler'>;

/**
 * Forwards the messages of a copy that has no home here, with their ids: from a mobile broker to their queue, or from a
 * donor to its site's outbox. They are all flagged, since they may have arrived by another way too.
 */
export class CopyForwarder implements FlowHandler {
  private flow: Flow | undefined;
  private sentTo: Placement | undefined;
  /** The ids that the open flow was told of, and those of them that are yet to be sent. */
  private listed: ReadonlyIdSet | undefined;
  private unsent: IdSet | undefined;
  private sent = { messages: 0, bytes: 0 };
  private granted = { messages: 0, bytes: 0 };
  private isWaiting = false;

  constructor(
    private readonly parts: Parts,
    private readonly copy: Copy,
    /** The queue or outbox to send to now, if any. */
    private readonly destination: () => QueueRecord | undefined,
    /** The destination has these ids on enough disks, or has settled them. */
    private readonly release: (ids: ReadonlyIdSet) => void,
  ) {}

  update(): void {
    const { flows, mesh, store } = this.parts;
    const { copy } = this;
    const record = store.copies.get(copy.key) === copy ? this.destination() : undefined;
    const placement = record?.placement;
    const hasMore = this.unsent?.size === 0 && copy.held.without(this.listed as IdSet).size > 0;
    if (hasMore || this.sentTo?.epoch !== placement?.epoch || this.sentTo?.home !== placement?.home)
      this.stop();
    if (this.flow !== undefined || record === undefined || copy.held.size === 0) return;
    const { home, epoch } = record.placement;
    if (!mesh.reachable(home) || !knowsSites(mesh.member(home))) return;
    this.listed = copy.held.clone();
    this.unsent = copy.held.clone();
    this.sent = { messages: 0, bytes: 0 };
    this.granted = this.sent;
    this.sentTo = placement;
    this.flow = flows.open(home, { type: 'forward', key: record.key, epoch, ids: this.listed }, this);
  }

  onOp(op: Op): void {
    if (op.type === 'known') this.unsent?.removeAll(op.ids);
    else if (op.type === 'settleStored' && this.parts.store.copies.get(this.copy.key) === this.copy)
      this.release(op.ids);
    else if (op.type === 'credit') {
      this.granted = op;
      if (!this.isWaiting) this.pump();
    }
  }

  onClose(): void {
    this.stop();
    this.parts.scheduler.after(RETRY_MS, () => this.update());
  }

  stop(): void {
    this.flow?.close();
    this.flow = this.sentTo = this.unsent = undefined;
    this.isWaiting = false;
  }

  private get hasCredit(): boolean {
    return this.sent.messages < this.granted.messages && this.sent.bytes < this.granted.bytes;
  }

  private pump(): void {
    const { flow, unsent, copy } = this;
    if (flow === undefined || unsent === undefined || !this.hasCredit) return;
    if (this.parts.store.copies.get(copy.key) !== copy) return this.stop();
    const resume = (): void => {
      if (flow !== this.flow) return;
      this.isWaiting = false;
      this.pump();
    };
    const send = (source: number, counter: number, message: Message): boolean => {
      const { ageMs } = copy.stamped(source, counter);
      flow.send({ type: 'carry', source, counter, ageMs, again: true, message });
      this.sent = { messages: this.sent.messages + 1, bytes: this.sent.bytes + message.size };
      return this.hasCredit && !flow.congested;
    };
    const outcome = flow.congested ? 'stopped' : walk(copy, unsent, send, resume);
    this.isWaiting = outcome === 'loading' || (outcome === 'stopped' && flow.congested);
    if (outcome === 'finished') this.update();
    else if (outcome === 'stopped' && flow.congested) flow.whenClear(resume);
  }
}
