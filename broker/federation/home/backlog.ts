import { IdSet, type Message, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy, Stamped } from '../../store/index.ts';
import type { QueueSettings } from '../definitions.ts';
import type { Index } from './indexes.ts';
import type { Merger } from './merger.ts';
import { type Id, isEarlier, type Order, WeightedOrder, StrictOrder } from './priorities.ts';
import { MessageCounts } from './message-counts.ts';

export interface Taken extends Id {
  readonly redelivered: boolean;
  readonly returns: number;
  readonly message: Message;
}

/**
 * The ids of a queue's ready messages, and the order in which they are delivered. They are kept as ranges, so taking
 * over a long queue is as quick as a short one. One source's messages go by counter, and stamps order the sources.
 */
export class Backlog {
  readonly order: Order;
  readonly counts = new MessageCounts();
  private readonly ready: IdSet;
  /** The ids to deliver flagged as redelivered, because some home may have delivered them. Inherited ids all are. */
  private readonly flagged: IdSet;
  private indexes: Index[] = [];
  private loading = false;
  /** The source whose message was oldest at the last comparison. It stays first until its stamps pass `until`. */
  private leader: { readonly source: number; readonly until: Stamped } | undefined = undefined;

  constructor(
    private readonly copy: Copy,
    { maxPriority = 0, highPriorityFrom }: QueueSettings,
    /** Fetches ready messages that aren't on this broker yet. A source's later messages wait for its missing one. */
    private readonly merger: Pick<Merger, 'isExpected' | 'demand'>,
    private readonly loaded: () => void,
  ) {
    this.ready = copy.held.clone();
    this.flagged = copy.held.clone();
    this.order =
      highPriorityFrom === undefined
        ? new StrictOrder(this, copy, maxPriority)
        : new WeightedOrder(this, copy, highPriorityFrom);
  }

  get ids(): ReadonlyIdSet {
    return this.ready;
  }

  /** Keeps the index in step with the ready ids from now on. */
  index<Kind extends Index>(index: Kind): Kind {
    this.indexes.push(index);
    index.enter(this.ready);
    return index;
  }

  unindex(index: Index): void {
    this.indexes = this.indexes.filter((other) => other !== index);
  }

  add(source: number, counter: number): void {
    if (this.indexes.length === 0) this.ready.add(source, counter);
    else this.addAll(IdSet.of(source, counter));
  }

  addAll(ids: ReadonlyIdSet): void {
    // Unlike a new publish, these may be older than the ready messages, so the sources must be compared again.
    this.leader = undefined;
    this.ready.addAll(ids);
    for (const index of this.indexes) index.enter(ids);
  }

  flag(ids: ReadonlyIdSet): void {
    this.flagged.addAll(ids);
  }

  isFlagged({ source, counter }: Id): boolean {
    return this.flagged.size > 0 && this.flagged.has(source, counter);
  }

  wasRequeued(id: Id): boolean {
    const { source, counter } = id;
    return (
      this.isFlagged(id) &&
      this.copy.held.has(source, counter) &&
      this.copy.stamped(source, counter).returns > 0
    );
  }

  /** Removes a message that is being delivered or dead-lettered. */
  pass(id: Id): void {
    this.order.left?.(id);
    this.remove(id);
  }

  private remove({ source, counter }: Id): void {
    if (this.indexes.length === 0) this.ready.remove(source, counter);
    else this.removeAll(IdSet.of(source, counter));
  }

  removeAll(ids: ReadonlyIdSet): void {
    this.ready.removeAll(ids);
    for (const index of this.indexes) index.leave(ids);
  }

  /** Removes settled ids. Call it while the copy still holds them, since the indexes look their messages up. */
  settle(ids: ReadonlyIdSet): void {
    this.removeAll(ids);
    this.flagged.removeAll(ids);
  }

  /** The next message to deliver. Undefined if there is none, or if it is still being fetched from another broker. */
  head(): Id | undefined {
    return this.order.head();
  }

  /** Like `head`, among a subset of the ready ids. */
  firstOf(ids: ReadonlyIdSet): Id | undefined {
    const { soleSource } = ids;
    const first = ids.countersOf(soleSource)?.first() ?? -1;
    if (this.copy.held.has(soleSource, first)) return { source: soleSource, counter: first };
    return (ids === this.ready ? this.nextOfLeader() : undefined) ?? this.compareSources(ids);
  }

  /** A shortcut for `compareSources`. Publishes come in runs from one source, so the last winner usually wins again. */
  private nextOfLeader(): Id | undefined {
    if (this.leader === undefined) return undefined;
    const { source, until } = this.leader;
    const counter = this.ready.countersOf(source)?.first() ?? -1;
    const leads = this.copy.held.has(source, counter) && isEarlier(this.copy.stamped(source, counter), until);
    return leads ? { source, counter } : undefined;
  }

  private compareSources(ids: ReadonlyIdSet): Id | undefined {
    let best: Id | undefined;
    let bestStamp: Stamped | undefined;
    let until: Stamped | undefined;
    for (const [source, counters] of ids.sources) {
      let counter = counters.first();
      while (
        counter !== -1 &&
        !this.copy.held.has(source, counter) &&
        !this.merger.isExpected(source, counter)
      ) {
        // The message is neither here nor coming: the disk has lost it.
        this.remove({ source, counter });
        counter = counters.first();
      }
      if (counter === -1 || !this.copy.held.has(source, counter)) continue;
      const stamp = this.copy.stamped(source, counter);
      if (bestStamp === undefined || isEarlier(stamp, bestStamp)) {
        best = { source, counter };
        until = bestStamp;
        bestStamp = stamp;
      } else if (until === undefined || isEarlier(stamp, until)) until = stamp;
    }
    if (best === undefined && ids.size > 0) this.merger.demand();
    if (ids === this.ready) this.leader = best && until && { source: best.source, until };
    return best;
  }

  /** Returns the message if it is in memory. Otherwise starts reading it from disk, and calls `loaded` afterwards. */
  peek({ source, counter }: Id): Message | undefined {
    const message = this.copy.peek(source, counter);
    if (message !== undefined || this.loading) return message;
    this.loading = true;
    this.copy.load(source, counter, () => {
      this.loading = false;
      this.loaded();
    });
    return undefined;
  }

  take(id: Id, message: Message): Taken {
    const { source, counter } = id;
    this.pass(id);
    const redelivered = this.isFlagged(id);
    this.counts.delivered++;
    if (redelivered) this.counts.redelivered++;
    const returns = redelivered ? this.copy.stamped(source, counter).returns : 0;
    return { source, counter, redelivered, returns, message };
  }
}
