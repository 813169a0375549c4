import { setTimeout as sleep } from 'node:timers/promises';
import { type Random, seededRandom } from '../../runtime/index.ts';
import type { Options } from '../options.ts';
import { poll } from '../wait.ts';

/** How long a case waits for something that should have happened by now, before it counts what it has. */
export const PATIENCE_MS = 120_000;

export interface Case {
  readonly name: string;
  /** Its length without `--duration`. */
  readonly durationMs: number;
  /** It measures times or needs the processors, so no other case may run beside it. */
  readonly runsAlone?: boolean;
  run(trial: Trial): Promise<void>;
}

export interface Target {
  readonly under?: number;
  readonly atMost?: number;
  readonly atLeast?: number;
}

export interface Figure extends Target {
  readonly case: string;
  readonly measure: string;
  readonly value: number;
}

/** One run of a case: its length, what it has measured, and what must be removed when it ends. */
export class Trial {
  readonly figures: Figure[] = [];
  readonly durationMs: number;
  readonly random: Random;
  /** When its newest broker was ready. */
  lastStartMs = performance.now();
  private readonly ending = new AbortController();
  private readonly cleanUps: (() => unknown)[] = [];

  constructor(
    private readonly subject: Case,
    readonly options: Options,
  ) {
    this.durationMs = options.durationMs ?? subject.durationMs;
    this.random = seededRandom(options.seed ?? 1);
  }

  /** A count or size of the full case, in proportion to this run's length. */
  scaled(full: number): number {
    return Math.ceil((full * this.durationMs) / this.subject.durationMs);
  }

  record(measure: string, value: number, target: Target = {}): void {
    this.figures.push({ case: this.subject.name, measure, value, ...target });
  }

  say(text: string): void {
    this.options.screen.write(`${this.subject.name}: ${text}\n`);
  }

  /** Rejects when the trial ends, so that a case that was given up does nothing more. */
  sleep(ms: number): Promise<void> {
    return sleep(Math.max(0, ms), undefined, { signal: this.ending.signal });
  }

  /** Resolves with whether the condition came true in time. */
  async until(isMet: () => boolean | Promise<boolean>, timeoutMs = PATIENCE_MS): Promise<boolean> {
    const ask = async (): Promise<boolean> => (await isMet()) || this.sleep(80).then(() => false);
    return (await poll(ask, timeoutMs)) ?? false;
  }

  /** Has something removed when the trial ends, or at once if it has ended. */
  defer(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
    if (this.ending.signal.aborted) void this.clear();
    this.ending.signal.throwIfAborted();
  }

  /** Removes all that the case has started so far, newest first. */
  async clear(): Promise<void> {
    for (const cleanUp of this.cleanUps.splice(0).reverse()) await cleanUp();
  }

  end(): Promise<void> {
    this.ending.abort();
    return this.clear();
  }
}
