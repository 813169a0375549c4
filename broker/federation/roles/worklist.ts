import type { TaskScheduler } from '../scheduler.ts';

/** One turn of the event loop works on at most this many keys, and stops sooner once it has taken this long. */
const SLICE_KEYS = 256;
const SLICE_MS = 4;

/** How soon an entity needs its turn. */
export const Rank = {
  /** Its messages are moving, or a client waits for an answer. */
  busy: 0,
  /** It has clients, which are quiet. */
  used: 1,
  idle: 2,
} as const;
export type Rank = (typeof Rank)[keyof typeof Rank];

/**
 * The keys of the entities that wait for some work, the lowest rank first. A failure can bring tens of thousands at
 * once, so they are worked off in slices, between which sockets and links are served.
 */
export class Worklist {
  private readonly byRank = [new Set<string>(), new Set<string>(), new Set<string>()] as const;
  private slice: { left: number; readonly endsAtMs: number } | undefined;
  private readonly workSoon: () => void;

  /** `work` must `delete` its key. */
  constructor(
    private readonly scheduler: TaskScheduler,
    private work?: (key: string) => void,
  ) {
    this.workSoon = scheduler.batch(() => this.run());
  }

  has(key: string): boolean {
    return this.byRank.some((keys) => keys.has(key));
  }

  add(key: string, rank: Rank): void {
    this.byRank[rank].add(key);
    this.workSoon();
  }

  delete(key: string): void {
    for (const keys of this.byRank) keys.delete(key);
  }

  /** Keys wait while there is no `work`. */
  setWork(work: ((key: string) => void) | undefined): void {
    this.work = work;
    this.workSoon();
  }

  /** Works on what is left of this turn's slice. The time doesn't limit busy keys, so those never wait for idle ones. */
  run(): void {
    const slice = (this.slice ??= this.beginSlice());
    for (const keys of this.byRank) {
      const isBusy = keys === this.byRank[Rank.busy];
      for (const key of keys) {
        if (this.work === undefined || slice.left <= (isBusy ? -SLICE_KEYS : 0)) return;
        if (--slice.left % 32 === 0 && !isBusy && this.scheduler.now() > slice.endsAtMs) slice.left = 0;
        this.work(key);
      }
    }
  }

  private beginSlice(): NonNullable<Worklist['slice']> {
    this.scheduler.last(() => {
      this.slice = undefined;
      if (this.work !== undefined && this.byRank.some((keys) => keys.size > 0)) this.workSoon();
    });
    return { left: SLICE_KEYS, endsAtMs: this.scheduler.now() + SLICE_MS };
  }
}
