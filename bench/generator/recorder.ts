import { createHistogram, type RecordableHistogram } from 'node:perf_hooks';

const PERCENTILES = [0, 25, 50, 75, 90, 95, 99, 99.5, 99.9, 99.95, 99.99, 100] as const;
const MAX_STEPS = 400;
const MAX_INTERVALS = 2000;
/** Deadlines count as met again once they have been for this long. */
const ON_TIME_MS = 1000;

/** The lengths of a run's warm-up and of the whole run. All other times count from its start. */
export interface RunTimes {
  readonly warmUpMs: number;
  readonly durationMs: number;
}

export interface Interval {
  readonly fromMs: number;
  toMs: number;
}

/** One point of a flow's time series: the rate and latency in a short slice of the run. */
export interface Step {
  readonly atMs: number;
  readonly perSecond: number;
  readonly p50Ms: number | null;
  readonly p99Ms: number | null;
}

/**
 * Collects the long gaps between a client's events, such as confirms. When it has too many, it doubles the threshold.
 */
export class Pauses {
  intervals: Interval[] = [];
  private lastMs = 0;

  constructor(private minMs: number) {}

  note(nowMs: number): void {
    if (
      nowMs - this.lastMs > this.minMs &&
      this.intervals.push({ fromMs: this.lastMs, toMs: nowMs }) > MAX_INTERVALS
    ) {
      this.minMs *= 2;
      this.intervals = this.intervals.filter(({ fromMs, toMs }) => toMs - fromMs > this.minMs);
    }
    this.lastMs = Math.max(0, nowMs);
  }
}

function millisecondsAt(histogram: RecordableHistogram, percent: number): number | null {
  if (histogram.count === 0) return null;
  return (percent === 0 ? histogram.min : histogram.percentile(percent)) / 1000;
}

/** Records the first arrival of each of a flow's messages: rates, latency percentiles and missed deadlines. */
export class LatencyRecorder {
  readonly steps: Step[] = [];
  readonly lateSpells: Interval[] = [];
  /** The messages that arrived between the warm-up and the end. */
  arrived = 0;
  /** `onTime`, `late` and the percentiles count the messages that were due in that time, whenever they arrived. */
  onTime = 0;
  late = 0;
  private firstMs = Number.NaN;
  private lastMs = Number.NaN;
  private readonly stepMs: number;
  private readonly whole = createHistogram();
  private readonly step = createHistogram({ figures: 2 });

  constructor(
    private readonly times: RunTimes,
    private readonly deadlineMs = Infinity,
    /** The time between two messages. Steps are made long enough to hold a few. */
    spacingMs = 0,
  ) {
    this.stepMs =
      100 * Math.ceil(Math.max(times.durationMs / MAX_STEPS, Math.min(2 * spacingMs, 2000)) / 100);
  }

  /** The rate from one arrival to another, which is exact even if only a few large messages fit into the run. */
  get steadyPerSecond(): number | null {
    return this.lastMs > this.firstMs ? ((this.arrived - 1) * 1000) / (this.lastMs - this.firstMs) : null;
  }

  note(dueMs: number, nowMs: number): void {
    const { warmUpMs, durationMs } = this.times;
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

  /** Appends the steps that have ended by `nowMs`. */
  advance(nowMs: number): void {
    const { steps, step, stepMs } = this;
    while ((steps.length + 1) * stepMs <= Math.min(nowMs, this.times.durationMs)) {
      const [p50Ms, p99Ms] = [millisecondsAt(step, 50), millisecondsAt(step, 99)];
      const atMs = (steps.length + 0.5) * stepMs;
      steps.push({ atMs, perSecond: (step.count * 1000) / stepMs, p50Ms, p99Ms });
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
    else if (this.lateSpells.length < MAX_INTERVALS) this.lateSpells.push({ fromMs: dueMs, toMs: nowMs });
  }
}
