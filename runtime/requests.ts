import type { Clock, Timer } from './clock.ts';

interface Pending<Reply, Detail> {
  readonly detail: Detail;
  readonly done: (reply: Reply | undefined) => void;
  timer: Timer;
}

/**
 * The requests that a broker has sent and that await a reply: the waiting half of every request-and-reply protocol
 * between brokers. It numbers the requests and times them out, and leaves the encoding and sending to the caller.
 * Each request ends exactly once, with its reply or with undefined.
 */
export class Requests<Reply, Detail = void> {
  private readonly pending = new Map<number, Pending<Reply, Detail>>();
  private lastId = 0;

  constructor(private readonly clock: Pick<Clock, 'after'>) {}

  get size(): number {
    return this.pending.size;
  }

  /** Returns the id to send, counted from 1. `done` runs synchronously, inside `reply`, `failAll` or the timer. */
  add(timeoutMs: number, done: (reply: Reply | undefined) => void, detail: Detail): number {
    const id = ++this.lastId;
    this.pending.set(id, { detail, done, timer: this.expire(id, timeoutMs) });
    return id;
  }

  /** The form of `add` for callers that await the reply. */
  ask(timeoutMs: number, send: (id: number) => void, detail: Detail): Promise<Reply | undefined> {
    return new Promise((resolve) => send(this.add(timeoutMs, resolve, detail)));
  }

  /** Ends a request, as a failure if `reply` is undefined. Returns false if it had already ended. */
  reply(id: number, reply: Reply | undefined): boolean {
    const request = this.pending.get(id);
    if (request === undefined) return false;
    this.pending.delete(id);
    request.timer.cancel();
    request.done(reply);
    return true;
  }

  /** Ends every request, for example because the lane has closed. `reply` may stand for the reason. */
  failAll(reply?: Reply): void {
    for (const id of this.pending.keys()) this.reply(id, reply);
  }

  /** Starts a request's time-out again, for a reply that arrives in parts. */
  extend(id: number, timeoutMs: number): void {
    const request = this.pending.get(id);
    if (request === undefined) return;
    request.timer.cancel();
    request.timer = this.expire(id, timeoutMs);
  }

  detailOf(id: number): Detail | undefined {
    return this.pending.get(id)?.detail;
  }

  /** The ids and details of the pending requests, oldest first, for sending them again. */
  entries(): [number, Detail][] {
    return Array.from(this.pending, ([id, { detail }]) => [id, detail]);
  }

  private expire(id: number, timeoutMs: number): Timer {
    return this.clock.after(timeoutMs, () => this.reply(id, undefined));
  }
}
