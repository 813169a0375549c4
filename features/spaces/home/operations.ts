/** Carries out one request against the index and the intent log. `SpaceHome` decides when each request runs. */
import type { ExtensionCaller, ExtendedQueue, ExtensionCall } from '../../../broker/federation/index.ts';
import { IdSet, type ReadonlyIdSet } from '../../../broker/model/index.ts';
import {
  type Answer,
  type Command,
  bad,
  bytesOf,
  COMMIT_DIGEST,
  conflict,
  full,
  idsOf,
  LIMITS,
  nothing,
  REUSED_ID,
  type SpaceEvent,
  SpaceRefusal,
  type Template,
  type Tuple,
  Undecided,
  UNKNOWN_TRANSACTION,
  type Write,
} from '../model/index.ts';
import type { EventHistory } from './history.ts';
import type { IntentLog } from './intent-log.ts';
import type { CachedAnswer } from './idempotency-cache.ts';
import type { Entry, TupleIndex } from './tuple-index.ts';
import type { Job, JobQueue } from './job-queue.ts';

/** A command that hasn't been answered yet. */
export interface OpenRequest {
  readonly call: ExtensionCall;
  readonly command: Command;
  readonly template: Template;
  waits: boolean;
  /** Set once the request has been answered, or its client's broker is gone. */
  isOver: boolean;
  workedMs: number;
  /** How far an `events` request has read the history. */
  position?: number;
  /** Set if it was unknown whether some tuple matches. That fails the request only if no other match will do. */
  undecided?: Undecided | undefined;
}

/** A request that `waits` needs a match. One that is `blocked` needs a pending change, or the end of a pause. */
export type Outcome =
  | { readonly answer: Answer; readonly lent?: ReadonlyIdSet }
  | { readonly cached: CachedAnswer }
  | 'waits'
  | 'blocked';

const CANCELLED = 'the take with this requestId has been cancelled';
const NO_IDS: ReadonlyIdSet = new IdSet();

export class Operations {
  /** The labelled takes that have borrowed a tuple and not yet claimed it. A retry of one waits for its outcome. */
  private readonly borrowed = new Map<
    string,
    { readonly caller: ExtensionCaller; readonly ids: ReadonlyIdSet }
  >();

  constructor(
    private readonly queue: ExtendedQueue,
    private readonly index: TupleIndex,
    private readonly intentLog: IntentLog,
    private readonly history: EventHistory,
    private readonly jobs: JobQueue,
  ) {}

  /** `arrival` is a new tuple that is known to match, which saves the search. */
  *perform(request: OpenRequest, arrival: Entry | undefined): Job<Outcome> {
    const { command } = request;
    const cached = this.intentLog.recall(command);
    if (cached !== undefined) {
      if (cached.digest === command.label?.digest) return { cached };
      throw conflict(REUSED_ID);
    }
    switch (command.op) {
      case 'events':
        return yield* this.events(request);
      case 'commit':
        return command.claims === undefined ? this.commit(request) : this.claim(request, command.claims);
      case 'recall': {
        const message = command.label?.digest === COMMIT_DIGEST ? UNKNOWN_TRANSACTION : CANCELLED;
        const refusal = { problem: 'not_found', message } as const;
        return { cached: this.intentLog.commit(command, NO_IDS, [], { refusal }) };
      }
      case 'read':
      case 'scan':
      case 'count':
        return yield* this.look(request, arrival);
      default:
        if (this.queue.isPaused) return this.paused(request);
        if (command.label !== undefined && this.borrowed.has(command.label.key)) return 'blocked';
        return yield* this.remove(request, arrival);
    }
  }

  /** Forgets the takes whose tuples have been settled or given back. */
  sweep(): void {
    for (const [key, { caller, ids }] of this.borrowed)
      if (ids.intersect(caller.unacked).size === 0) this.borrowed.delete(key);
  }

  isReady({ source, counter, dueMs }: Entry): boolean {
    return this.queue.ready.has(source, counter) && (dueMs === Infinity || dueMs > this.queue.now());
  }

  /** Tests a tuple against the request's template. Throws once the request has used up its share of time. */
  matches(request: OpenRequest, tuple: Tuple): boolean {
    const startMs = this.jobs.workedMs;
    let matches = false;
    try {
      matches = request.template.matches(tuple);
    } catch (error) {
      if (!(error instanceof Undecided)) throw error;
      request.undecided = error;
    }
    request.workedMs += this.jobs.workedMs - startMs;
    if (request.workedMs <= LIMITS.workMs) return matches;
    throw bad(
      `the search took over ${LIMITS.workMs} ms: narrow it with a value in one of the template's fields`,
    );
  }

  /** Visits the matches until `visit` returns false. */
  private *search(request: OpenRequest, among: Entry | undefined, visit: (entry: Entry) => boolean): Job {
    request.undecided = undefined;
    if (among !== undefined) return void visit(among);
    for (const entry of this.index.byField.candidates(request.template)) {
      if (request.isOver) return;
      const isVisible = this.isReady(entry) || this.intentLog.replaced.has(entry.source, entry.counter);
      if (isVisible && this.matches(request, entry.tuple) && !visit(entry)) return;
      yield;
    }
  }

  private *look(request: OpenRequest, arrival: Entry | undefined): Job<Outcome> {
    const { op, limit = LIMITS.results } = request.command;
    const tuples: Tuple[] = [];
    let [count, bytes] = [0, 0];
    yield* this.search(request, op === 'read' ? arrival : undefined, (entry) => {
      count++;
      if (op === 'count') return true;
      bytes += entry.bytes;
      if (count > limit || bytes > LIMITS.resultBytes) return false;
      tuples.push(entry.tuple);
      return op === 'scan';
    });
    if (count === 0) return this.noMatch(request);
    if (op === 'read') return { answer: { result: { tuple: tuples[0] as Tuple } } };
    if (request.undecided !== undefined) throw request.undecided;
    if (op === 'count') return { answer: { result: { count } } };
    return { answer: { result: count > tuples.length ? { tuples, truncated: true } : { tuples } } };
  }

  private *remove(request: OpenRequest, arrival: Entry | undefined): Job<Outcome> {
    const { command } = request;
    const found = new IdSet();
    let last: Entry | undefined;
    let isContended = false;
    yield* this.search(request, arrival, (entry) => {
      if (this.intentLog.replaced.has(entry.source, entry.counter)) {
        isContended = true;
        return true;
      }
      found.add(entry.source, entry.counter);
      last = entry;
      return command.op === 'delete';
    });
    // A match is being updated, and its replacement may match too, so the request waits for that update.
    if (request.isOver || (isContended && (command.op === 'delete' || last === undefined))) return 'blocked';
    // An AMQP consumer may have received some of the matches while the search was paused.
    const takes = found.intersect(this.queue.ready);
    if (last === undefined || takes.size === 0) return this.noMatch(request);
    if (command.op === 'delete' && request.undecided !== undefined) throw request.undecided;
    const answer =
      command.op === 'delete'
        ? { result: { count: takes.size } }
        : { result: { tuple: last.tuple }, ttlMs: this.index.ownTtlLeftMs(last) };
    if (command.borrows) {
      if (command.label) this.borrowed.set(command.label.key, { caller: request.call.caller, ids: takes });
      return { answer, lent: takes };
    }
    const { writes = [] } = command;
    this.checkRoom(writes, takes);
    return { cached: this.intentLog.commit(command, takes, writes, answer) };
  }

  private noMatch({ command, waits, undecided }: OpenRequest): Outcome {
    if (waits) return 'waits';
    if (undecided !== undefined) throw undecided;
    return { answer: { result: nothing(command.op) } };
  }

  private commit(request: OpenRequest): Outcome {
    const { command, call } = request;
    const { writes = [] } = command;
    const takes = idsOf(command.takes ?? []);
    if (takes.size > 0 && this.queue.isPaused) return this.paused(request);
    if (takes.without(call.caller.unacked).size + takes.intersect(this.intentLog.promised).size > 0) {
      const cause = 'the space was deleted, or another client took it while this broker was cut off';
      throw conflict(`a tuple that the transaction took is gone: ${cause}`);
    }
    if (!command.putsBack) this.checkRoom(writes, takes);
    return { cached: this.intentLog.commit(command, takes, writes, { result: { count: writes.length } }) };
  }

  /**
   * The second step of a take. The tuple needn't still be on loan, nor even be held here: an earlier home that is now
   * cut off may have made this very change. So a claim is refused only if another client has removed the tuple.
   */
  private claim(request: OpenRequest, answer: Answer): Outcome {
    const takes = idsOf(request.command.takes ?? []);
    if (this.queue.isPaused) return this.paused(request);
    if (takes.intersect(this.intentLog.promised).size > 0) return 'blocked';
    if (takes.intersect(this.queue.copy.settled).size === 0)
      return { cached: this.intentLog.commit(request.command, takes, [], answer) };
    if (this.intentLog.mayYetExplain(takes)) return 'blocked';
    throw conflict('another client has taken the tuple');
  }

  private *events(request: OpenRequest): Job<Outcome> {
    const { history } = this;
    const { on = ['write', 'delete'], limit = LIMITS.results, cursor } = request.command;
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
    missed ||= request.undecided !== undefined;
    if (request.waits && events.length === 0 && !missed) return 'waits';
    return { answer: { result: { events, cursor: history.cursor(position), missed } } };
  }

  private paused({ waits }: OpenRequest): Outcome {
    if (waits) return 'blocked';
    const cause = "its home can't reach a majority of the brokers, so nothing can be taken";
    throw new SpaceRefusal('unavailable', `the space is paused: ${cause}`);
  }

  private checkRoom(writes: readonly Write[], takes: ReadonlyIdSet): void {
    const { overflow = 'drop-head', maxLength = Infinity, maxBytes = Infinity } = this.queue.settings;
    if (overflow === 'drop-head' || writes.length === 0) return;
    const { index } = this;
    const { growth } = this.intentLog;
    const tuples = writes.length - takes.size;
    const bytes = writes.reduce((sum, { tuple }) => sum + bytesOf(tuple), -index.bytesIn(takes));
    if (tuples > 0 && index.byField.all.size + growth.tuples + tuples > maxLength)
      throw full(`the space is full: it holds at most ${maxLength} tuples`);
    if (bytes > 0 && index.bytes + growth.bytes + bytes > maxBytes)
      throw full(`the space is full: it holds at most ${maxBytes} bytes`);
  }
}
