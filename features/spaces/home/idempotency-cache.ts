import type { Timer } from '../../../runtime/index.ts';
import type { ExtendedQueue } from '../../../broker/federation/index.ts';
import { IdSet } from '../../../broker/model/index.ts';

const KEEP_MS = 5 * 60_000;
const MOST_MEMOS = 50_000;
const MOST_BYTES = 64 * 1024 * 1024;
const SWEEP_MS = 5000;

/** What is kept in memory of a change's note. */
export interface Memo {
  readonly source: number;
  readonly counter: number;
  readonly digest: string | undefined;
  /** Encoded. */
  readonly answer: string;
  /** Of the note. */
  readonly bytes: number;
  readonly sinceMs: number;
  /** Who waits for the answer. Undefined once it may be given. */
  waiting: { readonly request: { readonly isOver: boolean }; readonly answer: () => void }[] | undefined;
}

/** The latest changes, by their keys. Forgetting one settles its note. */
export class Memos {
  private readonly byKey = new Map<string, Memo>();
  private bytes = 0;
  private timer: Timer | undefined;

  constructor(private readonly queue: Pick<ExtendedQueue, 'now' | 'after' | 'settle'>) {}

  get(key: string): Memo | undefined {
    return this.byKey.get(key);
  }

  /** The key must be free. */
  add(key: string, memo: Memo): void {
    this.byKey.set(key, memo);
    this.bytes += memo.bytes;
    if (this.isOver) this.sweep();
    this.sweepLater();
  }

  forget(keys: Iterable<string>): void {
    const ids = new IdSet();
    for (const key of keys) {
      const memo = this.byKey.get(key);
      if (memo === undefined || memo.waiting !== undefined) continue;
      this.byKey.delete(key);
      this.bytes -= memo.bytes;
      ids.add(memo.source, memo.counter);
    }
    this.queue.settle(ids);
  }

  stop(): void {
    this.timer?.cancel();
  }

  private get isOver(): boolean {
    return this.byKey.size > MOST_MEMOS || this.bytes > MOST_BYTES;
  }

  private sweep(): void {
    this.forget(this.stale());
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
      this.sweep();
      this.sweepLater();
    });
  }
}
