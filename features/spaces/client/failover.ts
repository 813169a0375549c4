import { setTimeout as sleep } from 'node:timers/promises';
import { type Answer, HttpEndpoint } from './endpoint.ts';
import { SpaceError, type SpaceOptions } from './types.ts';

const DEFAULT_URL = 'http://127.0.0.1:15672';
const DEFAULT_RETRY_MS = 30_000;
const FIRST_PAUSE_MS = 25;
const MAX_PAUSE_MS = 1000;
/** The longest wait that a broker accepts. A longer wait is made of several requests. */
const MAX_WAIT_MS = 60_000;

export interface Call {
  readonly op: string;
  readonly body: object;
  /** When the wait for a match ends, on the clock of `performance.now`. */
  readonly untilMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  /** Pins the call to one broker. A transaction needs this, since only the broker that began it knows it. */
  readonly only?: HttpEndpoint | undefined;
  /** Lets the call run after `close`, to undo a take that `close` has cut short. */
  readonly outlastsClose?: boolean | undefined;
}

export const isUnavailable = (error: unknown): boolean =>
  error instanceof SpaceError && error.code === 'unavailable';

/** Refuses the values that `JSON.stringify` would silently turn into null, which would make a different tuple. */
function refuseLossy(this: unknown, _key: string, value: unknown): unknown {
  const isLossy =
    typeof value === 'number' ? !Number.isFinite(value) : value === undefined && Array.isArray(this);
  if (isLossy || typeof value === 'function' || typeof value === 'symbol' || typeof value === 'bigint')
    throw new SpaceError('bad_request', `a tuple holds only JSON values, and not this ${typeof value}`);
  return value;
}

/** Sends each call to the broker that answered last, and fails over to the next. Every call is safe to repeat. */
export class FailoverClient {
  isClosed = false;
  private readonly endpoints: readonly HttpEndpoint[];
  private readonly retryMs: number;
  private current = 0;

  constructor(space: string, options: SpaceOptions) {
    const { url = DEFAULT_URL, retryMs = DEFAULT_RETRY_MS } = options;
    this.endpoints = [url].flat().map((each) => new HttpEndpoint(each, space, options));
    if (this.endpoints.length === 0) throw new SpaceError('bad_request', 'url names no broker');
    this.retryMs = retryMs;
  }

  async call(call: Call): Promise<{ answer: Answer; from: HttpEndpoint }> {
    const { op, body, untilMs, signal, only, outlastsClose } = call;
    let giveUpMs: number | undefined;
    for (let failures = 1; ; failures++) {
      if (this.isClosed && !outlastsClose) throw new SpaceError('unavailable', 'this client has been closed');
      const from = only ?? (this.endpoints[this.current] as HttpEndpoint);
      const leftMs = Math.ceil((untilMs ?? 0) - performance.now());
      const waitMs = leftMs > 0 ? Math.min(leftMs, MAX_WAIT_MS) : undefined;
      const json = JSON.stringify({ ...body, waitMs }, refuseLossy);
      const startMs = performance.now();
      try {
        return { answer: await from.post(op, json, waitMs ?? 0, signal), from };
      } catch (error) {
        if (!isUnavailable(error)) throw error;
        const nowMs = performance.now();
        // A long wait survives any number of failures: the retry period restarts if this request had run for a while.
        if (nowMs < (untilMs ?? 0) && nowMs - startMs > MAX_PAUSE_MS) giveUpMs = undefined;
        giveUpMs ??= nowMs + this.retryMs;
        const isRoundOver = only !== undefined || failures % this.endpoints.length === 0;
        const isWrongUrl = !this.endpoints.some(({ wasReached }) => wasReached);
        if (isRoundOver && (isWrongUrl || nowMs >= giveUpMs || (only !== undefined && failures > 2)))
          throw error;
        if (from === this.endpoints[this.current]) this.current = (this.current + 1) % this.endpoints.length;
        if (isRoundOver && (!this.isClosed || outlastsClose))
          await this.pause(failures / this.endpoints.length, signal);
      }
    }
  }

  close(): void {
    this.isClosed = true;
    for (const endpoint of this.endpoints) endpoint.close();
  }

  private async pause(rounds: number, signal: AbortSignal | undefined): Promise<void> {
    const delayMs = Math.min(FIRST_PAUSE_MS * 2 ** rounds, MAX_PAUSE_MS);
    await sleep(delayMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
  }
}
