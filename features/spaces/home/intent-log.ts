/**
 * A write-ahead log that makes each change to a space atomic and exactly-once, whatever happens to the home. A change
 * is first stored as an *intent*: one hidden message in the space's own queue. It is applied only after every holder
 * has synced the intent. So the next home either has the intent and finishes the change, or has no trace of it.
 */
import type { Random } from '../../../runtime/index.ts';
import { type ExtendedQueue, RESERVED_SOURCES } from '../../../broker/federation/index.ts';
import { IdSet, type Message, type ReadonlyIdSet } from '../../../broker/model/index.ts';
import type { Answer, Command, Ranges, Write } from '../model/index.ts';
import { bytesOf, idsOf, jsonMessage, rangesOf } from '../model/index.ts';
import { type CachedAnswer, IdempotencyCache } from './idempotency-cache.ts';
import { readAll } from './reading.ts';
import type { TupleIndex } from './tuple-index.ts';
import type { Job } from './job-queue.ts';

/** The body of an intent's message. This JSON is part of the data directory's format. */
interface Intent {
  readonly key: string;
  /** Present only if the key is a client's label. */
  readonly digest: string | undefined;
  readonly answer: Answer;
  readonly takes: Ranges;
  readonly writes: readonly Write[];
  /** The id of the first tuple that is written. The others follow it. */
  readonly first: readonly [source: number, counter: number];
}

interface Change {
  readonly intent: Intent;
  readonly message: Message;
  readonly cached: CachedAnswer;
  readonly takes: ReadonlyIdSet;
}

const REMEMBERED_TAKES = 50_000;

/** Intents are told from tuples by their ids, whose sources lie in the range that queues reserve for extensions. */
export function intentsAmong(ids: ReadonlyIdSet): IdSet {
  const intents = new IdSet();
  for (const [source, counters] of ids.sources)
    if (source < RESERVED_SOURCES) counters.forEach((start, end) => intents.add(source, start, end));
  return intents;
}

export class IntentLog {
  /** The tuples that pending changes will remove. */
  readonly promised = new IdSet();
  /** The promised tuples that an update will replace. They stay readable until then, so readers see no gap. */
  readonly replaced = new IdSet();
  /** What the pending changes will write, which counts against the space's maximum size. */
  readonly growth = { tuples: 0, bytes: 0 };
  /** Brokers confirm unlabelled answers at once. Those have their own cache, so they can't evict labelled ones. */
  private readonly labelled: IdempotencyCache;
  private readonly unlabelled: IdempotencyCache;
  private readonly intentSource: number;
  private readonly tupleSource: number;
  private intentCount = 0;
  private tupleCount = 0;
  private readonly seen = new IdSet();
  private unread: IdSet;
  private stored: Change[] = [];
  /** The tuples that this home has recently removed, in two generations so that the older can be dropped at once. */
  private taken = [new IdSet(), new IdSet()] as const;

  constructor(
    private readonly queue: ExtendedQueue,
    private readonly index: TupleIndex,
    random: Random,
    /** Called when there is work for `apply` or `readLate`. */
    private readonly changed: () => void,
  ) {
    this.labelled = new IdempotencyCache(queue);
    this.unlabelled = new IdempotencyCache(queue);
    this.intentSource = random.below(RESERVED_SOURCES);
    this.tupleSource = RESERVED_SOURCES + random.below(2 ** 53 - RESERVED_SOURCES);
    this.unread = intentsAmong(queue.copy.held);
  }

  /** Returns the ids that may become ready for consumers, which excludes intents and promised tuples. */
  admit(ids: ReadonlyIdSet): ReadonlyIdSet {
    const intents = intentsAmong(ids);
    const fresh = intents.without(this.seen);
    fresh.remove(this.intentSource, 0, this.intentCount);
    this.unread.addAll(fresh);
    if (fresh.size > 0) this.changed();
    return ids.without(intents, this.promised);
  }

  recall({ id, label }: Command): CachedAnswer | undefined {
    return label === undefined ? this.unlabelled.get(id) : this.labelled.get(label.key);
  }

  /** Whether an intent that this home hasn't read yet may be the one that removed these tuples. */
  mayYetExplain(ids: ReadonlyIdSet): boolean {
    return !this.hasTaken(ids) && this.unread.size + intentsAmong(this.queue.expected()).size > 0;
  }

  received(ids: readonly string[]): void {
    this.unlabelled.forget(ids);
  }

  commit(
    { id, label }: Command,
    takes: ReadonlyIdSet,
    writes: readonly Write[],
    answer: Answer,
  ): CachedAnswer {
    const first = [this.tupleSource, this.tupleCount] as const;
    const key = label?.key ?? id;
    const intent = { key, digest: label?.digest, answer, takes: rangesOf(takes), writes, first };
    this.tupleCount += writes.length;
    const change = this.changeOf(this.intentSource, this.intentCount++, intent, jsonMessage('', intent), 0);
    this.cacheFor(intent).add(intent.key, change.cached);
    this.begin(change);
    return change.cached;
  }

  /**
   * Applies the changes whose intents are stored. A home in the minority removes nothing, since the majority may give
   * the same tuple to another client. Nor does it write for a broker that it has lost, which will ask the majority.
   */
  *apply(): Job {
    const { queue } = this;
    const isPaused = this.stored.length > 0 && queue.isPaused;
    const isDue = ({ takes, cached }: Change): boolean =>
      !isPaused || (takes.size === 0 && cached.waiting?.some(({ request }) => !request.isOver) === true);
    const due = this.stored.filter(isDue);
    this.stored = this.stored.filter((change) => !isDue(change));
    for (const { intent, cached, takes } of due) {
      yield* this.index.forget(takes);
      const [source, first] = intent.first;
      for (const [at, { tuple, ttlMs }] of intent.writes.entries()) {
        queue.add(source, first + at, jsonMessage(queue.name, tuple, ttlMs));
        yield;
      }
      // Settling comes after the writes, so that any copy that lacks the taken tuples has the written ones.
      queue.settle(takes);
      if (this.taken[0].size > REMEMBERED_TAKES) this.taken = [new IdSet(), this.taken[0]];
      this.taken[0].addAll(takes);
      this.promised.removeAll(takes);
      this.replaced.removeAll(takes);
      this.count(intent, -1);
      // A late intent is never applied, so the written tuples themselves must be stored before the answer.
      if (intent.writes.length > 0) queue.whenStored(() => finish(cached));
      else finish(cached);
    }
  }

  /** Run by a new home: caches the answers of the earlier homes, and finishes the changes that they had begun. */
  *takeOver(): Job {
    const changes = yield* this.readIntents();
    const kept = new Map<string, Change>();
    const claimed = new IdSet();
    // Newest first: if a home died before it had copied an intent, a later intent may conflict, and wins.
    for (const change of changes.toReversed()) {
      const { intent, takes } = change;
      const isOvertaken =
        !this.isMade(change) && (takes.intersect(claimed).size > 0 || this.isOutrun(change));
      if (kept.has(intent.key) || isOvertaken) this.discard(change);
      else kept.set(intent.key, change);
      if (kept.get(intent.key) === change) claimed.addAll(takes);
      yield;
    }
    for (const change of Array.from(kept.values()).reverse()) {
      this.cacheFor(change.intent).add(change.intent.key, change.cached);
      if (this.isMade(change)) this.queue.whenStored(() => finish(change.cached));
      else this.begin(change);
      yield;
    }
  }

  /**
   * Reads the intents of a copy that has come back after the takeover. One whose change wasn't made is discarded. Its
   * client may have been served by this home since, so applying it could remove a tuple that nobody gets.
   */
  *readLate(): Job {
    if (this.unread.size === 0) return;
    for (const change of yield* this.readIntents()) {
      const { intent, cached, takes } = change;
      const cache = this.cacheFor(intent);
      // A take also looks made if this home has given its tuple to another client.
      const isAnothers = intent.writes.length === 0 && intent.answer.result?.tuple && this.hasTaken(takes);
      if (this.isMade(change) && !isAnothers && cache.get(intent.key) === undefined)
        cache.add(intent.key, { ...cached, waiting: undefined });
      else this.discard(change);
      yield;
    }
  }

  /** Called with ids that the queue has settled. */
  leave(ids: ReadonlyIdSet): void {
    this.seen.removeAll(ids);
  }

  stop(): void {
    this.labelled.stop();
    this.unlabelled.stop();
  }

  private cacheFor({ digest }: Intent): IdempotencyCache {
    return digest === undefined ? this.unlabelled : this.labelled;
  }

  private changeOf(source: number, counter: number, intent: Intent, message: Message, ageMs: number): Change {
    const { digest } = intent;
    const [answer, sinceMs] = [JSON.stringify(intent.answer), this.queue.now() - ageMs];
    const cached = { source, counter, digest, answer, bytes: message.size, sinceMs, waiting: [] };
    return { intent, message, cached, takes: idsOf(intent.takes) };
  }

  private begin(change: Change): void {
    const { intent, message, cached, takes } = change;
    this.promised.addAll(takes);
    if (intent.writes.length > 0 && intent.answer.result?.tuple) this.replaced.addAll(takes);
    this.count(intent, 1);
    this.queue.withdraw(takes);
    this.queue.keep(cached.source, cached.counter, message);
    this.queue.whenStored(() => {
      this.stored.push(change);
      this.changed();
    });
  }

  private count({ writes }: Intent, sign: 1 | -1): void {
    this.growth.tuples += sign * writes.length;
    for (const { tuple } of writes) this.growth.bytes += sign * bytesOf(tuple);
  }

  private *readIntents(): Job<Change[]> {
    const { copy } = this.queue;
    const changes: Change[] = [];
    const unread = this.unread.without(this.seen);
    this.unread = new IdSet();
    yield* readAll(copy, unread, (source, counter, message) => {
      const intent = JSON.parse(message.body.toString()) as Intent;
      this.seen.add(source, counter);
      changes.push(this.changeOf(source, counter, intent, message, copy.stamped(source, counter).ageMs));
    });
    return changes;
  }

  private unwritten({ first: [source, counter], writes }: Intent): number {
    const { copy } = this.queue;
    const missing = IdSet.of(source, counter, counter + writes.length).without(copy.held, copy.settled);
    return missing.size === 0 ? 0 : missing.without(this.queue.expected()).size;
  }

  private hasTaken(ids: ReadonlyIdSet): boolean {
    return this.taken.some((taken) => ids.intersect(taken).size > 0);
  }

  private isMade({ intent, takes }: Change): boolean {
    return takes.without(this.queue.copy.settled).size === 0 && this.unwritten(intent) === 0;
  }

  /** Whether another change has removed the tuple that this one was going to replace. */
  private isOutrun({ intent, takes }: Change): boolean {
    const isUntouched = intent.writes.length > 0 && this.unwritten(intent) === intent.writes.length;
    return isUntouched && takes.intersect(this.queue.copy.settled).size > 0;
  }

  private discard({ cached }: Change): void {
    this.queue.settle(IdSet.of(cached.source, cached.counter));
  }
}

function finish(cached: CachedAnswer): void {
  const { waiting = [] } = cached;
  cached.waiting = undefined;
  for (const { answer } of waiting) answer();
}
