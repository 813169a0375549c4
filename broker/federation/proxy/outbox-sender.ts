import { IdSet, type Placement } from '../../model/index.ts';
import { type DeleteConditions, QueueRefusal } from '../api.ts';
import type { QueueRecord } from '../definitions.ts';
import type { Flow, FlowHandler, Op, OpOf, Request } from '../flow/index.ts';
import type { Needs } from '../parts.ts';
import { RETRY_MS } from '../timing.ts';
import { Calls } from './calls.ts';
import type { Unconfirmed, UnconfirmedPublishes } from './unconfirmed-publishes.ts';

export type SenderParts = Needs<'catalog' | 'flows' | 'mesh' | 'outboxes' | 'scheduler'>;

const NO_IDS = new IdSet();
/** How often a sender that is no longer wanted tries to end, and the longest backlog at which it does. */
const LEAVE_MS = 1000;
const SHORT_BACKLOG = 1000;

export interface SenderHost {
  /** Publishes wait, and the outbox's home is out of reach. */
  needed(): void;
  /** The sender has stopped, and publishes go straight to the queue's home from now on. */
  left(): void;
}

/**
 * Sends a proxy's publishes to an outbox, in place of the queue's home, and follows the outbox to a new home. The
 * messages keep their ids, so one that goes both ways is still stored once.
 */
export class OutboxSender implements FlowHandler {
  /** Where publishes go now. Undefined until the outbox's home has accepted the flow, and while they are paused. */
  private target: Flow | undefined;
  private outbox: QueueRecord | undefined;
  private flow: Flow | undefined;
  private attachedTo: Placement | undefined;
  private isWelcomed = false;
  private isPaused = false;
  private isWanted = true;
  private isLeaving = false;
  private hasUnflushed: boolean;
  private stopped = false;
  private readonly calls: Calls;

  constructor(
    private readonly parts: SenderParts,
    private readonly queue: QueueRecord,
    private readonly publishes: UnconfirmedPublishes,
    private readonly host: SenderHost,
  ) {
    this.calls = new Calls(parts.scheduler);
    // A proxy chooses its route only after its first publish.
    this.hasUnflushed = !publishes.isEmpty;
  }

  /** The outbox, if publishes wait for a home of it. */
  get needed(): QueueRecord | undefined {
    const { outbox } = this;
    const isWaiting = outbox !== undefined && !this.parts.mesh.reachable(outbox.placement.home);
    return isWaiting && !this.publishes.isEmpty ? outbox : undefined;
  }

  /** Returns whether there is room for more. */
  post(item: Unconfirmed): boolean {
    const room = this.publishes.add(item, this.target);
    this.hasUnflushed = true;
    if (this.flow === undefined) this.follow();
    return room;
  }

  /** Once it isn't wanted, the sender ends as soon as later publishes can't overtake those in the outbox. */
  update(isWanted: boolean): void {
    this.isWanted = isWanted;
    this.follow();
    if (isWanted || this.isLeaving) return;
    if (this.outbox === undefined) this.leave();
    else this.leaveLater();
  }

  private follow(): void {
    const { flows, mesh, outboxes } = this.parts;
    if (this.stopped) return;
    const isBusy = !this.publishes.isEmpty;
    const outbox = isBusy ? outboxes.open(this.queue) : outboxes.find(this.queue);
    const { home, epoch } = outbox?.placement ?? {};
    if (outbox !== this.outbox || this.attachedTo?.epoch !== epoch || this.attachedTo?.home !== home)
      this.detach();
    this.outbox = outbox;
    if (outbox === undefined || !mesh.reachable(outbox.placement.home)) {
      this.calls.failAll('unavailable');
      if (isBusy) this.host.needed();
    } else if (this.flow === undefined && (isBusy || this.calls.size > 0)) {
      const { key, placement } = outbox;
      const attach = { key, epoch: placement.epoch, source: this.publishes.source, consumers: [] };
      this.attachedTo = placement;
      this.flow = flows.open(
        placement.home,
        { type: 'attach', ...attach, unacked: NO_IDS, settled: NO_IDS },
        this,
      );
    }
  }

  /** How many messages the outbox has yet to send. */
  async waiting(): Promise<number> {
    return (await this.ask({ type: 'status' }))?.ready ?? 0;
  }

  async purge(): Promise<number> {
    this.hasUnflushed = true;
    const purged = (await this.ask({ type: 'purge' }))?.ready ?? 0;
    await this.catchUp();
    return purged;
  }

  /** Does the outbox's part of a delete, and resolves with the number of messages that it removed. */
  async beforeDelete({ ifEmpty, ifUnused }: DeleteConditions): Promise<number> {
    if (!ifUnused && !ifEmpty) return this.purge();
    await this.catchUp();
    if (ifEmpty && (await this.waiting()) > 0) throw new QueueRefusal('not-empty');
    return 0;
  }

  /** A get during a cut gives the queue a home at this site, which is empty until the outbox has filled it. */
  async get<Got>(askHome: () => Promise<Got | undefined>): Promise<Got | undefined> {
    await this.catchUp();
    const { home } = this.queue.placement;
    const got = await askHome();
    if (got !== undefined || this.queue.placement.home === home) return got;
    await this.flush();
    return askHome();
  }

  /** Waits a short while for this broker's publishes to reach their queue, so that a call which follows sees them. */
  async catchUp(): Promise<void> {
    if (!this.hasUnflushed) return;
    this.hasUnflushed = false;
    await this.flush();
  }

  onOp(op: Op): void {
    if (op.type === 'confirm') this.publishes.confirm(op.upTo);
    else if (op.type === 'reply') this.calls.reply(op.call, op);
    else if (op.type === 'welcome') {
      this.isWelcomed = true;
      this.resume();
      this.calls.resend(this.flow as Flow);
    }
  }

  onClose(): void {
    this.detach();
    this.parts.scheduler.after(RETRY_MS, () => this.follow());
  }

  stop(): void {
    this.stopped = true;
    this.detach();
    this.calls.failAll('unavailable');
  }

  /** Calls the outbox's home. Resolves with undefined if there is no outbox, or no home of it in reach. */
  private ask(request: Request): Promise<OpOf<'reply'> | undefined> {
    return new Promise((resolve) => {
      if (this.stopped) return resolve(undefined);
      const flow = this.isWelcomed ? this.flow : undefined;
      const refused = (): void => resolve(undefined);
      this.calls.make(request, flow, (answer) => resolve(answer as OpOf<'reply'>), refused);
      this.follow();
    });
  }

  /** Resolves with whether all that the outbox held has reached the queue. */
  async flush(): Promise<boolean> {
    return (await this.ask({ type: 'drain', consumer: 0 })) !== undefined;
  }

  private leaveLater(): void {
    this.isLeaving = true;
    this.parts.scheduler.after(LEAVE_MS, () => void this.tryToLeave());
  }

  private async tryToLeave(): Promise<void> {
    const isReachable = this.parts.mesh.reachable(this.queue.placement.home);
    if (!this.isWanted && isReachable && (await this.waiting()) < SHORT_BACKLOG) {
      this.isPaused = true;
      this.target = undefined;
      if ((await this.flush()) && !this.isWanted) this.leave();
      this.isPaused = false;
      this.resume();
    }
    this.isLeaving = false;
    if (!this.stopped) this.update(this.isWanted);
  }

  private leave(): void {
    if (this.stopped) return;
    if (this.outbox?.definition.owner !== undefined) this.parts.catalog.deleteQueue(this.outbox);
    this.stop();
    this.host.left();
  }

  private resume(): void {
    if (!this.isWelcomed || this.isPaused) return;
    this.target = this.flow as Flow;
    this.publishes.resend(this.target);
  }

  private detach(): void {
    this.flow?.close();
    this.flow = this.target = this.attachedTo = undefined;
    this.isWelcomed = false;
  }
}
