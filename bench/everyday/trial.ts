/** Runs one workload on one set of brokers, and measures it. The clients run in this process. */
import { createHistogram } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from '../report/index.ts';
import { usageOf } from '../run/index.ts';
import { poll } from '../wait.ts';
import type { Deployment } from './contenders.ts';
import { Stage, type Workload } from './stage.ts';

/** The longest wait for any step but the load itself. */
const PATIENCE_MS = 120_000;
/** How long the measurement waits for an operation to end, so as to begin or end with it. */
const OPERATION_MS = 20_000;
const QUIET = { overMs: 100, cpuMs: 20, timeoutMs: 3000 };

export interface Timing {
  readonly warmUpMs: number;
  readonly durationMs: number;
}

/** CPU is in percent of one core, or in microseconds for each operation. It is NaN where there is no /proc. */
export interface Measurement {
  readonly operations: number;
  readonly perSecond: number;
  readonly p50Ms: number;
  readonly p99Ms: number;
  readonly brokerCpuUs: number;
  readonly brokerCpuPercent: number;
  readonly clientCpuUs: number;
  readonly clientCpuPercent: number;
}

function cpuMsOf({ brokers }: Deployment): number {
  return sum(brokers.map(({ pid }) => usageOf(pid)?.cpuMs ?? Number.NaN));
}

/** Resolves with the work's result, or with `late()` after that time. */
async function within<Value>(ms: number, work: Promise<Value>, late: () => Value): Promise<Value> {
  const timer = new AbortController();
  try {
    return await Promise.race([work, sleep(ms, undefined, timer).then(late)]);
  } finally {
    timer.abort();
  }
}

/** Counts operations. Its readings are taken as one ends, so that slow operations are counted whole. */
class Meter {
  private readonly latencyUs = createHistogram();
  private isCounting = false;
  private onDone: (() => void) | undefined;

  constructor(private readonly deployment: Deployment) {}

  readonly done = (startMs: number): void => {
    if (this.isCounting) this.latencyUs.record(Math.max(1, Math.round((performance.now() - startMs) * 1000)));
    this.onDone?.();
  };

  async measure({ warmUpMs, durationMs }: Timing): Promise<Measurement> {
    await sleep(warmUpMs);
    const from = await this.toggle();
    await sleep(durationMs);
    const to = await this.toggle();
    const operations = this.latencyUs.count;
    if (operations === 0) throw new Error('no operation ended in the measured time');
    const [ms, brokerMs, clientMs] = [
      to.ms - from.ms,
      to.brokerMs - from.brokerMs,
      to.clientMs - from.clientMs,
    ];
    return {
      operations,
      perSecond: (operations * 1000) / ms,
      p50Ms: this.latencyUs.percentile(50) / 1000,
      p99Ms: this.latencyUs.percentile(99) / 1000,
      brokerCpuUs: (brokerMs * 1000) / operations,
      brokerCpuPercent: (brokerMs * 100) / ms,
      clientCpuUs: (clientMs * 1000) / operations,
      clientCpuPercent: (clientMs * 100) / ms,
    };
  }

  /** Starts or stops counting when the next operation ends. */
  private async toggle(): Promise<Record<'ms' | 'brokerMs' | 'clientMs', number>> {
    await within(OPERATION_MS, new Promise<void>((resolve) => (this.onDone = resolve)), () => undefined);
    this.onDone = undefined;
    this.isCounting = !this.isCounting;
    this.deployment.profiler?.toggle();
    const { user, system } = process.cpuUsage();
    return { ms: performance.now(), brokerMs: cpuMsOf(this.deployment), clientMs: (user + system) / 1000 };
  }
}

/** Waits for brokers to finish what a workload left them to do, so that it doesn't slow the next one's turn. */
async function quiet(deployment: Deployment): Promise<void> {
  await poll(async () => {
    const before = cpuMsOf(deployment);
    await sleep(QUIET.overMs);
    return !(cpuMsOf(deployment) - before > QUIET.cpuMs);
  }, QUIET.timeoutMs);
}

/** Rejects if a check fails or `stop` rejects. The brokers are then in an unknown state, and must not be used again. */
export async function runTrial(
  workload: Workload,
  deployment: Deployment,
  timing: Timing,
  stop?: Promise<never>,
): Promise<Measurement> {
  const meter = new Meter(deployment);
  const stage = new Stage(deployment, meter.done);
  stop?.catch(stage.fail);
  const step = <Value>(what: string, work: Promise<Value>): Promise<Value> =>
    within(PATIENCE_MS, Promise.race([stage.failed, work]), () => {
      throw new Error(`gave up after ${PATIENCE_MS / 1000} s of waiting for ${what}`);
    });
  try {
    const work = await step('the declares and connections', workload.prepare(stage));
    const measuring = meter.measure(timing).finally(() => (stage.isRunning = false));
    const working = work().catch(stage.fail);
    const measurement = await Promise.race([stage.failed, measuring]);
    await step('the last operations', working);
    await step('the queues to be deleted', stage.clear());
    await quiet(deployment);
    return measurement;
  } finally {
    await stage.close();
  }
}
