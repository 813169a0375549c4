import { type Log, realClock, type Timer } from '../../runtime/index.ts';

/** A part that hangs, for example on a dead disk, must not keep the others open. */
const STEP_PATIENCE_MS = 10_000;

/** Waits for `work` for at most `patienceMs`, and resolves with whether it finished. */
export async function within(patienceMs: number, work: unknown): Promise<boolean> {
  let timer: Timer | undefined;
  const late = new Promise<boolean>((resolve) => {
    timer = realClock.after(patienceMs, () => resolve(false));
  });
  try {
    return await Promise.race([Promise.resolve(work).then(() => true), late]);
  } finally {
    timer?.cancel();
  }
}

/** Collects what stops each part of a broker while it starts, and runs those steps in reverse when it closes. */
export class Teardown {
  private readonly steps: (() => unknown)[] = [];
  private running: Promise<void> | undefined;

  constructor(private readonly log: Log) {}

  add(step: () => unknown): void {
    this.steps.push(step);
  }

  /** Adds the step that stops a part, and returns the part. */
  own<Part extends { stop?(): unknown }>(part: Part): Part {
    this.add(() => part.stop?.());
    return part;
  }

  /** Runs once, however often it is called. Never rejects. */
  run(): Promise<void> {
    this.running ??= this.runSteps();
    return this.running;
  }

  private async runSteps(): Promise<void> {
    for (const step of this.steps.toReversed()) {
      try {
        if (!(await within(STEP_PATIENCE_MS, step()))) throw new Error('it took too long');
      } catch (error) {
        this.log.error({ error }, 'a part of the broker did not close');
      }
    }
  }
}
