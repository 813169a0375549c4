import { messageOf, type Runtime } from '../../../runtime/index.ts';
import type {
  ExtensionCaller,
  ExtendedQueue,
  Extension,
  ExtensionCall,
} from '../../../broker/federation/index.ts';
import type { ReadonlyIdSet } from '../../../broker/model/index.ts';
import type { Command, CompileXPath } from '../model/index.ts';
import { compileTemplate, encode, sliceMs, SpaceRefusal } from '../model/index.ts';
import { EventHistory } from './history.ts';
import { IntentLog, intentsAmong } from './intent-log.ts';
import type { CachedAnswer } from './idempotency-cache.ts';
import { Operations, type OpenRequest } from './operations.ts';
import { OpenRequests } from './open-requests.ts';
import { type Entry, TupleIndex } from './tuple-index.ts';
import { type Job, JobQueue } from './job-queue.ts';

/** How often a new home checks whether the messages that it lacked have been fetched. */
const FETCH_POLL_MS = 10;

/** The queue extension that serves a space. It builds the other parts, and runs each request when it may proceed. */
export class SpaceHome implements Extension {
  private readonly jobs: JobQueue;
  private readonly index: TupleIndex;
  private readonly intentLog: IntentLog;
  private readonly history: EventHistory;
  private readonly operations: Operations;
  private readonly requests = new OpenRequests();
  private readonly changed: () => void;
  private isOpen = false;

  constructor(
    private readonly queue: ExtendedQueue,
    private readonly runtime: Runtime,
    private readonly compileXPath: CompileXPath,
  ) {
    const { held } = queue.copy;
    this.jobs = new JobQueue(queue, () => sliceMs(runtime.clock));
    this.changed = this.jobs.batch(() => this.processChanges());
    this.history = new EventHistory(
      runtime.random.bytes(9).toString('base64url'),
      queue.inherited.size === 0,
    );
    this.index = new TupleIndex(
      queue,
      held.without(intentsAmong(held)),
      this.history,
      this.jobs,
      this.changed,
    );
    this.intentLog = new IntentLog(queue, this.index, runtime.random, this.changed);
    this.operations = new Operations(queue, this.index, this.intentLog, this.history, this.jobs);
  }

  start(opened: () => void): void {
    this.jobs.add(this.takeOver(opened));
  }

  admit(ids: ReadonlyIdSet): ReadonlyIdSet {
    return this.intentLog.admit(ids);
  }

  enter(ids: ReadonlyIdSet): void {
    this.index.enter(ids);
  }

  leave(ids: ReadonlyIdSet): void {
    this.index.leave(ids);
    this.intentLog.leave(ids);
  }

  onCall(call: ExtensionCall): void {
    const command = JSON.parse(call.body.toString()) as Command;
    this.intentLog.received(command.received ?? []);
    if (command.op === 'end') {
      const ended = this.requests.end(command, call);
      if (ended !== undefined && this.requests.unpark(ended)) this.jobs.add(this.serve(ended));
      return;
    }
    try {
      const template = compileTemplate(command.template, this.compileXPath);
      const request = { call, command, template, waits: command.waits === true, isOver: false, workedMs: 0 };
      this.requests.add(request);
      const enqueue = (): void => this.jobs.add(this.serve(request));
      // Writes wait out a disk alarm, except a put-back: it has no client to wait, and needs no more room than before.
      if (command.writes?.length && !command.putsBack) this.queue.whenDiskHasRoom(enqueue);
      else enqueue();
    } catch (error) {
      call.answer(this.refusalFor(error));
    }
  }

  left(caller: ExtensionCaller): void {
    this.requests.left(caller);
    this.changed();
  }

  update(): void {
    this.changed();
  }

  stop(): void {
    for (const part of [this.jobs, this.index, this.intentLog]) part.stop();
  }

  /** A new home first waits for the whole backlog. Otherwise a take could miss a tuple, or a retry its answer. */
  private *takeOver(opened: () => void): Job {
    const { queue } = this;
    const lacking = queue.expected();
    while (lacking.intersect(queue.expected()).size > 0) yield (resume) => queue.after(FETCH_POLL_MS, resume);
    yield* this.index.catchUp();
    yield* this.intentLog.takeOver();
    this.isOpen = true;
    this.changed();
    opened();
  }

  private *serve(request: OpenRequest): Job {
    yield* this.index.catchUp();
    yield* this.attempt(request);
  }

  /** Applies what has changed in the queue, then retries the parked requests, the longest waiting first. */
  private *processChanges(): Job {
    if (!this.isOpen) return;
    const { index, intentLog, requests } = this;
    yield* index.catchUp();
    yield* intentLog.readLate();
    yield* intentLog.apply();
    yield* index.catchUp();
    this.operations.sweep();
    for (const request of Array.from(requests.blocked))
      if (requests.unpark(request)) yield* this.attempt(request);
    for (const entry of index.takeArrivals()) {
      yield* this.offer(entry, requests.readers);
      yield* this.offer(entry, requests.takers);
      yield;
    }
    for (const request of Array.from(requests.watchers))
      if (request.position !== this.history.end && requests.unpark(request)) yield* this.attempt(request);
  }

  private *offer(entry: Entry, waiting: ReadonlySet<OpenRequest>): Job {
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

  private *attempt(request: OpenRequest, arrival?: Entry): Job {
    if (request.isOver) return;
    try {
      const outcome = yield* this.operations.perform(request, arrival);
      if (typeof outcome === 'string') this.requests.park(request, outcome);
      else if ('cached' in outcome) this.answerFrom(outcome.cached, request);
      else this.requests.answer(request, encode(outcome.answer), outcome.lent);
    } catch (error) {
      this.requests.answer(request, this.refusalFor(error));
    }
    yield;
  }

  private answerFrom(cached: CachedAnswer, request: OpenRequest): void {
    const { requests } = this;
    const answer = (): void => requests.answer(request, Buffer.from(cached.answer));
    if (cached.waiting === undefined) answer();
    else cached.waiting.push({ request, answer });
    if (cached.waiting !== undefined && this.queue.isPaused) this.changed();
    // A retry with the same label may be parked beside this request, and can now get the cached answer.
    const key = request.command.label?.key;
    for (const twin of key === undefined ? [] : requests.takers)
      if (twin.command.label?.key === key && requests.unpark(twin)) this.jobs.add(this.serve(twin));
  }

  /** Even a bug becomes a refusal. A request that crashed this broker would be resent, and crash the next home. */
  private refusalFor(error: unknown): Buffer {
    if (error instanceof SpaceRefusal)
      return encode({ refusal: { problem: error.problem, message: error.message } });
    this.runtime.log.error({ space: this.queue.name, cause: messageOf(error) }, "a space's request failed");
    const message = "the request failed: its home's log says why";
    return encode({ refusal: { problem: 'unavailable', message } });
  }
}
