import type { Timer } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import { IdSet, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { Context } from '../context.ts';
import type { Flow } from '../flow/flow.ts';
import type { OpOf } from '../flow/ops.ts';
import { fetchFrom } from '../holder/fetch.ts';

/** Holders that take longer over a batch have an alarm, which may last until consumers have had these very messages. */
const PATIENCE_MS = 1000;

interface Want {
  readonly peer: BrokerId;
  readonly ids: ReadonlyIdSet;
  readonly done: (complete: boolean) => void;
}

export interface MergerHost {
  /** `isAhead`: the standbys have no room for it now, and fetch it later. */
  absorb(put: OpOf<'put'>, isAhead: boolean): void;
  whenStored(done: () => void): void;
  /** With the ids that were expected and won't come. */
  fetchEnded(lost: ReadonlyIdSet): void;
}

/** Fetches the messages that other copies have and the home lacks: from one broker at a time, so each comes once. */
export class Merger {
  private readonly wants: Want[] = [];
  private fetch: Flow | undefined;
  /** The requests for another batch that wait for the holders to store an earlier one. */
  private owed: (() => void)[] = [];
  private patience: Timer | undefined;
  /** The holders were too slow, so for the rest of this fetch a batch also comes when consumers wait for one. */
  private isAhead = false;

  constructor(
    private readonly context: Context,
    private readonly copy: Copy,
    private readonly host: MergerHost,
    private readonly wakeDispatcher: () => void,
  ) {}

  /** For a message that is next in line and isn't here. Returns whether it is on its way. */
  demand(source: number, counter: number): boolean {
    if (this.isAhead && this.wants[0]?.ids.has(source, counter)) this.owed.shift()?.();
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
      put: (op) => this.host.absorb(op, this.isAhead),
      whenReady: (more) => this.pace(more),
      ended: (complete) => this.finish(want, complete),
    });
  }

  private pace(more: () => void): void {
    const { owed, context } = this;
    owed.push(more);
    this.patience ??= context.turns.after(PATIENCE_MS, () => {
      this.isAhead = true;
      this.wakeDispatcher();
    });
    if (this.isAhead) this.wakeDispatcher();
    const stored = (): void => {
      if (owed === this.owed) this.endPatience();
      owed.shift()?.();
    };
    context.whenDiskHasRoom(() => this.host.whenStored(stored));
  }

  private endPatience(): void {
    this.patience?.cancel();
    this.patience = undefined;
  }

  private finish(want: Want, complete: boolean): void {
    this.wants.shift();
    this.endPatience();
    this.owed = [];
    this.isAhead = false;
    this.host.fetchEnded(this.missing(want.ids).without(this.expected()));
    this.start();
    want.done(complete);
  }
}
