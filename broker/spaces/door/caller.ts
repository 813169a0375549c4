import type { Runtime } from '../../../runtime/index.ts';
import { type Advice, type Federation, type QueueRecord, QueueRefusal } from '../../federation/index.ts';
import { SpaceError } from '../limits.ts';
import { type Answer, type Ask, encode, type Result } from '../protocol.ts';
import { jsonMessage, type Write } from '../tuple.ts';
import type { Access } from './access.ts';
import type { Allowance } from './allowance.ts';
import { removes } from './request.ts';

/** As long as a door waits for a home. */
const PATIENCE_MS = 30_000;

export interface Consulted {
  readonly result: Result;
  readonly ttlMs: number | undefined;
  readonly loan: Advice;
}

const unanswered = (): SpaceError =>
  new SpaceError(
    'unavailable',
    "the space's home didn't answer in time: a change may or may not have been made",
  );

function problemOf(error: unknown): unknown {
  if (!(error instanceof QueueRefusal)) return error;
  return error.reason === 'deleted' ? new SpaceError('not_found', 'the space was deleted') : unanswered();
}

/** Talks to spaces' homes through their queues' doors, which carry each call over to the next home. */
export class Caller {
  private readonly name: string;
  private asks = 0;
  /** The unlabelled changes that have been answered, for each space's next ask to report. */
  private readonly received = new WeakMap<QueueRecord, string[]>();

  constructor(
    private readonly runtime: Runtime,
    private readonly federation: Federation,
    private readonly allowance: Allowance,
  ) {
    this.name = runtime.random.bytes(12).toString('base64url');
  }

  /** The wait is timed here, so that it goes on through a change of the home. */
  async ask(
    record: QueueRecord,
    fields: Omit<Ask, 'id'>,
    waitMs = 0,
    signals: readonly AbortSignal[] = [],
  ): Promise<Consulted> {
    const id = `${this.name}.${this.asks++}`;
    const queue = this.federation.queue(record);
    const waits = waitMs > 0 && !signals.some(({ aborted }) => aborted);
    const body = encode({ ...fields, id, waits, received: this.received.get(record) });
    const giveBack = this.allowance.take(body.length);
    this.received.delete(record);
    const end = (): void => {
      stopWaiting();
      queue.consult(encode({ op: 'end', id }), 0).catch(() => {});
    };
    const stopWaiting = waits ? this.atEnd(waitMs, signals, end) : (): void => {};
    try {
      const loan = await queue.consult(body, waitMs);
      const { result, ttlMs, refusal } = JSON.parse(loan.body.toString()) as Answer;
      if (refusal !== undefined) throw new SpaceError(refusal.problem, refusal.message);
      if (fields.label === undefined && (removes(fields.op) || fields.op === 'commit'))
        this.noteReceived(record, id);
      return { result: result as Result, ttlMs, loan };
    } catch (error) {
      throw problemOf(error);
    } finally {
      stopWaiting();
      giveBack();
    }
  }

  /** One tuple needs no note: a publish is stored once, as it is. */
  publish(record: QueueRecord, { tuple, ttlMs }: Write): Promise<void> {
    const message = jsonMessage(record.definition.name, tuple, ttlMs);
    const giveBack = this.allowance.take(message.size);
    return new Promise((resolve, reject) => {
      const timer = this.runtime.clock.after(PATIENCE_MS, () => reject(unanswered()));
      const settled = (stored: boolean): void => {
        timer.cancel();
        giveBack();
        if (stored) resolve();
        else
          reject(
            new SpaceError('full', 'the space is full: it is at its x-max-length or x-max-length-bytes'),
          );
      };
      this.federation.queue(record).publish(message, { settled });
    });
  }

  /** Resolves with undefined if there is still no such space at the end of the wait. */
  async awaitSpace(
    access: Access,
    waitMs: number,
    signals: readonly AbortSignal[],
  ): Promise<QueueRecord | undefined> {
    const { queues } = this.federation.catalog;
    const exists = (): boolean => queues.get(access.vhost, access.name) !== undefined;
    const found = await access.find();
    if (found !== undefined || waitMs === 0 || signals.some(({ aborted }) => aborted)) return found;
    if (!exists()) {
      const giveBack = this.allowance.take(0);
      await new Promise<void>((resolve) => {
        const done = (): void => {
          for (const undo of [stopWaiting, unsubscribe, giveBack, resolve]) undo();
        };
        const stopWaiting = this.atEnd(waitMs, signals, done);
        const unsubscribe = queues.changed.on(() => exists() && done());
      });
    }
    return exists() && !signals.some(({ aborted }) => aborted) ? access.find() : undefined;
  }

  private noteReceived(record: QueueRecord, id: string): void {
    const ids = this.received.get(record) ?? [];
    ids.push(id);
    this.received.set(record, ids);
  }

  /** Returns the function that calls it off. */
  private atEnd(waitMs: number, signals: readonly AbortSignal[], end: () => void): () => void {
    const timer = this.runtime.clock.after(waitMs, end);
    for (const signal of signals) signal.addEventListener('abort', end);
    return () => {
      timer.cancel();
      for (const signal of signals) signal.removeEventListener('abort', end);
    };
  }
}
