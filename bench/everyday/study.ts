/** Gives the contenders their turns at each chosen workload, and decides when brokers are started anew. */
import { mkdir } from 'node:fs/promises';
import { failure, messageOf, SetupError } from '../../runtime/index.ts';
import { chosen, type Options } from '../options.ts';
import { formatNumber, type Report } from '../report/index.ts';
import { checkOverrides } from '../scenario/index.ts';
import { unlessStopped } from '../wait.ts';
import { type Contender, contendersOf, type Deployment, oigyContender } from './contenders.ts';
import type { Workload } from './stage.ts';
import { type Measurement, runTrial, type Timing } from './trial.ts';
import { type Row, rowOf, tablesOf } from './verdict.ts';
import { WORKLOADS } from './workloads.ts';

const DURATION_MS = 2000;
/** A warm-up is half the duration. On new brokers it is three times the duration. Neither is longer than this. */
const MAX_WARM_UP_MS = 10_000;
/** The second to the fifth second of the load. */
const COLD: Timing = { warmUpMs: 1000, durationMs: 4000 };

/** One contender's brokers, which are kept from one warm workload to the next. */
class Entrant {
  private deployment: Deployment | undefined;
  private hasHttp = false;

  constructor(
    readonly contender: Contender,
    private readonly brokers: number,
    private readonly options: Options,
  ) {}

  async run(workload: Workload, stem: string): Promise<Measurement> {
    const { cold, durationMs = DURATION_MS, stop } = this.options;
    const { needsHttp = false } = workload;
    if (needsHttp !== this.hasHttp) await this.close();
    this.hasHttp = needsHttp;
    const warmUpMs = Math.min(MAX_WARM_UP_MS, durationMs * (this.deployment === undefined ? 3 : 0.5));
    const deployment = (this.deployment ??= await this.contender.start(this.brokers, needsHttp));
    let isReusable = false;
    try {
      const measurement = await runTrial(workload, deployment, cold ? COLD : { warmUpMs, durationMs }, stop);
      await deployment.profiler?.collect(stem);
      isReusable = !cold;
      return measurement;
    } finally {
      if (!isReusable) await this.close();
    }
  }

  async close(): Promise<void> {
    await this.deployment?.close();
    this.deployment = undefined;
  }
}

/** Runs a workload on a spare broker. Otherwise the first contender's cold figures would include a cold client. */
async function warmClient(workload: Workload, options: Options): Promise<void> {
  const spare = await oigyContender('oigy', options.program, { ...options, profile: undefined }).start(
    1,
    true,
  );
  // A failure will show again in the measured run, which reports it.
  await runTrial(workload, spare, { warmUpMs: 0, durationMs: 1500 }, options.stop).catch(() => undefined);
  await spare.close();
}

async function takeTurns(
  workload: Workload,
  brokers: number,
  entrants: readonly Entrant[],
  options: Options,
  problems: string[],
): Promise<Row> {
  const { cold = false, runs = 1, screen, stop } = options;
  const measured = new Map(entrants.map(({ contender }) => [contender.name, [] as Measurement[]]));
  if (cold) await warmClient(workload, options);
  for (let run = 0; run < runs; run++) {
    for (const entrant of run % 2 === 0 ? entrants : entrants.toReversed()) {
      const { name } = entrant.contender;
      const title = `${workload.name} on ${brokers} × ${name}`;
      await unlessStopped(Promise.resolve(), stop);
      try {
        const stem = [workload.name, brokers, cold ? 'cold' : 'warm', name].join('-');
        const measurement = await entrant.run(workload, stem);
        measured.get(name)?.push(measurement);
        const { perSecond, brokerCpuUs } = measurement;
        screen.write(`${title}: ${formatNumber(perSecond)} a second, ${formatNumber(brokerCpuUs)} µs each\n`);
      } catch (error) {
        await unlessStopped(Promise.resolve(), stop);
        problems.push(`${title}: ${messageOf(error)}`);
        screen.write(`${problems.at(-1)}\n`);
      }
    }
  }
  return rowOf(workload, brokers, cold, measured);
}

async function measureEveryday(options: Options): Promise<Report> {
  const { cold, profile } = options;
  if (options.simulate || options.urls.length > 0)
    throw new SetupError('everyday starts its own brokers: it takes no --simulate or --url');
  if (cold && options.durationMs !== undefined)
    throw new SetupError('--cold measures seconds 2 to 5: it takes no --duration');
  checkOverrides(options);
  const workloads = chosen(WORKLOADS, options.only);
  const contenders = contendersOf(options);
  if (profile !== undefined)
    await mkdir(profile, { recursive: true }).catch(failure(`--profile: can't make ${profile}`));
  const rows: Row[] = [];
  const problems: string[] = [];
  for (const brokers of options.brokers === undefined ? [1, 3] : [options.brokers]) {
    const entrants = contenders.map((contender) => new Entrant(contender, brokers, options));
    try {
      for (const workload of workloads)
        rows.push(await takeTurns(workload, brokers, entrants, options, problems));
    } finally {
      await Promise.all(entrants.map((entrant) => entrant.close()));
    }
  }
  const title = `Everyday workloads, ${cold ? 'in seconds 2 to 5 of new brokers' : 'on warm brokers'}`;
  return { title, tables: tablesOf(rows), runs: [], problems, figures: rows };
}

export const everyday = {
  title: 'Workloads as applications write them, on one broker and across three',
  run: measureEveryday,
};
