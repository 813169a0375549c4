import { messageOf, type Runtime, type Timer } from '../../../runtime/index.ts';
import type { ExtensionAnswer, Federation, QueueRecord } from '../../../broker/federation/index.ts';
import { QueueRefusal } from '../../../broker/federation/index.ts';
import type { Answer, Command, Label, Result, Tuple, Write } from '../model/index.ts';
import { encode, full, isFollowUp, jsonMessage, nothing, rangesOf, SpaceRefusal } from '../model/index.ts';
import type { Access } from './access.ts';
import type { MemoryBudget } from './memory-budget.ts';
import { removes } from './request.ts';

/** The same time for which a queue proxy waits for a home. */
const TIMEOUT_MS = 30_000;
/** How long a take's outcome is still awaited, to put its tuple back. A home caches answers for longer than this. */
const LATE_MS = 180_000;

type Fields = Omit<Command, 'id'>;
type Signals = readonly AbortSignal[];

export interface HomeReply {
  readonly result: Result;
  readonly ttlMs: number | undefined;
  readonly loan: ExtensionAnswer;
}

const UNANSWERED = "the space's home didn't answer in time: a change may or may not have been made";
const unanswered = (): SpaceRefusal => new SpaceRefusal('unavailable', UNANSWERED);

const isAborted = (signals: Signals): boolean => signals.some(({ aborted }) => aborted);

function problemOf(error: unknown): unknown {
  if (!(error instanceof QueueRefusal)) return error;
  return error.reason === 'deleted' ? new SpaceRefusal('not_found', 'the space was deleted') : unanswered();
}

/** Sends commands to the homes of spaces. They go through queue proxies, which resend them if the home changes. */
export class HomeCaller {
  private readonly name: string;
  private commandCount = 0;
  private readonly timers = new Set<Timer>();
  /** The ids of unlabelled changes that have been answered. The next command to the same space reports them. */
  private readonly received = new WeakMap<QueueRecord, string[]>();
  private readonly returned = new WeakSet<HomeReply>();

  constructor(
    private readonly runtime: Runtime,
    private readonly federation: Federation,
    private readonly budget: MemoryBudget,
  ) {
    this.name = runtime.random.bytes(12).toString('base64url');
  }

  /** Waits up to `waitMs` for a match. An aborted signal means that the client is gone, and ends the wait. */
  send(record: QueueRecord, fields: Fields, waitMs = 0, signals: Signals = []): Promise<HomeReply> {
    if (fields.op !== 'take' || fields.borrows) return this.call(record, fields, waitMs, signals);
    // A labelled take is never put back, since a retry may still ask for its tuple.
    if (fields.label !== undefined) return this.take(record, fields, waitMs, signals);
    return new Promise((resolve, reject) => {
      const late = new AbortController();
      const all = [...signals, late.signal];
      const cancel = this.after(waitMs + TIMEOUT_MS, [], () => {
        late.abort();
        reject(unanswered());
      });
      const answered = (reply: HomeReply): void => {
        if (isAborted(all)) this.putBack(record, reply);
        resolve(reply);
      };
      void this.take(record, fields, waitMs, all).then(answered, reject).finally(cancel);
    });
  }

  /** Writes a single tuple as a plain publish, which is atomic and stored once without an intent. */
  publish(record: QueueRecord, { tuple, ttlMs }: Write): Promise<void> {
    const message = jsonMessage(record.definition.name, tuple, ttlMs);
    const release = this.budget.reserve(message.size);
    return new Promise((resolve, reject) => {
      const cancel = this.after(TIMEOUT_MS, [], () => reject(unanswered()));
      const settled = (stored: boolean): void => {
        cancel();
        release();
        if (stored) resolve();
        else reject(full('the space is at its x-max-length or x-max-length-bytes'));
      };
      this.federation.queue(record).publish(message, { settled });
    });
  }

  /** Restores the tuple of an unlabelled take that no client received. Repeated calls restore it only once. */
  putBack(record: QueueRecord, taken: HomeReply): void {
    if (!taken.result.tuple || this.returned.has(taken)) return;
    this.returned.add(taken);
    const { vhost, name: space } = record.definition;
    const { log } = this.runtime;
    this.rewrite(record, taken).catch((error: unknown) =>
      log.warn({ vhost, space, cause: messageOf(error) }, "couldn't put back a tuple that no client got"),
    );
  }

  /**
   * Puts back the tuple of a labelled take, or ensures that the take is never made. Resolves with whether it had been
   * made. The write has a label of its own, so repeating the call adds no second tuple.
   */
  async cancel(record: QueueRecord, label: Label, writeLabel: Label): Promise<boolean> {
    const taken = await this.call(record, { op: 'recall', label }, 0, [], LATE_MS).catch((error: unknown) => {
      if (!(error instanceof SpaceRefusal) || error.problem !== 'not_found') throw error;
    });
    if (taken === undefined) return false;
    await this.rewrite(record, taken, writeLabel);
    return true;
  }

  stop(): void {
    for (const timer of this.timers) timer.cancel();
  }

  /** Waits for the space to be created. Resolves with undefined if it still doesn't exist when the wait ends. */
  async awaitSpace(access: Access, waitMs: number, signals: Signals): Promise<QueueRecord | undefined> {
    const { queues } = this.federation.catalog;
    const exists = (): boolean => queues.get(access.vhost, access.name) !== undefined;
    const found = await access.find();
    if (found !== undefined || waitMs === 0 || isAborted(signals)) return found;
    if (!exists()) {
      const release = this.budget.reserve(0);
      await new Promise<void>((resolve) => {
        const done = (): void => {
          for (const undo of [stopWaiting, unsubscribe, release, resolve]) undo();
        };
        const stopWaiting = this.after(waitMs, signals, done);
        const unsubscribe = queues.changed.on(() => exists() && done());
      });
    }
    return exists() && !isAborted(signals) ? access.find() : undefined;
  }

  /**
   * Takes in two steps: it borrows a tuple, and then claims it. With one step, a network split could cut off the answer
   * and leave the only trace of the take on the other side. This way the tuple is here before it is removed.
   */
  private async take(
    record: QueueRecord,
    fields: Fields,
    waitMs: number,
    signals: Signals,
  ): Promise<HomeReply> {
    const { clock } = this.runtime;
    const { label } = fields;
    const endMs = clock.now() + waitMs;
    const leftMs = (): number => Math.max(0, Math.ceil(endMs - clock.now()));
    for (;;) {
      const borrowed = await this.call(record, { ...fields, borrows: true }, leftMs(), signals);
      const { result, ttlMs, loan } = borrowed;
      if (loan.lent.size === 0) return borrowed;
      const claim = { op: 'commit', label, takes: rangesOf(loan.lent), claims: { result, ttlMs } } as const;
      try {
        if (isAborted(signals)) return { result: nothing('take'), ttlMs: undefined, loan };
        // Without a label nobody will ask again, so the outcome is waited for even through a pause.
        return await (label === undefined
          ? this.call(record, claim, LATE_MS, [])
          : this.call(record, claim, leftMs(), signals));
      } catch (error) {
        const problem = error instanceof SpaceRefusal ? error.problem : undefined;
        if (problem === 'unavailable' && label === undefined) this.putBack(record, borrowed);
        if (problem !== 'conflict') throw error;
      } finally {
        // If the claim succeeded, the tuple is settled already and this does nothing.
        loan.release();
      }
    }
  }

  /** Sends one command. Its wait is timed here, and not at the home, so that it survives a change of home. */
  private async call(
    record: QueueRecord,
    fields: Fields,
    waitMs: number,
    signals: Signals,
    lateMs = 0,
  ): Promise<HomeReply> {
    const id = `${this.name}.${this.commandCount++}`;
    const queue = this.federation.queue(record);
    const waits = waitMs > 0 && !isAborted(signals);
    const body = encode({ ...fields, id, waits, received: this.received.get(record) });
    const release = isFollowUp(fields) ? (): void => {} : this.budget.reserve(body.length);
    this.received.delete(record);
    // The `end` gets the same time-out as the command, or a new home could be resent the wait without its end.
    const end = (): void =>
      void queue.callExtension(encode({ op: 'end', id }), waitMs + lateMs).catch(() => {});
    const stopWaiting = waits ? this.after(waitMs, signals, end) : (): void => {};
    try {
      const loan = await queue.callExtension(body, waitMs + lateMs);
      const { result, ttlMs, refusal } = JSON.parse(loan.body.toString()) as Answer;
      if (refusal !== undefined) throw new SpaceRefusal(refusal.problem, refusal.message);
      if (fields.label === undefined && !fields.borrows && (removes(fields.op) || fields.op === 'commit'))
        this.markReceived(record, id);
      return { result: result as Result, ttlMs, loan };
    } catch (error) {
      throw problemOf(error);
    } finally {
      stopWaiting();
      release();
    }
  }

  private async rewrite(record: QueueRecord, taken: HomeReply, label?: Label): Promise<void> {
    const writes = [{ tuple: taken.result.tuple as Tuple, ttlMs: taken.ttlMs }];
    await this.call(record, { op: 'commit', label, writes, putsBack: true }, 0, [], LATE_MS);
  }

  private markReceived(record: QueueRecord, id: string): void {
    const ids = this.received.get(record) ?? [];
    ids.push(id);
    this.received.set(record, ids);
  }

  /** Runs `task` once, after the delay or when a signal is aborted. Returns the function that cancels it. */
  private after(delayMs: number, signals: Signals, task: () => void): () => void {
    const cancel = (): void => {
      timer.cancel();
      this.timers.delete(timer);
      for (const signal of signals) signal.removeEventListener('abort', fire);
    };
    const fire = (): void => {
      cancel();
      task();
    };
    const timer = this.runtime.clock.after(delayMs, fire);
    this.timers.add(timer);
    for (const signal of signals) signal.addEventListener('abort', fire);
    return cancel;
  }
}
