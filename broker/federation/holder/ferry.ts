import { IdSet, type Placement, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { QueueRecord } from '../definitions.ts';
import type { Flow, FlowHandler, Op } from '../flow/index.ts';
import type { Needs } from '../parts.ts';
import { RETRY_MS } from '../timing.ts';
import { openCopy, settleIn } from './copies.ts';
import { CopyForwarder } from './copy-forwarder.ts';
import { Fetch } from './fetch.ts';

type Parts = Needs<'catalog' | 'flows' | 'gate' | 'mesh' | 'resources' | 'self' | 'store' | 'scheduler'>;

/**
 * A mobile broker's role for another site's outbox, known in delay-tolerant networks as a message ferry. While it is
 * docked at that site, it copies what waits for a queue that is out of reach. It forwards that wherever it reaches the
 * queue's home, and at its next visit tells the outbox what has arrived. The outbox keeps every message until then.
 */
export class Ferry implements FlowHandler {
  private flow: Flow | undefined;
  private dockedAt: Placement | undefined;
  private wanted: ReadonlyIdSet = new IdSet();
  private fetch: Fetch | undefined;
  private forwarder: CopyForwarder | undefined;
  private stopped = false;

  constructor(
    private readonly parts: Parts,
    private readonly record: QueueRecord,
  ) {}

  update(): void {
    if (this.stopped) return;
    const { flows, mesh, self } = this.parts;
    const { key, placement } = this.record;
    const { copy } = this;
    if (copy !== undefined) this.forward(copy);
    if (this.dockedAt?.epoch !== placement.epoch || this.dockedAt.home !== placement.home) this.undock();
    const isDocked = mesh.route(self, placement.home)?.filter(({ isFar }) => isFar).length === 1;
    if (this.flow !== undefined || !isDocked) return;
    const settled = copy?.settled.clone() ?? new IdSet();
    this.dockedAt = placement;
    this.flow = flows.open(placement.home, { type: 'collect', key, epoch: placement.epoch, settled }, this);
  }

  onOp(op: Op): void {
    if (op.type !== 'summary') return;
    const { copy } = this;
    if (copy !== undefined) settleIn(copy, op.settled.intersect(copy.held));
    this.wanted = op.held;
    this.load();
  }

  onClose(): void {
    this.undock();
    this.parts.scheduler.after(RETRY_MS, () => this.update());
  }

  stop(): void {
    this.stopped = true;
    this.undock();
    this.forwarder?.stop();
  }

  private get copy(): Copy | undefined {
    return this.parts.store.copies.get(this.record.key);
  }

  private forward(copy: Copy): void {
    const queue = (): QueueRecord | undefined =>
      this.stopped ? undefined : this.parts.catalog.queues.find(this.record.definition.target as string);
    this.forwarder ??= new CopyForwarder(this.parts, copy, queue, (ids) => settleIn(copy, ids));
    this.forwarder.update();
  }

  /** Takes as much as this broker's spare disk holds. */
  private load(): void {
    const { parts, record, flow, wanted } = this;
    if (flow === undefined || this.fetch !== undefined || wanted.size === 0) return;
    const copy = openCopy(parts.store, record);
    const ids = wanted.without(copy.held, copy.settled);
    if (ids.size === 0) return;
    const fetch: Fetch = new Fetch(parts, copy, ids, {
      put: (op) => copy.add(op.source, op.counter, op, op.message),
      whenReady: (more) => {
        if (parts.resources.spareBytes > 0) parts.gate.whenOpen(more);
        else fetch.whenRestFits(more);
      },
      ended: () => {
        this.fetch = undefined;
        this.forward(copy);
        if (wanted !== this.wanted) this.load();
      },
    });
    this.fetch = fetch;
    fetch.whenRestFits(() => fetch.start(flow.peer));
  }

  private undock(): void {
    this.flow?.close();
    this.fetch?.close();
    this.flow = this.fetch = this.dockedAt = undefined;
  }
}
