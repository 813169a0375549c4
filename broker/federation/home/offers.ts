import type { Timer } from '../../../runtime/index.ts';
import type { IdSet, ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import { type Flow, IGNORE } from '../flow/index.ts';
import { mayRelease } from '../holder/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { Replication } from './replication.ts';

/** How often a donor that can't be released yet is checked again, and told what has been settled. */
const RETRY_MS = 1000;

/**
 * The home's side of donors' offers. A donor is released, and may drop its copy, once all holders have its messages.
 */
export class Offers {
  /** Each open offer, with those of its ids that the donor hasn't yet been told are settled. */
  private readonly open = new Map<Flow, IdSet>();
  private timer: Timer | undefined;

  constructor(
    private readonly copy: Copy,
    private readonly replication: Replication,
    private readonly scheduler: TaskScheduler,
    private readonly copies: () => number,
  ) {}

  add(flow: Flow, held: ReadonlyIdSet): void {
    this.open.set(flow, held.clone());
    this.timer ??= this.scheduler.after(RETRY_MS, () => this.tellSettled());
    flow.handler = { ...IGNORE, onClose: () => this.open.delete(flow) };
  }

  /** Releases ids that the home holds or has settled, as soon as the standbys have them too. */
  release(flow: Flow, ids: ReadonlyIdSet): void {
    this.replication.whenWhole(() => {
      const { placement } = this.replication;
      if (!this.open.has(flow)) return;
      if (placement.holders.includes(flow.peer)) return this.end(flow);
      if (this.isReleasable(ids)) {
        flow.send({ type: 'release', placement, ids });
        return this.end(flow);
      }
      flow.send({ type: 'taken' });
      this.awaitHolders(flow, ids);
    });
  }

  end(flow: Flow): void {
    this.open.delete(flow);
    flow.close();
  }

  stop(): void {
    this.timer?.cancel();
    for (const flow of this.open.keys()) this.end(flow);
  }

  /** Far standbys count as whole without the messages that outboxes keep, so a donor has to keep those too. */
  private isReleasable(ids: ReadonlyIdSet): boolean {
    const { placement, keptElsewhere } = this.replication;
    return mayRelease(placement, this.copies()) && keptElsewhere.intersect(ids).size === 0;
  }

  private awaitHolders(flow: Flow, ids: ReadonlyIdSet): void {
    this.scheduler.after(RETRY_MS, () => {
      const { placement } = this.replication;
      if (placement.holders.includes(flow.peer) || this.isReleasable(ids)) this.release(flow, ids);
      else if (this.open.has(flow)) this.awaitHolders(flow, ids);
    });
  }

  /**
   * A donor can wait long for its release, as when it was replaced for a full disk. Settles must still free that disk.
   */
  private tellSettled(): void {
    for (const [flow, offered] of this.open) {
      const ids = offered.intersect(this.copy.settled);
      offered.removeAll(ids);
      if (ids.size > 0) flow.send({ type: 'settle', ids });
    }
    this.timer = this.open.size === 0 ? undefined : this.scheduler.after(RETRY_MS, () => this.tellSettled());
  }
}
