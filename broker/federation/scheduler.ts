import { type Clock, Deque, Slices, type Timer } from '../../runtime/index.ts';

/**
 * How many times a task may schedule another within one turn of the event loop. A delivery and its credit take three
 * rounds, so a local consumer gets several windows in a turn, and sockets are still served in between.
 */
const GENERATIONS = 24;

/** Tasks given to `later` run at this interval, and at most this many at a time. */
const SWEEP_MS = 50;
const SWEEP_TASKS = 256;

type Task = () => void;

/**
 * Runs the federation's deferred tasks and timers, so that the work of one turn of the event loop is done in batches. A
 * task never runs inside the call that scheduled it, or after `stop`.
 */
export class TaskScheduler {
  readonly slices: Slices;
  private tasks: Task[] = [];
  private closers: Task[] = [];
  private readonly leftovers = new Deque<Task>();
  private readonly timers = new Set<Timer>();
  private turnMs = -1;
  private scheduled = false;
  private stopped = false;

  constructor(private readonly clock: Clock) {
    this.slices = Slices.of(clock);
  }

  now(): number {
    return this.clock.now();
  }

  /** The time in whole milliseconds, read only once a turn. It is cheap enough to note for every message. */
  roughlyNow(): number {
    if (this.turnMs < 0) {
      this.turnMs = Math.floor(this.clock.now());
      this.schedule();
    }
    return this.turnMs;
  }

  soon(task: Task): void {
    this.tasks.push(task);
    this.schedule();
  }

  /** Runs the task after this turn's other tasks. That is the moment to send what they have written for a link. */
  last(task: Task): void {
    this.closers.push(task);
    this.schedule();
  }

  /**
   * Runs a task that nobody waits for, and that is cheaper in large batches. It runs within 50 ms, unless very many
   * queues have such tasks.
   */
  later(task: Task): void {
    if (this.leftovers.length === 0) this.after(SWEEP_MS, () => this.sweep());
    this.leftovers.push(task);
  }

  /** Returns a function that schedules the task. Several calls before the task runs schedule it only once. */
  batch(task: Task): Task {
    let due = false;
    const run = (): void => {
      due = false;
      task();
    };
    return () => {
      if (due) return;
      due = true;
      this.soon(run);
    };
  }

  after(delayMs: number, task: Task): Timer {
    if (this.stopped) return { cancel: () => {} };
    const timer = this.clock.after(delayMs, () => {
      this.timers.delete(timer);
      task();
    });
    this.timers.add(timer);
    return {
      cancel: () => {
        timer.cancel();
        this.timers.delete(timer);
      },
    };
  }

  stop(): void {
    this.stopped = true;
    for (const timer of this.timers) timer.cancel();
    this.timers.clear();
  }

  private sweep(): void {
    const { leftovers } = this;
    const count = Math.min(leftovers.length, this.slices.size(SWEEP_TASKS));
    for (let left = count; left > 0; left--) this.soon(leftovers.shift() as Task);
    if (leftovers.length > 0) this.after(SWEEP_MS, () => this.sweep());
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.clock.defer(() => this.run());
  }

  private run(): void {
    if (this.stopped) return;
    for (let generation = 0; generation < GENERATIONS && this.tasks.length > 0; generation++) {
      const { tasks } = this;
      this.tasks = [];
      for (const task of tasks) task();
    }
    for (const task of this.closers.splice(0)) task();
    this.scheduled = false;
    this.turnMs = -1;
    if (this.tasks.length + this.closers.length > 0) this.schedule();
  }
}
