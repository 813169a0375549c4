import type { Clock, Timer } from '../../../runtime/index.ts';

/** Runs an asynchronous job some time after each request. Runs never overlap: a request during one causes another. */
export class BackgroundJob {
  /** Whether it was requested since its last run began. */
  isRequested = false;
  isStopped = false;
  private timer: Timer | undefined;
  private running: Promise<void> | undefined;

  /** `run` must not reject. */
  constructor(
    private readonly clock: Clock,
    private readonly run: () => Promise<void>,
    private readonly delayMs: () => number,
  ) {}

  request(): void {
    this.isRequested = true;
    if (this.isStopped || this.timer !== undefined) return;
    this.timer = this.clock.after(this.delayMs(), () => {
      this.isRequested = false;
      this.running = this.run().then(() => {
        this.timer = undefined;
        if (this.isRequested) this.request();
      });
    });
  }

  /** Resolves when the run under way has ended. */
  async stop(): Promise<void> {
    this.isStopped = true;
    this.timer?.cancel();
    await this.running;
  }
}
