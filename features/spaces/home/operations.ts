/** What each operation does to a space, given its turn. */
import type { Asker, ExtendedQueue, Question } from '../../../broker/federation/index.ts';
import { IdSet, type ReadonlyIdSet } from '../../../broker/model/index.ts';
import {
  type Answer,
  type Ask,
  bad,
  bytesOf,
  CANCELLED,
  COMMIT_DIGEST,
  idsOf,
  MAX_RESULT_BYTES,
  MAX_RESULTS,
  MAX_WORK_MS,
  nothing,
  type SpaceEvent,
  SpaceRefusal,
  type Template,
  type Tuple,
  Undecided,
  UNKNOWN_TRANSACTION,
  type Write,
} from '../model/index.ts';
import type { History } from './history.ts';
import type { Ledger } from './ledger.ts';
import type { Memo } from './idempotency-cache.ts';
import type { Entry, Stock } from './tuple-index.ts';
import type { Work, Worker } from './worker.ts';

/** An ask that hasn't been answered. */
export interface Request {
  readonly question: Question;
  readonly ask: Ask;
  readonly template: Template;
  waits: boolean;
  /** It has been answered, or its door is gone. */
  isOver: boolean;
  workedMs: number;
  /** How far it has looked through the events. */
  position?: number;
  /** It has passed over a tuple that may match. That is no reason to refuse it if one other match will do. */
  doubt?: Undecided | undefined;
}

/** `waits`: for a match. `blocked`: until a change is made, or the space isn't paused any more. */
export type Outcome =
  { readonly answer: Answer; readonly lent?: ReadonlyIdSet } | { readonly memo: Memo } | 'waits' | 'blocked';

const NO_IDS: ReadonlyIdSet = new IdSet();

export class Operations {
  /** By their labels, the takes that have borrowed a tuple and not claimed it yet. A retry waits for the outcome. */
  private readonly halfTaken = new Map<string, { readonly asker: Asker; readonly ids: ReadonlyIdSet }>();

  constructor(
    private readonly queue: ExtendedQueue,
    private readonly stock: Stock,
    private readonly ledger: Ledger,
    private readonly history: History,
    private readonly worker: Worker,
  ) {}

  /** `arrival` is a tuple that is known to match. */
  *perform(request: Request, arrival: Entry | undefined): Work<Outcome> {
    const { ask } = request;
    const memo = this.ledger.recall(ask);
    if (memo !== undefined) {
      if (memo.digest === ask.label?.digest) return { memo };
      throw new SpaceRefusal('conflict', 'this requestId has been used for a different request');
    }
    switch (ask.op) {
      case 'events':
        return yield* this.events(request);
      case 'commit':
        return ask.claims === undefined ? this.commit(request) : this.claim(request, ask.claims);
      case 'recall': {
        const message = ask.label?.digest === COMMIT_DIGEST ? UNKNOWN_TRANSACTION : CANCELLED;
        const refusal = { problem: 'not_found', message } as const;
        return { memo: this.ledger.commit(ask, NO_IDS, [], { refusal }) };
      }
      case 'read':
      case 'scan':
      case 'count':
        return yield* this.look(request, arrival);
      default:
        if (this.queue.isPaused) return this.paused(request);
        if (ask.label !== undefined && this.halfTaken.has(ask.label.key)) return 'blocked';
        return yield* this.remove(request, arrival);
    }
  }

  /** Forgets the takes whose tuples have been settled or given back. */
  sweep(): void {
    for (const [key, { asker, ids }] of this.halfTaken)
      if (ids.intersect(asker.inHand).size === 0) this.halfTaken.delete(key);
  }

  isReady({ source, counter, dueMs }: Entry): boolean {
    return this.queue.ready.has(source, counter) && (dueMs === Infinity || dueMs > this.queue.now());
  }

  /** Throws once the request has had its share of the home's time. */
  matches(request: Request, tuple: Tuple): boolean {
    const startMs = this.worker.workedMs;
    let matches = false;
    try {
      matches = request.template.matches(tuple);
    } catch (error) {
      if (!(error instanceof Undecided)) throw error;
      request.doubt = error;
    }
    request.workedMs += this.worker.workedMs - startMs;
    if (request.workedMs <= MAX_WORK_MS) return matches;
    throw bad(
      `the search took over ${MAX_WORK_MS} ms: narrow it with a value in one of the template's fields`,
    );
  }

  /** Visits the matches until `visit` returns false. */
  private *search(request: Request, among: Entry | undefined, visit: (entry: Entry) => boolean): Work {
    request.doubt = undefined;
    if (among !== undefined) return void visit(among);
    for (const entry of this.stock.lookup.candidates(request.template)) {
      if (request.isOver) return;
      const isVisible = this.isReady(entry) || this.ledger.replaced.has(entry.source, entry.counter);
      if (isVisible && this.matches(request, entry.tuple) && !visit(entry)) return;
      yield;
    }
  }

  private *look(request: Request, arrival: Entry | undefined): Work<Outcome> {
    const { op, limit = MAX_RESULTS } = request.ask;
    const tuples: Tuple[] = [];
    let [count, bytes] = [0, 0];
    yield* this.search(request, op === 'read' ? arrival : undefined, (entry) => {
      count++;
      if (op === 'count') return true;
      bytes += entry.bytes;
      if (count > limit || bytes > MAX_RESULT_BYTES) return false;
      tuples.push(entry.tuple);
      return op === 'scan';
    });
    if (count === 0) return this.noMatch(request);
    if (op === 'read') return { answer: { result: { tuple: tuples[0] as Tuple } } };
    if (request.doubt !== undefined) throw request.doubt;
    if (op === 'count') return { answer: { result: { count } } };
    return { answer: { result: count > tuples.length ? { tuples, truncated: true } : { tuples } } };
  }

  private *remove(request: Request, arrival: Entry | undefined): Work<Outcome> {
    const { ask } = request;
    const found = new IdSet();
    let last: Entry | undefined;
    let isContended = false;
    yield* this.search(request, arrival, (entry) => {
      if (this.ledger.replaced.has(entry.source, entry.counter)) {
        isContended = true;
        return true;
      }
      found.add(entry.source, entry.counter);
      last = entry;
      return ask.op === 'delete';
    });
    // What an update puts in the place of a match may match as well.
    if (request.isOver || (isContended && (ask.op === 'delete' || last === undefined))) return 'blocked';
    // A consumer may have got some while the search paused.
    const takes = found.intersect(this.queue.ready);
    if (last === undefined || takes.size === 0) return this.noMatch(request);
    if (ask.op === 'delete' && request.doubt !== undefined) throw request.doubt;
    const answer =
      ask.op === 'delete'
        ? { result: { count: takes.size } }
        : { result: { tuple: last.tuple }, ttlMs: this.stock.ownTtlLeftMs(last) };
    if (ask.borrows) {
      if (ask.label) this.halfTaken.set(ask.label.key, { asker: request.question.asker, ids: takes });
      return { answer, lent: takes };
    }
    const { writes = [] } = ask;
    this.checkRoom(writes, takes);
    return { memo: this.ledger.commit(ask, takes, writes, answer) };
  }

  private noMatch({ ask, waits, doubt }: Request): Outcome {
    if (waits) return 'waits';
    if (doubt !== undefined) throw doubt;
    return { answer: { result: nothing(ask.op) } };
  }

  private commit(request: Request): Outcome {
    const { ask, question } = request;
    const { writes = [] } = ask;
    const takes = idsOf(ask.takes ?? []);
    if (takes.size > 0 && this.queue.isPaused) return this.paused(request);
    if (takes.without(question.asker.inHand).size + takes.intersect(this.ledger.promised).size > 0) {
      const cause = 'the space was deleted, or another client took it while this broker was cut off';
      throw new SpaceRefusal('conflict', `a tuple that the transaction took is gone: ${cause}`);
    }
    if (!ask.putsBack) this.checkRoom(writes, takes);
    return { memo: this.ledger.commit(ask, takes, writes, { result: { count: writes.length } }) };
  }

  /**
   * The tuple needn't be in the door's hand, nor even here. An earlier home that is cut off may have made this very
   * change, so it is refused only if another has removed the tuple.
   */
  private claim(request: Request, answer: Answer): Outcome {
    const takes = idsOf(request.ask.takes ?? []);
    if (this.queue.isPaused) return this.paused(request);
    if (takes.intersect(this.ledger.promised).size > 0) return 'blocked';
    if (takes.intersect(this.queue.copy.settled).size === 0)
      return { memo: this.ledger.commit(request.ask, takes, [], answer) };
    if (this.ledger.mayYetExplain(takes)) return 'blocked';
    throw new SpaceRefusal('conflict', 'another client has taken the tuple');
  }

  private *events(request: Request): Work<Outcome> {
    const { history } = this;
    const { on = ['write', 'delete'], limit = MAX_RESULTS, cursor } = request.ask;
    const events: SpaceEvent[] = [];
    let position = request.position ?? history.position(cursor);
    let missed = false;
    for (const end = history.end; position < end && events.length < limit; position++) {
      missed ||= position < history.first;
      position = Math.max(position, history.first);
      const event = history.at(position);
      if (event === undefined) break;
      if (on.includes(event.type) && this.matches(request, event.tuple)) events.push(event);
      yield;
    }
    request.position = position;
    missed ||= request.doubt !== undefined;
    if (request.waits && events.length === 0 && !missed) return 'waits';
    return { answer: { result: { events, cursor: history.cursor(position), missed } } };
  }

  private paused({ waits }: Request): Outcome {
    if (waits) return 'blocked';
    throw new SpaceRefusal(
      'unavailable',
      "the space is paused: its home can't reach a majority of the brokers, so nothing can be taken",
    );
  }

  private checkRoom(writes: readonly Write[], takes: ReadonlyIdSet): void {
    const { overflow = 'drop-head', maxLength = Infinity, maxBytes = Infinity } = this.queue.settings;
    if (overflow === 'drop-head' || writes.length === 0) return;
    const { stock } = this;
    const { growth } = this.ledger;
    const tuples = writes.length - takes.size;
    const bytes = writes.reduce((sum, { tuple }) => sum + bytesOf(tuple), -stock.weigh(takes));
    if (tuples > 0 && stock.lookup.all.size + growth.tuples + tuples > maxLength)
      throw new SpaceRefusal('full', `the space is full: it holds at most ${maxLength} tuples`);
    if (bytes > 0 && stock.bytes + growth.bytes + bytes > maxBytes)
      throw new SpaceRefusal('full', `the space is full: it holds at most ${maxBytes} bytes`);
  }
}
