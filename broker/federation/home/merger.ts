import type { BrokerId } from '../../../topology/index.ts';
import { IdSet, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { Context } from '../context.ts';
import type { Flow } from '../flow/flow.ts';
import type { OpOf } from '../flow/ops.ts';
import { fetchFrom } from '../holder/fetch.ts';

interface Want {
  readonly peer: BrokerId;
  readonly ids: ReadonlyIdSet;
  readonly done: (complete: boolean) => void;
}

export interface MergerHost {
  absorb(put: OpOf<'put'>): void;
  whenStored(done: () => void): void;
  /** These were expected and won't come. */
  lost(ids: ReadonlyIdSet): void;
}

/** Fetches the messages that other copies have and the home lacks: from one broker at a time, so each comes once. */
export class Merger {
  private readonly wants: Want[] = [];
  private fetch: Flow | undefined;

  constructor(
    private readonly context: Context,
    private readonly copy: Copy,
    private readonly host: MergerHost,
  ) {}

  expects(source: number, counter: number): boolean {
    return this.wants.some(({ ids }) => ids.has(source, counter));
  }

  /** The ids that are yet to come. */
  expected(): IdSet {
    const all = new IdSet();
    for (const { ids } of this.wants) all.addAll(this.missing(ids));
    return all;
  }

  missing(ids: ReadonlyIdSet): IdSet {
    return ids.without(this.copy.held, this.copy.settled);
  }

  want(peer: BrokerId, ids: ReadonlyIdSet, done: Want['done']): void {
    if (ids.size === 0) return done(true);
    this.wants.push({ peer, ids, done });
    if (this.wants.length === 1) this.start();
  }

  stop(): void {
    this.fetch?.close();
  }

  private start(): void {
    const want = this.wants[0];
    if (want === undefined) return;
    const ids = this.missing(want.ids);
    if (ids.size === 0) return this.finish(want, true);
    this.fetch = fetchFrom(this.context, want.peer, this.copy.key, ids, {
      put: (op) => this.host.absorb(op),
      whenReady: (more) => this.host.whenStored(more),
      ended: (complete) => this.finish(want, complete),
    });
  }

  private finish(want: Want, complete: boolean): void {
    this.wants.shift();
    this.host.lost(this.missing(want.ids).without(this.expected()));
    this.start();
    want.done(complete);
  }
}
