import { type Clock, Deque, Signal, type Timer } from '../../runtime/index.ts';
import type { Scheduler } from './scheduler.ts';

/**
 * A simulated operating-system process, and its clock. Everything that reaches the broker in it (timers, packets,
 * finished disk writes) goes through `post`, so that a freeze can hold it back and a kill can discard it.
 */
export class SimProcess implements Clock {
  state: 'running' | 'frozen' | 'dead' = 'running';
  /** Fires at a kill. The network then closes its connections, and the disk may lose what was not synced. */
  readonly killed = new Signal();
  private readonly heldBack = new Deque<() => void>();

  constructor(
    private readonly scheduler: Scheduler,
    private offsetMs = 0,
  ) {}

  now(): number {
    return this.scheduler.now() + this.offsetMs;
  }

  after(delayMs: number, run: () => void): Timer {
    let cancelled = false;
    const timer = this.scheduler.after(delayMs, () =>
      this.post(() => {
        if (!cancelled) run();
      }),
    );
    return {
      cancel() {
        cancelled = true;
        timer.cancel();
      },
    };
  }

  defer(run: () => void): void {
    this.scheduler.defer(() => this.post(run));
  }

  /** Runs now, or in its turn after a freeze, or never if the process is dead. */
  post(run: () => void): void {
    if (this.state === 'running' && this.heldBack.length === 0) run();
    else if (this.state !== 'dead') this.heldBack.push(run);
  }

  freeze(): void {
    if (this.state === 'running') this.state = 'frozen';
  }

  thaw(): void {
    if (this.state !== 'frozen') return;
    this.state = 'running';
    this.catchUp();
  }

  kill(): void {
    if (this.state === 'dead') return;
    this.state = 'dead';
    this.heldBack.drain();
    this.killed.emit();
  }

  /** The clock leaps ahead while timers keep their pace, as after a suspend. */
  jump(aheadMs: number): void {
    this.offsetMs += aheadMs;
  }

  /** Runs the held events one at a time, so that promises settle between them as on a real event loop. */
  private catchUp(): void {
    this.scheduler.defer(() => {
      if (this.state !== 'running') return;
      this.heldBack.shift()?.();
      if (this.heldBack.length > 0) this.catchUp();
    });
  }
}
