/**
 * Makes a change all at once and only once, whatever happens to the home. The change is first kept as a note: one
 * message in the space's own queue, which no client sees. Nothing is done until every holder has synced the note.
 * So the next home either has the note, and finishes the change, or has no trace of the change at all.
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

/** A note's body. It is part of the data directory's format. */
interface Intent {
  readonly key: string;
  /** If the key is a client's. */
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

export function intentsAmong(ids: ReadonlyIdSet): IdSet {
  const intents = new IdSet();
  for (const [source, counters] of ids.sources)
    if (source < RESERVED_SOURCES) counters.forEach((start, end) => intents.add(source, start, end));
  return intents;
}

export class IntentLog {
  /** The tuples that are taken by changes that aren't made yet. */
  readonly promised = new IdSet();
  /** Those of them that an update replaces. They can be read until then, so that there is never a gap. */
  readonly replaced = new IdSet();
  /** What those changes will write. */
  readonly growth = { tuples: 0, bytes: 0 };
  /** A door says when it has its answer, so those needn't crowd out the ones that clients may ask for. */
  private readonly labelled: IdempotencyCache;
  private readonly unlabelled: IdempotencyCache;
  private readonly intentSource: number;
  private readonly tupleSource: number;
  private intentCount = 0;
  private tupleCount = 0;
  private readonly seen = new IdSet();
  private unread: IdSet;
  private stored: Change[] = [];
  /** What this home's latest changes took, and those before them. */
  private taken = [new IdSet(), new IdSet()] as const;

  constructor(
    private readonly queue: ExtendedQueue,
    private readonly index: TupleIndex,
    random: Random,
    /** There is something for `apply` or `readLate`. */
    private readonly changed: () => void,
  ) {
    this.labelled = new IdempotencyCache(queue);
    this.unlabelled = new IdempotencyCache(queue);
    this.intentSource = random.below(RESERVED_SOURCES);
    this.tupleSource = RESERVED_SOURCES + random.below(2 ** 53 - RESERVED_SOURCES);
    this.unread = intentsAmong(queue.copy.held);
  }

  /** Notes and promised tuples never become ready. */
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

  /** Whether a note that it hasn't read yet may be what settled these. */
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
   * Makes the changes whose notes are stored. A minority takes nothing, since the majority may give it to another.
   * Nor does it write for a door that it has lost, which will ask the majority.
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
      // After the writes, so that a copy that has the one has the other.
      queue.settle(takes);
      if (this.taken[0].size > REMEMBERED_TAKES) this.taken = [new IdSet(), this.taken[0]];
      this.taken[0].addAll(takes);
      this.promised.removeAll(takes);
      this.replaced.removeAll(takes);
      this.count(intent, -1);
      // A note that turns up late is never acted on, so what it writes must be safe before a client is told.
      if (intent.writes.length > 0) queue.whenStored(() => finish(cached));
      else finish(cached);
    }
  }

  /** For a new home: remembers the answers of the earlier ones, and finishes what they had begun. */
  *takeOver(): Job {
    const changes = yield* this.readIntents();
    const kept = new Map<string, Change>();
    const claimed = new IdSet();
    // Newest first. A note loses to a later one if its home died before it had copied it.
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
   * Notes from a copy that has come back. One whose change wasn't made may never have been answered, and its
   * client has asked this home since: acting on it could take a tuple that nobody gets.
   */
  *readLate(): Job {
    if (this.unread.size === 0) return;
    for (const change of yield* this.readIntents()) {
      const { intent, cached, takes } = change;
      const cache = this.cacheFor(intent);
      // A take looks made also when this home has given its tuple to another.
      const isAnothers = intent.writes.length === 0 && intent.answer.result?.tuple && this.hasTaken(takes);
      if (this.isMade(change) && !isAnothers && cache.get(intent.key) === undefined)
        cache.add(intent.key, { ...cached, waiting: undefined });
      else this.discard(change);
      yield;
    }
  }

  /** These have been settled. */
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

  /** Whether another change has taken what this one was going to replace. */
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
