/** Every figure of speed and size, side by side with RabbitMQ or with a tenth of the load. */
import { messageOf, SetupError } from '../../runtime/index.ts';
import { chosen, type Options, problemsIn, type Report, runShown } from '../plan.ts';
import {
  cpuSecondsPerMillion,
  generatorCpuPercent,
  latencyMs,
  level,
  most,
  peak,
  perSecond,
  scaled,
} from '../report/figures.ts';
import { median, shown, summary, tableOf } from '../report/table.ts';
import { tablesOf } from '../report/tables.ts';
import type { RunResult } from '../run/result.ts';
import { BUILT_IN } from '../scenario/built-in.ts';
import { readScenario } from '../scenario/read.ts';
import type { Variant } from '../scenario/scenario.ts';
import { oigyTarget, rabbitMqTarget } from '../targets/real.ts';

export const SUITE_TITLE = 'Throughput, latency, footprint and scale in one table, with --against rabbitmq';

const USUAL_RUNS = 3;

interface Row {
  readonly name: string;
  readonly work: string;
  readonly figure: (run: RunResult) => number | null;
  /** A scenario and its variant. */
  readonly of: string;
  /** What RabbitMQ runs, if not the same. Null: nothing. */
  readonly rabbitMq?: string | null;
  /** What it is compared with in place of RabbitMQ. */
  readonly tenth?: string;
}

const p99 = (run: RunResult): number | null => latencyMs(run.flows[0], 99);
const rss = (run: RunResult): number | null => scaled(level(run, 'residentBytes', 0.5), 1e-6);
const rate = (name: string, work: string, more: Partial<Row> = {}): Row => ({
  name,
  work,
  figure: perSecond,
  of: `throughput/${name}`,
  ...more,
});
const tenfold = (name: string, work: string, of: string, tenth: string): Row =>
  rate(name, work, { of: `scale/${of}`, tenth: `scale/${tenth}`, rabbitMq: null });

const ROWS: readonly Row[] = [
  rate('transient', 'Transient, one queue, auto-ack, /s'),
  rate('fan-out', 'Fan-out to 10 queues, deliveries/s'),
  rate('persistent', 'Persistent, synced, acked, /s'),
  rate('replicated-2', 'Replicated, two copies (RabbitMQ: three), /s', {
    rabbitMq: 'throughput/replicated-3',
  }),
  rate('replicated-3', 'Replicated, three copies, /s'),
  rate('amqp-1.0', 'AMQP 1.0, persistent, CPU-s per million', { figure: cpuSecondsPerMillion }),
  rate('64kb-transient', '64 KB bodies, transient, /s'),
  rate('64kb-persistent', '64 KB bodies, persistent, /s'),
  { name: 'p99-transient', work: 'p99 at 1,000/s, transient, ms', figure: p99, of: 'latency/transient' },
  { name: 'p99-replicated', work: 'p99 at 1,000/s, replicated, ms', figure: p99, of: 'latency/replicated-2' },
  {
    name: 'start',
    work: 'Start to first connection, ms',
    figure: (run) => run.brokers[0]?.startUpMs ?? null,
    of: 'throughput/transient',
  },
  { name: 'rss-idle', work: 'RSS, idle, MB', figure: rss, of: 'footprint/idle' },
  { name: 'rss-connections', work: 'RSS, 1,000 connections, MB', figure: rss, of: 'footprint/connections' },
  { name: 'rss-backlog', work: 'RSS, 200,000 × 1 KB queued, MB', figure: rss, of: 'footprint/backlog' },
  tenfold('10x-backlog', 'Behind 2 million × 1 KB, /s', 'backlog-2m', 'backlog-200k'),
  {
    name: '10x-backlog',
    work: 'Peak RSS meanwhile, MB',
    figure: (run) => scaled(peak(run, 'residentBytes'), 1e-6),
    of: 'scale/backlog-2m',
    tenth: 'scale/backlog-200k',
    rabbitMq: null,
  },
  tenfold('10x-queues', '10,000 queues, /s', 'queues-10k', 'queues-1k'),
  tenfold('10x-bindings', '100,000 topic bindings, /s', 'bindings-100k', 'bindings-10k'),
];

function variantOf(path: string, options: Options): Variant {
  const [scenario = '', name] = path.split('/');
  // A footprint's time is for the broker to come to rest, and not a matter of precision.
  const overrides = scenario === 'footprint' ? { ...options, durationMs: undefined } : options;
  const { variants } = readScenario(scenario, BUILT_IN.get(scenario) as string, overrides);
  return { ...(variants.find((each) => each.name === name) as Variant), name: path };
}

export async function runSuite(options: Options): Promise<Report> {
  if (options.simulate || options.urls.length > 0)
    throw new SetupError('the suite starts its own brokers: leave out --simulate and --url');
  const rows = chosen(ROWS, options.only);
  const oigy = oigyTarget(options);
  const rabbitMq = options.againstRabbitMq ? rabbitMqTarget(options) : undefined;
  const otherOf = (row: Row): string | undefined =>
    rabbitMq === undefined || row.rabbitMq === null ? undefined : (row.rabbitMq ?? row.of);
  const wanted = rows.flatMap((row) => [
    [row.of, oigy] as const,
    [row.tenth, oigy] as const,
    [otherOf(row), rabbitMq] as const,
  ]);
  const jobs = new Map(
    wanted.flatMap(([path, target]) =>
      path && target
        ? [[`${path} on ${target.name}`, { variant: variantOf(path, options), target }] as const]
        : [],
    ),
  );

  const runs: RunResult[] = [];
  const failures: string[] = [];
  const count = options.runs ?? USUAL_RUNS;
  let stopped = false;
  options.stop?.catch(() => (stopped = true));
  for (let run = 1; run <= count; run++) {
    for (const { variant, target } of jobs.values()) {
      // These take long and vary little.
      if (stopped || (run > 1 && options.runs === undefined && /^(footprint|scale)/.test(variant.name)))
        continue;
      await runShown(variant, target, options, `, run ${run}`).then(
        (result) => runs.push(result),
        (error: unknown) => failures.push(messageOf(error)),
      );
    }
  }

  const figures = rows.map((row) => {
    const runsOf = (path: string | undefined, target = oigy): RunResult[] =>
      runs.filter((run) => run.variant === path && run.target === target.name);
    const valuesOf = (found: RunResult[]): number[] =>
      found.map(row.figure).filter((value) => value !== null);
    const [own, others, tenth] = [runsOf(row.of), runsOf(otherOf(row), rabbitMq), runsOf(row.tenth)];
    const ratio = median(valuesOf(own)) / median(valuesOf([...others, ...tenth]));
    const generator = row.name === 'start' ? null : most([...own, ...others].map(generatorCpuPercent));
    return {
      row: row.name,
      work: row.work,
      oigy: valuesOf(own),
      rabbitmq: valuesOf(others),
      tenth: valuesOf(tenth),
      ratio,
      generatorCpuPercent: generator,
    };
  });
  const cells = figures.map((each) => [
    each.row,
    each.work,
    ...[each.oigy, each.rabbitmq, each.tenth].map((values) => summary(values)),
    Number.isFinite(each.ratio) ? `${shown(each.ratio)}×` : '',
    summary([each.generatorCpuPercent]),
  ]);
  const headings = ['Row', 'Work', 'oigy', 'RabbitMQ', 'With a tenth', 'Ratio', 'Generator CPU %'];
  return {
    title: 'Speed and size',
    tables: [...tablesOf(runs), tableOf('Side by side: median (least to greatest)', headings, cells, 2)],
    runs,
    problems: [...failures, ...problemsIn(runs)],
    figures,
  };
}
