import type { ReadonlyIdSet } from '../../model/index.ts';
import { type Flow, IGNORE } from '../flow/flow.ts';
import { mayRelease } from '../holder/copy-rules.ts';
import type { Turns } from '../turns.ts';
import type { Replication } from './replication.ts';

/** How often a copy that can't be released yet is looked at again. */
const RETRY_MS = 1000;

/** The brokers that are no holders and have offered the home an old copy. Each is released once the holders have it all. */
export class Offers {
  private readonly open = new Set<Flow>();

  constructor(
    private readonly replication: Replication,
    private readonly turns: Turns,
    private readonly copies: () => number,
  ) {}

  add(flow: Flow): void {
    this.open.add(flow);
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
      this.turns.after(RETRY_MS, () => this.release(flow, ids));
    });
  }

  end(flow: Flow): void {
    this.open.delete(flow);
    flow.close();
  }

  stop(): void {
    for (const flow of this.open) this.end(flow);
  }
}
