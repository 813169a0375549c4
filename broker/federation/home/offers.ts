import type { Timer } from '../../../runtime/index.ts';
import type { IdSet, ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import { type Flow, IGNORE } from '../flow/index.ts';
import { mayRelease } from '../holder/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { Replication } from './replication.ts';

/** How often a copy that can't be released yet is looked at again. */
const RETRY_MS = 1000;

/** The brokers that are no holders and have offered the home an old copy. Each is released once the holders have it all. */
export class Offers {
  /** With the offered ids that the donor hasn't been told are settled. */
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

  /** The home holds or has settled all of these ids. */
  release(flow: Flow, ids: ReadonlyIdSet): void {
    this.replication.whenWhole(() => {
      const { placement } = this.replication;
      if (!this.open.has(flow)) return;
      if (placement.holders.includes(flow.peer)) return this.end(flow);
      if (mayRelease(placement, this.copies())) {
        flow.send({ type: 'release', placement, ids });
        return this.end(flow);
      }
      flow.send({ type: 'taken' });
      this.scheduler.after(RETRY_MS, () => this.release(flow, ids));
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

  /** A donor may wait long for its release, as when it was replaced for a full disk. Consumers must free that disk. */
  private tellSettled(): void {
    for (const [flow, offered] of this.open) {
      const ids = offered.intersect(this.copy.settled);
      offered.removeAll(ids);
      if (ids.size > 0) flow.send({ type: 'settle', ids });
    }
    this.timer = this.open.size === 0 ? undefined : this.scheduler.after(RETRY_MS, () => this.tellSettled());
  }
}
