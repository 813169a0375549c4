import { sleep } from '../../runtime/index.ts';
import type { Counts, Generator } from '../generator/index.ts';
import { shapesLinks, type Variant } from '../scenario/index.ts';
import type { Deployment, Target } from '../targets/index.ts';
import { unlessStopped } from '../wait.ts';
import { MIN_LEVEL_MS, ResourceMeter } from './meter.ts';
import { effectsOf, figuresOf, problemsOf, type RunResult } from './result.ts';
import { Timeline } from './timeline.ts';

/** The start is set this far ahead, so that every generator hears of it in time. */
const LEAD_MS = 50;
const MIN_TICK_MS = 500;
const MAX_TICKS = 360;
const POLL_MS = 50;
/** How long messages get to arrive before faults that are still in force are undone. */
const GRACE_MS = 2000;
/** The generator of `[clients]`. No flow's process can have this name, because of the space. */
const CHURN_PROCESS = ' visitors';

export interface Observer {
  /** A step of the run, or a fault. `atMs` counts from its start, and is undefined before that. */
  event(text: string, atMs?: number): void;
  progress(atMs: number, counts: readonly Counts[]): void;
}

/**
 * One run of a variant. It sets up the flows, samples resources while the faults play, and waits for the last messages.
 */
class VariantRun {
  private readonly generators = new Map<string, Generator>();
  private readonly timeline: Timeline;
  private startMs = 0;
  /**
   * The latest request for garbage counts. It is awaited only at the end, so a frozen broker can't delay the samples.
   */
  private asking: Promise<unknown> | undefined;

  constructor(
    private readonly variant: Variant,
    private readonly deployment: Deployment,
    private readonly observer: Observer,
  ) {
    const moved = (): Promise<unknown> => this.all((generator) => generator.moved(deployment.urls()));
    this.timeline = new Timeline(variant, deployment, (text) => observer.event(text, this.nowMs), moved);
  }

  private get nowMs(): number {
    return this.deployment.clock.now() - this.startMs;
  }

  async perform(target: string): Promise<RunResult> {
    const { variant, deployment, timeline } = this;
    const { name, seed, durationMs, warmUpMs } = variant;
    const startUps = Array.from(deployment.machines.values(), ({ startUpMs }) => startUpMs ?? null);
    await this.prepare();
    const mayReserve =
      shapesLinks(variant) && variant.flows.some(({ deadlineMs }) => deadlineMs !== undefined);
    const reserved = (mayReserve && (await deployment.reservedBytesPerSecond?.())) || 0;
    const brokers = Array.from(
      deployment.machines,
      ([broker, machine]) => new ResourceMeter(broker, machine),
    );
    const generators = Array.from(
      this.generators,
      ([process, generator]) => new ResourceMeter(process.trim(), generator),
    );
    const sent = await this.play([...brokers, ...generators]).finally(() => timeline.stop());
    const arrivedAfterMending = await this.drain();
    await this.asking;
    timeline.noteCrashes();

    const outcomes = await this.all((generator) => generator.close());
    const results = new Map(outcomes.flatMap(({ flows }) => flows.map((flow) => [flow.name, flow] as const)));
    const flows = variant.flows.flatMap((flow) => {
      const result = results.get(flow.name);
      return result === undefined ? [] : figuresOf(variant, flow, result, reserved);
    });
    return {
      ...{ variant: name, target, seed, durationMs, warmUpMs },
      problems: [
        ...flows.flatMap((flow) => problemsOf(flow, timeline.injected, deployment.isOigy)),
        ...timeline.problems,
      ],
      flows,
      faults: timeline.injected,
      effects: effectsOf(variant, timeline.injected, flows),
      recoveries: deployment.recoveries.map(({ endMs, record }) => ({ endMs: endMs - this.startMs, record })),
      arrivedAfterMending,
      brokers: brokers.map((meter, at) => ({
        ...meter.use(),
        startUpMs: startUps[at] ?? null,
        sentBytesPerSecond: sent[at] ?? null,
      })),
      generators: generators.map((meter) => meter.use()),
      visitors: outcomes.find(({ visitors }) => visitors.visits > 0)?.visitors ?? { visits: 0, failed: 0 },
    };
  }

  private all<Value>(call: (generator: Generator) => Promise<Value>): Promise<Value[]> {
    return Promise.all(Array.from(this.generators.values(), call));
  }

  private async prepare(): Promise<void> {
    const { variant, deployment } = this;
    const { warmUpMs, durationMs, idleConnections, churnPerSecond } = variant;
    const processes = [
      ...variant.flows.map(({ process }) => process),
      ...(idleConnections + churnPerSecond > 0 ? [CHURN_PROCESS] : []),
    ];
    for (const process of new Set(processes)) this.generators.set(process, deployment.generator());
    const flows = [];
    for (const flow of variant.flows) flows.push({ flow, route: await deployment.declare(flow) });
    if (variant.flows.some(({ backlog }) => backlog > 0)) this.observer.event('publishing the backlog');
    for (const [process, generator] of this.generators) {
      await generator.prepare({
        ...{ warmUpMs, durationMs, urls: deployment.urls() },
        flows: flows.filter(({ flow }) => flow.process === process),
        idleConnections: process === CHURN_PROCESS ? idleConnections : 0,
        churnPerSecond: process === CHURN_PROCESS ? churnPerSecond : 0,
      });
    }
  }

  /** Resolves at the end of the duration, with the bytes a second that each broker sent, where that is known. */
  private async play(meters: readonly ResourceMeter[]): Promise<(number | undefined)[]> {
    const { deployment } = this;
    const { durationMs, warmUpMs, churnPerSecond } = this.variant;
    // Short runs skip the garbage counts, because asking costs a broker time and memory that would show in the figures.
    const asksForGarbageCounts = durationMs >= MIN_LEVEL_MS || churnPerSecond > 0;
    const sent = (): (number | undefined)[] =>
      Array.from(deployment.machines.keys(), (name) => deployment.sentBytes?.(name));
    const tickMs = Math.max(MIN_TICK_MS, durationMs / MAX_TICKS);
    const ticks = Array.from({ length: Math.ceil(durationMs / tickMs) }, (_, at) => at * tickMs);
    let sentBefore = sent();
    this.startMs = deployment.clock.now() + LEAD_MS;
    this.timeline.start(this.startMs);
    await this.all((generator) => generator.start(this.startMs));
    for (const atMs of [...new Set([...ticks, warmUpMs, durationMs])].sort((a, b) => a - b)) {
      await sleep(deployment.clock, atMs - this.nowMs);
      if (atMs === warmUpMs) sentBefore = sent();
      const { nowMs } = this;
      await Promise.all(meters.map((meter) => meter.sample(nowMs, atMs >= warmUpMs)));
      if (asksForGarbageCounts) this.asking = Promise.all(meters.map((meter) => meter.askForGarbageCounts()));
      if (atMs < durationMs) this.observer.progress(this.nowMs, [...(await this.counts()).values()]);
    }
    return sent().map(
      (bytes, at) => bytes && ((bytes - (sentBefore[at] as number)) * 1000) / (durationMs - warmUpMs),
    );
  }

  private async counts(): Promise<Map<string, Counts>> {
    return new Map((await this.all((generator) => generator.counts())).flatMap((each) => [...each]));
  }

  /** Waits for what is outstanding. Resolves with how much of it came only after faults had been undone. */
  private async drain(): Promise<number> {
    const { variant, deployment, timeline } = this;
    const outstanding = async (): Promise<number> => {
      const counts = await this.counts();
      const awaited = variant.flows
        .filter(({ mayLose }) => !mayLose)
        .map(({ name }) => counts.get(name) as Counts);
      return awaited.reduce((sum, { lost, unanswered }) => sum + lost + unanswered, 0);
    };
    const wait = async (timeoutMs: number): Promise<number> => {
      let [left, sinceMs] = [await outstanding(), this.nowMs];
      while (left > 0 && this.nowMs - sinceMs < timeoutMs) {
        await sleep(deployment.clock, POLL_MS);
        const now = await outstanding();
        if (now !== left) [left, sinceMs] = [now, this.nowMs];
      }
      return left;
    };
    await this.all((generator) => generator.end());
    this.observer.event('waiting for the last messages', this.nowMs);
    // Before any fault is undone, the last messages get their whole deadline to arrive.
    const longestMs = Math.max(0, ...variant.flows.map(({ deadlineMs = 0 }) => deadlineMs));
    await sleep(deployment.clock, Math.min(GRACE_MS, longestMs));
    const before = timeline.hasNoActiveFault ? 0 : await wait(Math.min(GRACE_MS, variant.drainMs));
    if (!timeline.hasNoActiveFault && before === 0) return 0;
    if (before > 0)
      this.observer.event(`undoing the faults, as ${before} messages are outstanding`, this.nowMs);
    await timeline.undoFaults();
    return Math.max(0, before - (await wait(variant.drainMs)));
  }
}

/** Rejects if the run can't be set up, or is interrupted. A broken guarantee is reported in the result's `problems`. */
export async function runVariant(
  variant: Variant,
  target: Target,
  observer: Observer,
  stop?: Promise<never>,
): Promise<RunResult> {
  const { length } = variant.layout.brokers;
  observer.event(`setting up on ${length === 1 ? 'one broker' : `${length} brokers`}`);
  const deployment = await unlessStopped(target.start(variant), stop);
  try {
    const work = new VariantRun(variant, deployment, observer).perform(target.name);
    return await unlessStopped(deployment.drive?.(work) ?? work, stop);
  } finally {
    await deployment.close();
  }
}
