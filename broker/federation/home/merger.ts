import type { Timer } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import { IdSet, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { Needs } from '../parts.ts';
import type { QueueSettings } from '../definitions.ts';
import type { OpOf } from '../flow/index.ts';
import { Fetch } from '../holder/index.ts';

type Parts = Needs<'flows' | 'gate' | 'resources' | 'store' | 'scheduler'>;

/**
 * Holders that need longer than this for a batch are short of room. That may last until these very messages are
 * consumed.
 */
const PATIENCE_MS = 1000;

interface Want {
  readonly peer: BrokerId;
  readonly ids: ReadonlyIdSet;
  readonly done: (complete: boolean) => void;
}

export interface MergerHost {
  readonly settings: QueueSettings;
  /** Stores a fetched message. With `isAhead` it isn't sent on: the standbys have no room now, and fetch it later. */
  absorb(put: OpOf<'put'>, isAhead: boolean): void;
  whenStored(done: () => void): void;
  /** `lost` are the ids that were expected from the fetch and won't come. */
  fetchEnded(lost: ReadonlyIdSet): void;
}

/**
 * Fetches the messages that other copies have and the home lacks. It asks one broker at a time, so each comes only
 * once.
 */
export class Merger {
  private readonly wants: Want[] = [];
  private fetch: Fetch | undefined;
  /** Requests for further batches, held back until the holders have stored an earlier batch. */
  private owed: (() => void)[] = [];
  private patience: Timer | undefined;
  /** Set when the holders were too slow. For the rest of this fetch, a batch also comes whenever consumers run dry. */
  private isAhead = false;

  constructor(
    private readonly parts: Parts,
    private readonly copy: Copy,
    private readonly host: MergerHost,
    private readonly wakeDispatcher: () => void,
  ) {}

  /** Whether a message that isn't on this broker is going to be fetched. */
  isExpected(source: number, counter: number): boolean {
    return this.wants.some(({ ids }) => ids.has(source, counter));
  }

  /** Called when no ready message is on this broker. Another batch then comes even if the rest wouldn't fit. */
  demand(): void {
    if (this.isAhead) this.owed.shift()?.();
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
    const fetch: Fetch = new Fetch(this.parts, this.copy, ids, {
      put: (op) => this.host.absorb(op, this.isAhead),
      whenReady: (more) => this.pace(fetch, more),
      ended: (complete) => this.finish(want, complete),
    });
    this.fetch = fetch;
    fetch.start(want.peer);
  }

  private pace(fetch: Fetch, more: () => void): void {
    const { owed, parts } = this;
    owed.push(more);
    this.patience ??= parts.scheduler.after(PATIENCE_MS, () => {
      this.isAhead = true;
      this.wakeDispatcher();
    });
    if (this.isAhead) this.wakeDispatcher();
    const stored = (): void => {
      if (owed === this.owed) this.endPatience();
      owed.shift()?.();
    };
    const store = (): void => parts.gate.whenOpen(() => this.host.whenStored(stored));
    // An extension serves nothing until it has its whole queue, so don't wait for room. Such a queue is bounded.
    if (this.host.settings.extended) store();
    else fetch.whenRestFits(store);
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
