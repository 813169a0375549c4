import { createHistogram, type RecordableHistogram } from 'node:perf_hooks';

const PERCENTILES = [0, 25, 50, 75, 90, 95, 99, 99.5, 99.9, 99.95, 99.99, 100] as const;
const MOST_STEPS = 400;
const MOST_SPELLS = 2000;
/** Deadlines count as met again once they have been for this long. */
const ON_TIME_MS = 1000;

/** A run's times. All others count from its start. */
export interface Span {
  readonly warmUpMs: number;
  readonly durationMs: number;
}

export interface Spell {
  readonly fromMs: number;
  toMs: number;
}

export interface Step {
  readonly atMs: number;
  readonly perSecond: number;
  readonly p50Ms: number | null;
  readonly p99Ms: number | null;
}

/** The long waits between the events of a client, such as its confirms. */
export class Pauses {
  spells: Spell[] = [];
  private lastMs = 0;

  constructor(private leastMs: number) {}

  note(nowMs: number): void {
    if (
      nowMs - this.lastMs > this.leastMs &&
      this.spells.push({ fromMs: this.lastMs, toMs: nowMs }) > MOST_SPELLS
    ) {
      this.leastMs *= 2;
      this.spells = this.spells.filter(({ fromMs, toMs }) => toMs - fromMs > this.leastMs);
    }
    this.lastMs = Math.max(0, nowMs);
  }
}

function millisecondsAt(histogram: RecordableHistogram, percent: number): number | null {
  if (histogram.count === 0) return null;
  return (percent === 0 ? histogram.min : histogram.percentile(percent)) / 1000;
}

/** When a flow's messages first arrived, and how long after they were due. */
export class Recorder {
  readonly steps: Step[] = [];
  readonly lateSpells: Spell[] = [];
  /** Those that arrived between the warm-up and the end. */
  arrived = 0;
  /** These two, and the percentiles, count the messages that were due in that time, whenever they arrived. */
  onTime = 0;
  late = 0;
  private firstMs = Number.NaN;
  private lastMs = Number.NaN;
  private readonly stepMs: number;
  private readonly whole = createHistogram();
  private readonly step = createHistogram({ figures: 2 });

  constructor(
    private readonly span: Span,
    private readonly deadlineMs = Infinity,
    /** The time between two messages. A step should hold a few. */
    spacingMs = 0,
  ) {
    this.stepMs =
      100 * Math.ceil(Math.max(span.durationMs / MOST_STEPS, Math.min(2 * spacingMs, 2000)) / 100);
  }

  /** The rate from one arrival to another, which is exact even if only a few large messages fit into the run. */
  get steadyPerSecond(): number | null {
    return this.lastMs > this.firstMs ? ((this.arrived - 1) * 1000) / (this.lastMs - this.firstMs) : null;
  }

  note(dueMs: number, nowMs: number): void {
    const { warmUpMs, durationMs } = this.span;
    const latencyMs = nowMs - dueMs;
    const micros = Math.max(1, Math.round(latencyMs * 1000));
    if (nowMs >= 0 && nowMs < durationMs) {
      if (nowMs >= (this.steps.length + 1) * this.stepMs) this.advance(nowMs);
      this.step.record(micros);
      if (nowMs >= warmUpMs && this.arrived++ === 0) this.firstMs = nowMs;
      this.lastMs = nowMs;
    }
    if (dueMs < warmUpMs) return;
    this.whole.record(micros);
    if (latencyMs <= this.deadlineMs) this.onTime++;
    else this.noteLate(dueMs, nowMs);
  }

  /** Ends the steps that are over. */
  advance(nowMs: number): void {
    const { steps, step, stepMs } = this;
    while ((steps.length + 1) * stepMs <= Math.min(nowMs, this.span.durationMs)) {
      const [p50Ms, p99Ms] = [millisecondsAt(step, 50), millisecondsAt(step, 99)];
      steps.push({
        atMs: (steps.length + 0.5) * stepMs,
        perSecond: (step.count * 1000) / stepMs,
        p50Ms,
        p99Ms,
      });
      step.reset();
    }
  }

  /** Empty if nothing arrived. */
  percentiles(): { percent: number; ms: number }[] {
    if (this.whole.count === 0) return [];
    return PERCENTILES.map((percent) => ({ percent, ms: millisecondsAt(this.whole, percent) as number }));
  }

  private noteLate(dueMs: number, nowMs: number): void {
    const last = this.lateSpells.at(-1);
    this.late++;
    if (last !== undefined && dueMs - last.toMs < ON_TIME_MS) last.toMs = nowMs;
    else if (this.lateSpells.length < MOST_SPELLS) this.lateSpells.push({ fromMs: dueMs, toMs: nowMs });
  }
}
