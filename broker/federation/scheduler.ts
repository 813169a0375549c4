import { type Clock, Deque, Slices, type Timer } from '../../runtime/index.ts';

/**
 * How often tasks may beget tasks within one turn of the event loop. A delivery and its credit take three
 * generations, so a local consumer gets several windows a turn, and sockets are still served in between.
 */
const GENERATIONS = 24;

/** What is left for `later` is done this often, and this much at a time. */
const SWEEP_MS = 50;
const SWEEP_TASKS = 256;

type Task = () => void;

/** The federation's batches and timers. Nothing runs from inside the call that asked for it, or after `stop`. */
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

  /** Whole milliseconds, read once until the turn's tasks have run: for what is noted of every message. */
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

  /** Runs after this turn's other tasks: the place to hand their output to a link. */
  last(task: Task): void {
    this.closers.push(task);
    this.schedule();
  }

  /**
   * For work that nobody waits for, and that does more in one go the longer it is left. It runs within 50 ms,
   * unless so many queues have such work that it would rival their messages.
   */
  later(task: Task): void {
    if (this.leftovers.length === 0) this.after(SWEEP_MS, () => this.sweep());
    this.leftovers.push(task);
  }

  /** Returns a trigger. However often it is pulled before the task runs, the task runs once. */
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
