/** `oigy bench suite`: every figure of speed and size in one table, beside RabbitMQ or beside a tenth of the load. */
import { messageOf, SetupError } from '../../runtime/index.ts';
import { chosen, type Options, runWithProgress } from '../options.ts';
import {
  cpuSecondsPerMillion,
  formatNumber,
  generatorCpuPercent,
  latencyMs,
  median,
  most,
  peakMegabytes,
  perSecond,
  problemsIn,
  type Report,
  residentMegabytes as rss,
  summary,
  tableOf,
  tablesOf,
} from '../report/index.ts';
import { startRabbitMqCluster } from '../rabbitmq/index.ts';
import type { RunResult } from '../run/index.ts';
import { BUILT_IN, readScenario, type Variant } from '../scenario/index.ts';
import { oigyTarget, rabbitMqTarget } from '../targets/index.ts';
import { unlessStopped } from '../wait.ts';

const DEFAULT_RUNS = 3;
/** These variants take long and vary little, so they run once unless `--runs` is given. */
const RUN_ONCE = /^(footprint\/(?!start)|scale)/;

interface Row {
  readonly name: string;
  readonly work: string;
  readonly figure: (run: RunResult) => number | null;
  /** What to run, as `scenario/variant`. */
  readonly of: string;
  /** What RabbitMQ runs, if not the same variant. Null: it is left out. */
  readonly rabbitMq?: string | null;
  /** The variant with a tenth of the load, with which the row is compared in place of RabbitMQ. */
  readonly tenth?: string;
}

type Job = readonly [variant: Variant, onRabbitMq: boolean];

const p99 = (run: RunResult): number | null => latencyMs(run.flows[0], 99);
const startMs = (run: RunResult): number | null => run.brokers[0]?.startUpMs ?? null;
const rowOf = (
  name: string,
  work: string,
  figure: Row['figure'] = perSecond,
  of = `throughput/${name}`,
): Row => ({ name, work, figure, of });
const tenfold = (name: string, work: string, of: string, tenth: string, figure = perSecond): Row => ({
  ...rowOf(name, work, figure, `scale/${of}`),
  tenth: `scale/${tenth}`,
  rabbitMq: null,
});

const ROWS: readonly Row[] = [
  rowOf('transient', 'Transient, one queue, auto-ack, /s'),
  rowOf('fan-out', 'Fan-out to 10 queues, deliveries/s'),
  rowOf('persistent', 'Persistent, synced, acked, /s'),
  {
    ...rowOf('replicated-2', 'Replicated, two copies (RabbitMQ: three), /s'),
    rabbitMq: 'throughput/replicated-3',
  },
  rowOf('replicated-3', 'Replicated, three copies, /s'),
  rowOf('amqp-1.0', 'AMQP 1.0, persistent, CPU-s per million', cpuSecondsPerMillion),
  rowOf('64kb-transient', '64 KB bodies, transient, /s'),
  rowOf('64kb-persistent', '64 KB bodies, persistent, /s'),
  rowOf('p99-transient', 'p99 at 1,000/s, transient, ms', p99, 'latency/transient'),
  rowOf('p99-replicated', 'p99 at 1,000/s, replicated, ms', p99, 'latency/replicated-2'),
  rowOf('start', 'Start to first connection, ms', startMs, 'footprint/start'),
  rowOf('rss-idle', 'RSS, idle, MB', rss, 'footprint/idle'),
  rowOf('rss-connections', 'RSS, 1,000 connections, MB', rss, 'footprint/connections'),
  rowOf('rss-backlog', 'RSS, 200,000 × 1 KB queued, MB', rss, 'footprint/backlog'),
  tenfold('10x-backlog', 'Behind 2 million × 1 KB, /s', 'backlog-2m', 'backlog-200k'),
  tenfold('10x-backlog', 'Peak RSS meanwhile, MB', 'backlog-2m', 'backlog-200k', peakMegabytes),
  tenfold('10x-queues', '10,000 queues, /s', 'queues-10k', 'queues-1k'),
  tenfold('10x-bindings', '100,000 topic bindings, /s', 'bindings-100k', 'bindings-10k'),
];

function variantOf(path: string, options: Options): Variant {
  const [scenario = '', name] = path.split('/');
  // A footprint's duration lets the broker come to rest, so `--duration` must not shorten it.
  const overrides = scenario === 'footprint' ? { ...options, durationMs: undefined } : options;
  const { variants } = readScenario(scenario, BUILT_IN.get(scenario) as string, overrides);
  return { ...(variants.find((each) => each.name === name) as Variant), name: path };
}

/**
 * Runs jobs that share RabbitMQ's nodes. oigy and RabbitMQ take turns, so that the machine's load affects both alike.
 */
async function runGroup(
  variants: readonly Job[],
  sharedNodes: number,
  options: Options,
  take: (run: Promise<RunResult>) => Promise<void>,
): Promise<void> {
  const shares = sharedNodes > 0 && variants.some(([, onRabbitMq]) => onRabbitMq);
  if (shares)
    options.screen.write(`starting RabbitMQ on ${sharedNodes === 1 ? 'one node' : `${sharedNodes} nodes`}\n`);
  const running = shares ? await startRabbitMqCluster(sharedNodes) : undefined;
  try {
    for (let run = 1; run <= (options.runs ?? DEFAULT_RUNS); run++) {
      for (const [variant, onRabbitMq] of variants) {
        if (run > 1 && options.runs === undefined && RUN_ONCE.test(variant.name)) continue;
        const target = onRabbitMq ? rabbitMqTarget(options, running) : oigyTarget(options);
        await take(runWithProgress(variant, target, options, `, run ${run}`));
      }
    }
  } finally {
    await running?.close();
  }
}

/** A run that can't be set up is a failure, and the others go on. An interruption leaves what was measured. */
async function runAll(
  jobs: readonly Job[],
  options: Options,
): Promise<{ runs: RunResult[]; failures: string[] }> {
  const runs: RunResult[] = [];
  const failures: string[] = [];
  const take = async (run: Promise<RunResult>): Promise<void> => {
    await run.then(
      (result) => runs.push(result),
      (error: unknown) => failures.push(messageOf(error)),
    );
    await unlessStopped(Promise.resolve(), options.stop);
  };
  // RabbitMQ takes seconds to start, so runs share its nodes unless their memory or start is what is measured.
  const nodesOf = ({ name, layout }: Variant): number =>
    /^(footprint|scale)/.test(name) ? 0 : layout.brokers.length;
  try {
    for (const nodes of new Set(jobs.map(([variant]) => nodesOf(variant)))) {
      const group = jobs.filter(([variant]) => nodesOf(variant) === nodes);
      await runGroup(group, nodes, options, take);
    }
  } catch (error) {
    failures.push(messageOf(error));
  }
  return { runs, failures };
}

async function runSuite(options: Options): Promise<Report> {
  if (options.simulate || options.urls.length > 0)
    throw new SetupError('the suite starts its own brokers: leave out --simulate and --url');
  const rows = chosen(ROWS, options.only);
  const oigy = oigyTarget(options);
  const rabbitMq = options.againstRabbitMq ? rabbitMqTarget(options) : undefined;
  const otherOf = (row: Row): string | undefined =>
    rabbitMq === undefined || row.rabbitMq === null ? undefined : (row.rabbitMq ?? row.of);
  const jobs = new Map<string, Job>();
  for (const row of rows) {
    for (const [at, path] of [row.tenth, row.of, otherOf(row)].entries())
      if (path !== undefined) jobs.set(`${path} ${at === 2}`, [variantOf(path, options), at === 2]);
  }
  const { runs, failures } = await runAll([...jobs.values()], options);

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
    Number.isFinite(each.ratio) ? `${formatNumber(each.ratio)}×` : '',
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

export const suite = {
  title: 'Throughput, latency, footprint and scale in one table, with --against rabbitmq',
  run: runSuite,
};
