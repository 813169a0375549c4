import type { ExtendedQueue } from '../../../broker/federation/index.ts';
import { IdSet, type Message, NO_TTL, type ReadonlyIdSet } from '../../../broker/model/index.ts';
import { rangesOf, tupleIn } from '../model/index.ts';
import { ExpiryTimers } from './expiry.ts';
import type { EventHistory } from './history.ts';
import { type Indexed, FieldIndex } from './field-index.ts';
import { readAll } from './reading.ts';
import type { Job, JobQueue } from './job-queue.ts';

export interface Entry extends Indexed<Entry> {
  readonly source: number;
  readonly counter: number;
  readonly bytes: number;
  dueMs: number;
}

function* each(ids: ReadonlyIdSet): Generator<[source: number, counter: number]> {
  for (const [source, start, end] of rangesOf(ids))
    for (let counter = start; counter < end; counter++) yield [source, counter];
}

/**
 * The tuples that the queue holds, parsed and indexed. It tracks every change to the queue, including those of AMQP
 * clients. A tuple that is unacknowledged at a consumer stays here, so that it keeps its place if it is requeued.
 */
export class TupleIndex {
  readonly byField = new FieldIndex<Entry>();
  bytes = 0;
  private readonly entries = new Map<number, Map<number, Entry>>();
  /** The ids that have been read, whether or not they are tuples. */
  private readonly known = new IdSet();
  private unread: IdSet;
  /** Known ids that may have been settled, and known ids that have been requeued, since the last `catchUp`. */
  private departed = new IdSet();
  private returned = new IdSet();
  private arrivals: Entry[] = [];
  private isBehind = true;
  private ttlMs: number | undefined;
  private readonly expiry: ExpiryTimers<Entry>;

  constructor(
    private readonly queue: ExtendedQueue,
    held: ReadonlyIdSet,
    private readonly history: EventHistory,
    jobs: JobQueue,
    /** Called when there is work for `catchUp` or `takeArrivals`. */
    private readonly changed: () => void,
  ) {
    this.unread = held.clone();
    this.ttlMs = queue.settings.messageTtlMs;
    this.expiry = new ExpiryTimers(queue, (entries) => jobs.add(this.expire(entries)));
  }

  enter(ids: ReadonlyIdSet): void {
    if (ids.size === 0) return;
    this.changed();
    this.returned.addAll(ids.intersect(this.known));
    const fresh = ids.without(this.known).intersect(this.queue.copy.held);
    // A single publish is read at once. Otherwise a consumer might settle it before it has caused a write event.
    const [only] = fresh.size === 1 && !this.isBehind ? each(fresh) : [];
    const message = only && this.queue.copy.peek(...only);
    if (only !== undefined && message !== undefined) return this.read(...only, message);
    this.unread.addAll(fresh);
    this.isBehind ||= fresh.size > 0;
  }

  leave(ids: ReadonlyIdSet): void {
    this.departed.addAll(ids.intersect(this.known));
    if (this.departed.size > 0) this.changed();
  }

  /** Brings the index up to date with the queue. */
  *catchUp(): Job {
    if (this.departed.size > 0) {
      const { departed } = this;
      this.departed = new IdSet();
      yield* this.forget(departed.without(this.queue.copy.held));
    }
    if (this.isBehind) {
      const { unread } = this;
      this.unread = new IdSet();
      yield* readAll(this.queue.copy, unread.without(this.known), (...found) => this.read(...found));
      this.isBehind = this.unread.size > 0;
    }
    if (this.returned.size > 0) yield* this.readmit();
    if (this.ttlMs !== this.queue.settings.messageTtlMs) yield* this.rescheduleAll();
  }

  /** Removes tuples that are settled or about to be, and records their delete events. */
  *forget(ids: ReadonlyIdSet): Job {
    this.known.removeAll(ids);
    for (const [source, counter] of each(ids)) {
      const counters = this.entries.get(source);
      const entry = counters?.get(counter);
      if (counters === undefined || entry === undefined) continue;
      counters.delete(counter);
      if (counters.size === 0) this.entries.delete(source);
      this.byField.remove(entry);
      this.expiry.remove(entry);
      this.bytes -= entry.bytes;
      this.history.record({ type: 'delete', tuple: entry.tuple }, entry.bytes);
      yield;
    }
  }

  /** The tuples that have become ready since the last call. */
  takeArrivals(): Entry[] {
    return this.arrivals.splice(0);
  }

  bytesIn(ids: ReadonlyIdSet): number {
    let bytes = 0;
    ids.forEach((source, counter) => {
      bytes += this.entries.get(source)?.get(counter)?.bytes ?? 0;
    });
    return bytes;
  }

  /** Returns undefined if the tuple has no TTL of its own. */
  ownTtlLeftMs({ source, counter }: Entry): number | undefined {
    const { copy } = this.queue;
    const ttlMs = copy.ttlMs(source, counter);
    return ttlMs === NO_TTL ? undefined : Math.max(0, ttlMs - copy.stamped(source, counter).ageMs);
  }

  stop(): void {
    this.expiry.stop();
  }

  private read(source: number, counter: number, message: Message): void {
    this.known.add(source, counter);
    const tuple = tupleIn(message);
    if (tuple === undefined) return;
    const entry: Entry = { links: [], source, counter, tuple, bytes: message.body.length, dueMs: Infinity };
    this.entries.set(source, (this.entries.get(source) ?? new Map<number, Entry>()).set(counter, entry));
    this.byField.add(entry);
    this.bytes += entry.bytes;
    this.scheduleExpiry(entry);
    this.arrivals.push(entry);
    if (!this.queue.inherited.has(source, counter))
      this.history.record({ type: 'write', tuple }, entry.bytes);
  }

  private scheduleExpiry(entry: Entry): void {
    const { copy } = this.queue;
    if (!copy.held.has(entry.source, entry.counter)) return;
    const { ageMs } = copy.stamped(entry.source, entry.counter);
    const leftMs = Math.min(this.ownTtlLeftMs(entry) ?? Infinity, (this.ttlMs ?? Infinity) - ageMs);
    this.expiry.remove(entry);
    entry.dueMs = this.queue.now() + leftMs;
    this.expiry.add(entry);
  }

  /** Offers requeued tuples again. Their expiry is scheduled anew, as it may have passed while they were out. */
  private *readmit(): Job {
    const { returned } = this;
    this.returned = new IdSet();
    for (const [source, counter] of each(returned)) {
      const entry = this.entries.get(source)?.get(counter);
      if (entry === undefined) continue;
      this.scheduleExpiry(entry);
      this.arrivals.push(entry);
      yield;
    }
  }

  /** Needed when a policy has changed the space's TTL. */
  private *rescheduleAll(): Job {
    this.ttlMs = this.queue.settings.messageTtlMs;
    for (const entry of this.byField.all) {
      this.scheduleExpiry(entry);
      yield;
    }
  }

  private *expire(entries: Iterable<Entry>): Job {
    for (const { source, counter } of entries) {
      this.queue.expire(source, counter);
      yield;
    }
  }
}
