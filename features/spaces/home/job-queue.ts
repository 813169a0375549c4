import { Deque } from '../../../runtime/index.ts';
import type { ExtendedQueue } from '../../../broker/federation/index.ts';

/** A job yields nothing where it may be interrupted. To wait, it yields a function that is given `resume`. */
export type Job<Result = void> = Generator<((resume: () => void) => void) | undefined, Result, undefined>;

/**
 * Runs a space's jobs strictly one after the other, for one time slice in each turn of the event loop. So a long scan
 * doesn't stall other queues, and still never sees a half-made change.
 */
export class JobQueue {
  private readonly jobs = new Deque<Job>();
  private busy = false;
  private stopped = false;
  private earlierSlicesMs = 0;
  private sliceStartMs = 0;

  constructor(
    private readonly queue: Pick<ExtendedQueue, 'now' | 'nextTurn'>,
    private readonly sliceMs: () => number,
  ) {}

  /** A clock that advances only while jobs run. It is valid only inside a job. */
  get workedMs(): number {
    return this.earlierSlicesMs + this.queue.now() - this.sliceStartMs;
  }

  add(job: Job): void {
    this.jobs.push(job);
    if (this.busy) return;
    this.busy = true;
    this.queue.nextTurn(() => this.run());
  }

  /** Returns a function that schedules the job. Calls before the job has started are merged into one run. */
  batch(job: () => Job): () => void {
    let due = false;
    function* run(): Job {
      due = false;
      yield* job();
    }
    return () => {
      if (due) return;
      due = true;
      this.add(run());
    };
  }

  stop(): void {
    this.stopped = true;
  }

  private run(): void {
    this.sliceStartMs = this.queue.now();
    const endMs = this.sliceStartMs + this.sliceMs();
    let wait: ((resume: () => void) => void) | undefined;
    while (wait === undefined && this.jobs.length > 0 && !this.stopped) {
      const step = (this.jobs.at(0) as Job).next();
      if (step.done) this.jobs.shift();
      else wait = step.value;
      if (this.queue.now() >= endMs) wait ??= (resume) => this.queue.nextTurn(resume);
    }
    this.earlierSlicesMs = this.workedMs;
    if (wait === undefined) this.busy = false;
    else wait(() => this.run());
  }
}
