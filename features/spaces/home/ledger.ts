/**
 * Makes a change all at once and only once, whatever happens to the home. The change is first kept as a note: one
 * message in the space's own queue, which no client sees. Nothing is done until every holder has synced the note.
 * So the next home either has the note, and finishes the change, or has no trace of the change at all.
 */
import type { Random } from '../../../runtime/index.ts';
import { type ExtendedQueue, RESERVED_SOURCES } from '../../../broker/federation/index.ts';
import { IdSet, type Message, type ReadonlyIdSet } from '../../../broker/model/index.ts';
import {
  type Answer,
  type Ask,
  bytesOf,
  idsOf,
  jsonMessage,
  type Ranges,
  rangesOf,
  type Write,
} from '../model/index.ts';
import { type Memo, Memos } from './idempotency-cache.ts';
import { readAll } from './reading.ts';
import type { Stock } from './tuple-index.ts';
import type { Work } from './worker.ts';

/** A note's body. It is part of the data directory's format. */
interface Note {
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
  readonly note: Note;
  readonly message: Message;
  readonly memo: Memo;
  readonly takes: ReadonlyIdSet;
}

const REMEMBERED_TAKES = 50_000;

const writtenBy = ({ first: [source, counter], writes }: Note): IdSet =>
  IdSet.of(source, counter, counter + writes.length);

export function notesAmong(ids: ReadonlyIdSet): IdSet {
  const notes = new IdSet();
  for (const [source, counters] of ids.sources)
    if (source < RESERVED_SOURCES) counters.forEach((start, end) => notes.add(source, start, end));
  return notes;
}

export class Ledger {
  /** The tuples that are taken by changes that aren't made yet. */
  readonly promised = new IdSet();
  /** Those of them that an update replaces. They can be read until then, so that there is never a gap. */
  readonly replaced = new IdSet();
  /** What those changes will write. */
  readonly growth = { tuples: 0, bytes: 0 };
  /** A door says when it has its answer, so those needn't crowd out the ones that clients may ask for. */
  private readonly ofClients: Memos;
  private readonly ofDoors: Memos;
  private readonly noteSource: number;
  private readonly tupleSource: number;
  private notes = 0;
  private tuples = 0;
  private readonly seen = new IdSet();
  private unread: IdSet;
  private stored: Change[] = [];
  /** What this home's latest changes took, and those before them. */
  private taken = [new IdSet(), new IdSet()] as const;

  constructor(
    private readonly queue: ExtendedQueue,
    private readonly stock: Stock,
    random: Random,
    /** There is something for `apply` or `readLate`. */
    private readonly changed: () => void,
  ) {
    this.ofClients = new Memos(queue);
    this.ofDoors = new Memos(queue);
    this.noteSource = random.below(RESERVED_SOURCES);
    this.tupleSource = RESERVED_SOURCES + random.below(2 ** 53 - RESERVED_SOURCES);
    this.unread = notesAmong(queue.copy.held);
  }

  /** Notes and promised tuples never become ready. */
  admit(ids: ReadonlyIdSet): ReadonlyIdSet {
    const notes = notesAmong(ids);
    const fresh = notes.without(this.seen);
    fresh.remove(this.noteSource, 0, this.notes);
    this.unread.addAll(fresh);
    if (fresh.size > 0) this.changed();
    return ids.without(notes, this.promised);
  }

  recall({ id, label }: Ask): Memo | undefined {
    return label === undefined ? this.ofDoors.get(id) : this.ofClients.get(label.key);
  }

  /** Whether a note that it hasn't read yet may be what settled these. */
  mayYetExplain(ids: ReadonlyIdSet): boolean {
    return !this.hasTaken(ids) && this.unread.size + notesAmong(this.queue.expected()).size > 0;
  }

  received(ids: readonly string[]): void {
    this.ofDoors.forget(ids);
  }

  commit({ id, label }: Ask, takes: ReadonlyIdSet, writes: readonly Write[], answer: Answer): Memo {
    const first = [this.tupleSource, this.tuples] as const;
    const note = {
      key: label?.key ?? id,
      digest: label?.digest,
      answer,
      takes: rangesOf(takes),
      writes,
      first,
    };
    this.tuples += writes.length;
    const change = this.changeOf(this.noteSource, this.notes++, note, jsonMessage('', note), 0);
    this.memosFor(note).add(note.key, change.memo);
    this.begin(change);
    return change.memo;
  }

  /**
   * Makes the changes whose notes are stored. A minority takes nothing, since the majority may give it to another.
   * Nor does it write for a door that it has lost, which will ask the majority.
   */
  *apply(): Work {
    const { queue } = this;
    const isPaused = this.stored.length > 0 && queue.isPaused;
    const isDue = ({ takes, memo }: Change): boolean =>
      !isPaused || (takes.size === 0 && memo.waiting?.some(({ request }) => !request.isOver) === true);
    const due = this.stored.filter(isDue);
    this.stored = this.stored.filter((change) => !isDue(change));
    for (const { note, memo, takes } of due) {
      yield* this.stock.forget(takes);
      const [source, first] = note.first;
      for (const [at, { tuple, ttlMs }] of note.writes.entries()) {
        queue.add(source, first + at, jsonMessage(queue.name, tuple, ttlMs));
        yield;
      }
      // After the writes, so that a copy that has the one has the other.
      queue.settle(takes);
      if (this.taken[0].size > REMEMBERED_TAKES) this.taken = [new IdSet(), this.taken[0]];
      this.taken[0].addAll(takes);
      this.promised.removeAll(takes);
      this.replaced.removeAll(takes);
      this.count(note, -1);
      // A note that turns up late is never acted on, so what it writes must be safe before a client is told.
      if (note.writes.length > 0) queue.whenStored(() => finish(memo));
      else finish(memo);
    }
  }

  /** For a new home: remembers the answers of the earlier ones, and finishes what they had begun. */
  *takeOver(): Work {
    const changes = yield* this.readNotes();
    const kept = new Map<string, Change>();
    const claimed = new IdSet();
    // Newest first. A note loses to a later one if its home died before it had copied it.
    for (const change of changes.toReversed()) {
      const { note, takes } = change;
      const isOvertaken =
        !this.isMade(change) && (takes.intersect(claimed).size > 0 || this.isOutrun(change));
      if (kept.has(note.key) || isOvertaken) this.discard(change);
      else kept.set(note.key, change);
      if (kept.get(note.key) === change) claimed.addAll(takes);
      yield;
    }
    for (const change of Array.from(kept.values()).reverse()) {
      this.memosFor(change.note).add(change.note.key, change.memo);
      if (this.isMade(change)) this.queue.whenStored(() => finish(change.memo));
      else this.begin(change);
      yield;
    }
  }

  /**
   * Notes from a copy that has come back. One whose change wasn't made may never have been answered, and its
   * client has asked this home since: acting on it could take a tuple that nobody gets.
   */
  *readLate(): Work {
    if (this.unread.size === 0) return;
    for (const change of yield* this.readNotes()) {
      const { note, memo, takes } = change;
      const memos = this.memosFor(note);
      // A take looks made also when this home has given its tuple to another.
      const isAnothers = note.writes.length === 0 && note.answer.result?.tuple && this.hasTaken(takes);
      if (this.isMade(change) && !isAnothers && memos.get(note.key) === undefined)
        memos.add(note.key, { ...memo, waiting: undefined });
      else this.discard(change);
      yield;
    }
  }

  /** These have been settled. */
  leave(ids: ReadonlyIdSet): void {
    this.seen.removeAll(ids);
  }

  stop(): void {
    this.ofClients.stop();
    this.ofDoors.stop();
  }

  private memosFor({ digest }: Note): Memos {
    return digest === undefined ? this.ofDoors : this.ofClients;
  }

  private changeOf(source: number, counter: number, note: Note, message: Message, ageMs: number): Change {
    const { digest } = note;
    const [answer, sinceMs] = [JSON.stringify(note.answer), this.queue.now() - ageMs];
    const memo = { source, counter, digest, answer, bytes: message.size, sinceMs, waiting: [] };
    return { note, message, memo, takes: idsOf(note.takes) };
  }

  private begin(change: Change): void {
    const { note, message, memo, takes } = change;
    this.promised.addAll(takes);
    if (note.writes.length > 0 && note.answer.result?.tuple) this.replaced.addAll(takes);
    this.count(note, 1);
    this.queue.withdraw(takes);
    this.queue.keep(memo.source, memo.counter, message);
    this.queue.whenStored(() => {
      this.stored.push(change);
      this.changed();
    });
  }

  private count({ writes }: Note, sign: 1 | -1): void {
    this.growth.tuples += sign * writes.length;
    for (const { tuple } of writes) this.growth.bytes += sign * bytesOf(tuple);
  }

  private *readNotes(): Work<Change[]> {
    const { copy } = this.queue;
    const changes: Change[] = [];
    const unread = this.unread.without(this.seen);
    this.unread = new IdSet();
    yield* readAll(copy, unread, (source, counter, message) => {
      const note = JSON.parse(message.body.toString()) as Note;
      this.seen.add(source, counter);
      changes.push(this.changeOf(source, counter, note, message, copy.stamped(source, counter).ageMs));
    });
    return changes;
  }

  private unwritten(note: Note): number {
    const { copy } = this.queue;
    const missing = writtenBy(note).without(copy.held, copy.settled);
    return missing.size === 0 ? 0 : missing.without(this.queue.expected()).size;
  }

  private hasTaken(ids: ReadonlyIdSet): boolean {
    return this.taken.some((taken) => ids.intersect(taken).size > 0);
  }

  private isMade({ note, takes }: Change): boolean {
    return takes.without(this.queue.copy.settled).size === 0 && this.unwritten(note) === 0;
  }

  /** Whether another change has taken what this one was going to replace. */
  private isOutrun({ note, takes }: Change): boolean {
    const isUntouched = note.writes.length > 0 && this.unwritten(note) === note.writes.length;
    return isUntouched && takes.intersect(this.queue.copy.settled).size > 0;
  }

  private discard({ memo }: Change): void {
    this.queue.settle(IdSet.of(memo.source, memo.counter));
  }
}

function finish(memo: Memo): void {
  const { waiting = [] } = memo;
  memo.waiting = undefined;
  for (const { answer } of waiting) answer();
}
