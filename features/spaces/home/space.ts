import { messageOf, type Runtime } from '../../../runtime/index.ts';
import type { Asker, ExtendedQueue, Extension, Question } from '../../../broker/federation/index.ts';
import type { ReadonlyIdSet } from '../../../broker/model/index.ts';
import {
  type Ask,
  compileTemplate,
  type CompileXPath,
  encode,
  sliceMs,
  SpaceRefusal,
} from '../model/index.ts';
import { History } from './history.ts';
import { Ledger, notesAmong } from './ledger.ts';
import type { Memo } from './idempotency-cache.ts';
import { Operations, type Request } from './operations.ts';
import { Requests } from './requests.ts';
import { type Entry, Stock } from './tuple-index.ts';
import { type Work, Worker } from './worker.ts';

/** How often a new home looks whether the messages that it lacked have come. */
const FETCH_POLL_MS = 10;

/** A space at its home. It decides when each request has its turn. */
export class SpaceHome implements Extension {
  private readonly worker: Worker;
  private readonly stock: Stock;
  private readonly ledger: Ledger;
  private readonly history: History;
  private readonly operations: Operations;
  private readonly requests = new Requests();
  private readonly changed: () => void;
  private isOpen = false;

  constructor(
    private readonly queue: ExtendedQueue,
    private readonly runtime: Runtime,
    private readonly compileXPath: CompileXPath,
  ) {
    const { held } = queue.copy;
    this.worker = new Worker(queue, () => sliceMs(runtime.clock));
    this.changed = this.worker.batch(() => this.follow());
    this.history = new History(runtime.random.bytes(9).toString('base64url'), queue.inherited.size === 0);
    this.stock = new Stock(queue, held.without(notesAmong(held)), this.history, this.worker, this.changed);
    this.ledger = new Ledger(queue, this.stock, runtime.random, this.changed);
    this.operations = new Operations(queue, this.stock, this.ledger, this.history, this.worker);
  }

  start(opened: () => void): void {
    this.worker.add(this.takeOver(opened));
  }

  admit(ids: ReadonlyIdSet): ReadonlyIdSet {
    return this.ledger.admit(ids);
  }

  enter(ids: ReadonlyIdSet): void {
    this.stock.enter(ids);
  }

  leave(ids: ReadonlyIdSet): void {
    this.stock.leave(ids);
    this.ledger.leave(ids);
  }

  consult(question: Question): void {
    const ask = JSON.parse(question.body.toString()) as Ask;
    this.ledger.received(ask.received ?? []);
    if (ask.op === 'end') {
      const ended = this.requests.end(ask, question);
      if (ended !== undefined && this.requests.unpark(ended)) this.worker.add(this.serve(ended));
      return;
    }
    try {
      const template = compileTemplate(ask.template, this.compileXPath);
      const request = { question, ask, template, waits: ask.waits === true, isOver: false, workedMs: 0 };
      this.requests.add(request);
      const enqueue = (): void => this.worker.add(this.serve(request));
      // A tuple that is put back has no client to wait for an alarm's end, and takes no more room than it did.
      if (ask.writes?.length && !ask.putsBack) this.queue.whenDiskHasRoom(enqueue);
      else enqueue();
    } catch (error) {
      question.answer(this.refusalFor(error));
    }
  }

  left(asker: Asker): void {
    this.requests.left(asker);
    this.changed();
  }

  update(): void {
    this.changed();
  }

  stop(): void {
    for (const part of [this.worker, this.stock, this.ledger]) part.stop();
  }

  /** It waits for the whole backlog, or a take could miss a tuple, or a retry its answer. */
  private *takeOver(opened: () => void): Work {
    const { queue } = this;
    const lacking = queue.expected();
    while (lacking.intersect(queue.expected()).size > 0) yield (resume) => queue.after(FETCH_POLL_MS, resume);
    yield* this.stock.catchUp();
    yield* this.ledger.takeOver();
    this.isOpen = true;
    this.changed();
    opened();
  }

  private *serve(request: Request): Work {
    yield* this.stock.catchUp();
    yield* this.attempt(request);
  }

  /** Takes in what has changed, and gives those who wait their chance, the longest waiting first. */
  private *follow(): Work {
    if (!this.isOpen) return;
    const { stock, ledger, requests } = this;
    yield* stock.catchUp();
    yield* ledger.readLate();
    yield* ledger.apply();
    yield* stock.catchUp();
    this.operations.sweep();
    for (const request of Array.from(requests.blocked))
      if (requests.unpark(request)) yield* this.attempt(request);
    for (const entry of stock.takeArrivals()) {
      yield* this.offer(entry, requests.readers);
      yield* this.offer(entry, requests.takers);
      yield;
    }
    for (const request of Array.from(requests.watchers))
      if (request.position !== this.history.end && requests.unpark(request)) yield* this.attempt(request);
  }

  private *offer(entry: Entry, waiting: ReadonlySet<Request>): Work {
    for (const request of waiting) {
      if (!this.operations.isReady(entry)) return;
      try {
        if (this.operations.matches(request, entry.tuple) && this.requests.unpark(request))
          yield* this.attempt(request, entry);
      } catch (error) {
        this.requests.answer(request, this.refusalFor(error));
      }
      yield;
    }
  }

  private *attempt(request: Request, arrival?: Entry): Work {
    if (request.isOver) return;
    try {
      const outcome = yield* this.operations.perform(request, arrival);
      if (typeof outcome === 'string') this.requests.park(request, outcome);
      else if ('memo' in outcome) this.answerFrom(outcome.memo, request);
      else this.requests.answer(request, encode(outcome.answer), outcome.lent);
    } catch (error) {
      this.requests.answer(request, this.refusalFor(error));
    }
    yield;
  }

  private answerFrom(memo: Memo, request: Request): void {
    const { requests } = this;
    const answer = (): void => requests.answer(request, Buffer.from(memo.answer));
    if (memo.waiting === undefined) answer();
    else memo.waiting.push({ request, answer });
    if (memo.waiting !== undefined && this.queue.isPaused) this.changed();
    // A retry may be waiting beside the request that it repeats.
    const key = request.ask.label?.key;
    for (const twin of key === undefined ? [] : requests.takers)
      if (twin.ask.label?.key === key && requests.unpark(twin)) this.worker.add(this.serve(twin));
  }

  /** A request that ended the process would go on to end the space's next home, and the next. */
  private refusalFor(error: unknown): Buffer {
    if (error instanceof SpaceRefusal)
      return encode({ refusal: { problem: error.problem, message: error.message } });
    this.runtime.log.error({ space: this.queue.name, cause: messageOf(error) }, "a space's request failed");
    return encode({
      refusal: { problem: 'unavailable', message: "the request failed: its home's log says why" },
    });
  }
}
export { SpaceHome as Space };
