import type { BrokerId } from '../../../topology/index.ts';
import { asPersistent, IdSet, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { QueueStatus } from '../api.ts';
import type { Needs } from '../parts.ts';
import type { QueueRecord, QueueSettings } from '../definitions.ts';
import type { OpOf } from '../flow/index.ts';
import { countReturns, settleIn } from '../holder/index.ts';
import { Backlog } from './backlog.ts';
import { browse, type Browsed } from './browse.ts';
import { PendingDeadLetters } from './dead-letters.ts';
import { Dispatcher } from './dispatcher.ts';
import { Limits } from './limits.ts';
import { Merger, type MergerHost } from './merger.ts';
import { Replication, type ReplicationHost } from './replication.ts';
import type { MessageCounts } from './message-counts.ts';
import { type DeliveryTarget, Subscribers } from './subscribers.ts';

export type StateParts = Needs<
  | 'catalog'
  | 'flows'
  | 'gate'
  | 'mesh'
  | 'placer'
  | 'resources'
  | 'rules'
  | 'self'
  | 'settingsOf'
  | 'store'
  | 'scheduler'
  | 'windowShare'
>;

interface StateHost extends ReplicationHost {
  settled(ids: ReadonlyIdSet): void;
  /** These ids have been settled without a consumer: they expired, or had to make room. */
  discarded(ids: ReadonlyIdSet): void;
}

/**
 * A queue's messages at its home. Each is ready, unacknowledged at some broker, being dead-lettered, or settled. Every
 * change of state goes through this class, which applies it to the stored copy, the standbys and the dispatcher.
 */
export class QueueState implements MergerHost {
  settings: QueueSettings;
  readonly dispatcher: Dispatcher;
  readonly replication: Replication;
  readonly counts: MessageCounts;
  readonly backlog: Backlog;
  readonly merger: Merger;
  readonly limits: Limits;
  /** Set by the queue's extension, to keep some ids from becoming ready. */
  admit: ((ids: ReadonlyIdSet) => ReadonlyIdSet) | undefined;
  private readonly targets = new Set<DeliveryTarget>();
  private readonly deadLetters: PendingDeadLetters;

  constructor(
    private readonly parts: StateParts,
    private readonly record: QueueRecord,
    readonly copy: Copy,
    private readonly host: StateHost,
  ) {
    this.settings = parts.settingsOf(record.definition);
    const { singleActiveConsumer = false } = this.settings;
    const run = (): void => this.dispatcher.run();
    const wake = parts.scheduler.batch(run);
    const copiesAll = !copy.durable || this.settings.copiesTransient === true;
    this.replication = new Replication(parts, copy, record.placement, host, copiesAll);
    this.merger = new Merger(parts, copy, this, wake);
    this.backlog = new Backlog(copy, this.settings, this.merger, run);
    this.counts = this.backlog.counts;
    this.deadLetters = new PendingDeadLetters(parts, record, copy, (ids) => this.discard(ids));
    this.limits = new Limits(
      copy,
      this.backlog,
      this.deadLetters,
      () => this.settings,
      parts.scheduler,
      wake,
    );
    this.dispatcher = new Dispatcher(
      parts,
      this.backlog,
      this.limits,
      new Subscribers(singleActiveConsumer, wake),
      wake,
    );
  }

  /** Called when the placement, the settings or the reachable brokers may have changed. */
  update(): void {
    this.settings = this.parts.settingsOf(this.record.definition);
    this.replication.update(this.record.placement);
    this.deadLetters.wake();
  }

  get ready(): number {
    return this.backlog.ids.size;
  }

  get isEmpty(): boolean {
    return this.ready === 0 && !(this.settings.isQuorum && this.copy.held.size > 0);
  }

  status(): QueueStatus {
    // Deliver first: to a client, messages for which a consumer has credit have already left the queue.
    this.dispatcher.run();
    let unacknowledged = 0;
    for (const { unacked } of this.targets) unacknowledged += unacked.size;
    return { ready: this.ready, unacknowledged, consumers: this.dispatcher.subscribers.size };
  }

  browse(count: number): AsyncIterable<Browsed> {
    this.dispatcher.run();
    return browse(this.copy, this.settings, this.backlog, count);
  }

  /** Whether the queue is too full for a publish. A resend of a message that it has taken before is never refused. */
  refuses(source: number, { counter, message }: OpOf<'publish'>): boolean {
    if (!this.limits.refuses(message)) return false;
    // Messages for which consumers have credit don't count towards the length, so deliver those first.
    this.dispatcher.run();
    if (!this.limits.refuses(message) || this.missing(IdSet.of(source, counter)).size === 0) return false;
    if (this.settings.overflow === 'reject-publish-dlx') this.deadLetters.forward(message);
    return true;
  }

  /**
   * Stamps and stores a publish. Returns whether its confirm must wait for the holders. With `isKept`, an outbox keeps
   * it too, so it needs no far copy and nobody waits for its sync.
   */
  accept(
    source: number,
    { counter, ageMs, again, message: published }: OpOf<'publish'>,
    isKept = false,
  ): boolean {
    const { copy, replication } = this;
    const message = this.settings.isQuorum ? asPersistent(published) : published;
    this.counts.published++;
    // A high message may overtake only messages for which no consumer has credit, so deliver those first.
    if (message.priority >= (this.settings.highPriorityFrom ?? Infinity)) this.dispatcher.run();
    const { epoch } = replication.placement;
    const put = {
      type: 'put',
      source,
      counter,
      epoch,
      sequence: copy.nextSequence,
      ageMs,
      returns: 0,
      message,
    } as const;
    if (isKept && !copy.settled.has(source, counter)) replication.keptElsewhere.add(source, counter);
    else if (replication.keptElsewhere.size > 0) replication.keptElsewhere.remove(source, counter);
    if (again) {
      this.absorb(put);
    } else if (copy.add(source, counter, put, message)) {
      this.backlog.add(source, counter);
      this.dispatcher.wake();
    }
    const covered = replication.covers(message);
    if (covered && !again) replication.put(put);
    // Don't wait for the end of the batch, or the next publish could overtake or displace a message that is due now.
    if (this.settings.maxPriority || this.limits.mustEnforceNow(message)) this.dispatcher.run();
    return covered;
  }

  /**
   * Takes in a message that another home may have delivered. It is replicated even if it is known here, since a new
   * standby may lack it.
   */
  absorb(put: OpOf<'put'>, isAhead = false): void {
    const { source, counter, message } = put;
    if (this.copy.add(source, counter, put, message)) {
      this.deadLetters.maybeRepeated.add(source, counter);
      this.inherit(IdSet.of(source, counter));
    }
    if (!this.copy.held.has(source, counter) || !this.replication.covers(message)) return;
    if (isAhead) this.replication.isAhead = true;
    else this.replication.put({ ...put, ...this.copy.stamped(source, counter) });
  }

  settle(ids: ReadonlyIdSet): void {
    if (ids.size === 0) return;
    this.backlog.settle(ids);
    this.deadLetters.maybeRepeated.removeAll(ids);
    settleIn(this.copy, ids);
    for (const target of this.targets) {
      const before = target.unacked.size;
      target.unacked.removeAll(ids);
      this.counts.acknowledged += before - target.unacked.size;
      target.confirmSettled();
    }
    this.replication.settle(ids);
    this.host.settled(ids);
    // A source's later messages may have been waiting for one of these to be fetched.
    if (this.ready > 0) this.dispatcher.wake();
  }

  discard(ids: ReadonlyIdSet): void {
    this.settle(ids);
    this.host.discarded(ids);
  }

  /** Settles all ready messages, and returns their number. */
  purge(): number {
    this.dispatcher.run();
    const ids = this.backlog.ids.clone();
    this.settle(ids);
    this.backlog.order.purged?.();
    this.deadLetters.dropIfStuck();
    return ids.size;
  }

  /** Every id that this home knows of. */
  known(): IdSet {
    const ids = this.merger.expected();
    ids.addAll(this.copy.settled);
    ids.addAll(this.copy.held);
    for (const { unacked } of this.targets) ids.addAll(unacked);
    return ids;
  }

  /** Registers a broker that has attached. Its unacknowledged ids are no longer ready. */
  open(target: DeliveryTarget): void {
    target.unacked.removeAll(target.unacked.intersect(this.copy.settled));
    this.targets.add(target);
    this.backlog.removeAll(target.unacked);
  }

  /** Requeues the deliveries of a broker that is gone. They are flagged, but don't count towards the delivery limit. */
  close(target: DeliveryTarget): void {
    this.deadLetters.maybeRepeated.addAll(target.unacked);
    this.requeue(target, target.unacked.clone(), 'released');
    this.targets.delete(target);
  }

  requeue(target: DeliveryTarget, returned: ReadonlyIdSet, how: OpOf<'requeue'>['how']): void {
    const ids = returned.intersect(target.unacked);
    if (ids.size === 0) return;
    target.unacked.removeAll(ids);
    const here = ids.intersect(this.copy.held);
    here.addAll(ids.intersect(this.merger.expected()));
    if (how === 'unseen') return this.makeReady(here);
    if (how === 'returned') {
      countReturns(this.copy, ids);
      this.replication.tell({ type: 'requeue', ids, how });
      const overDeliveryLimit = this.limits.overDeliveryLimit(ids.intersect(this.copy.held));
      if (overDeliveryLimit.size > 0) this.deadLetters.add(overDeliveryLimit, 'delivery_limit');
      here.removeAll(overDeliveryLimit);
    }
    if ((this.settings.maxLength ?? this.settings.maxBytes) === undefined) this.inherit(here);
    else this.dispatcher.takeBackWithinLimits(() => this.inherit(here));
  }

  /**
   * Dead-letters rejected ids, then calls back. Ids whose messages aren't here are skipped, and delivered again if they
   * turn up.
   */
  reject(target: DeliveryTarget, ids: ReadonlyIdSet, done: () => void): void {
    target.unacked.removeAll(ids);
    this.backlog.removeAll(ids);
    this.deadLetters.add(ids, 'rejected', done);
  }

  /** Returns those ids of another copy that this one neither holds nor has settled. */
  missing(held: ReadonlyIdSet): IdSet {
    return this.merger.missing(held);
  }

  /** Fetches ids from another broker. They count as ready at once, and their messages follow. */
  fetch(peer: BrokerId, ids: ReadonlyIdSet, done: (complete: boolean) => void): void {
    this.inherit(ids);
    this.merger.want(peer, ids, done);
  }

  fetchEnded(lost: ReadonlyIdSet): void {
    if (this.replication.isAhead) this.replication.restartAll();
    this.backlog.settle(lost);
    this.dispatcher.wake();
  }

  whenStored(done: () => void): void {
    this.replication.whenStored(done);
  }

  stop(): void {
    this.dispatcher.mode = 'held';
    this.replication.stop();
    this.merger.stop();
    this.deadLetters.stop();
    this.limits.stop();
  }

  private inherit(ids: ReadonlyIdSet): void {
    this.backlog.flag(ids);
    this.makeReady(ids);
  }

  private makeReady(ids: ReadonlyIdSet): void {
    const admitted = this.admit?.(ids) ?? ids;
    this.backlog.addAll(admitted.without(...Array.from(this.targets, (target) => target.unacked)));
    this.dispatcher.wake();
  }
}
