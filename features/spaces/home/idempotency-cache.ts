import type { Timer } from '../../../runtime/index.ts';
import type { ExtendedQueue } from '../../../broker/federation/index.ts';
import { IdSet } from '../../../broker/model/index.ts';

const KEEP_MS = 5 * 60_000;
const MAX_ANSWERS = 50_000;
const MAX_BYTES = 64 * 1024 * 1024;
const SWEEP_MS = 5000;

/** The part of an intent that stays in memory. `source` and `counter` are the id of the intent's message. */
export interface CachedAnswer {
  readonly source: number;
  readonly counter: number;
  readonly digest: string | undefined;
  /** The answer, as JSON. */
  readonly answer: string;
  /** The size of the intent's message. */
  readonly bytes: number;
  readonly sinceMs: number;
  /** The requests that wait for the change to be made. Undefined once it is made and may be answered. */
  waiting: { readonly request: { readonly isOver: boolean }; readonly answer: () => void }[] | undefined;
}

/** The answers to recent changes by idempotency key, for retries. Evicting an answer settles its intent's message. */
export class IdempotencyCache {
  private readonly byKey = new Map<string, CachedAnswer>();
  private bytes = 0;
  private timer: Timer | undefined;

  constructor(private readonly queue: Pick<ExtendedQueue, 'now' | 'after' | 'settle'>) {}

  get(key: string): CachedAnswer | undefined {
    return this.byKey.get(key);
  }

  /** The key must not be in the cache yet. */
  add(key: string, cached: CachedAnswer): void {
    this.byKey.set(key, cached);
    this.bytes += cached.bytes;
    if (this.isOver) this.forget(this.stale());
    this.sweepLater();
  }

  forget(keys: Iterable<string>): void {
    const ids = new IdSet();
    for (const key of keys) {
      const cached = this.byKey.get(key);
      if (cached === undefined || cached.waiting !== undefined) continue;
      this.byKey.delete(key);
      this.bytes -= cached.bytes;
      ids.add(cached.source, cached.counter);
    }
    this.queue.settle(ids);
  }

  stop(): void {
    this.timer?.cancel();
  }

  private get isOver(): boolean {
    return this.byKey.size > MAX_ANSWERS || this.bytes > MAX_BYTES;
  }

  private *stale(): Generator<string> {
    const oldMs = this.queue.now() - KEEP_MS;
    for (const [key, { sinceMs }] of this.byKey) {
      if (sinceMs > oldMs && !this.isOver) return;
      yield key;
    }
  }

  private sweepLater(): void {
    if (this.byKey.size === 0) return;
    this.timer ??= this.queue.after(SWEEP_MS, () => {
      this.timer = undefined;
      this.forget(this.stale());
      this.sweepLater();
    });
  }
}
