/** Every figure of speed and size, side by side with RabbitMQ or with a tenth of the load. */
import { messageOf, SetupError } from '../../runtime/index.ts';
import { chosen, type Options, problemsIn, type Report, runShown } from '../plan.ts';
import { startRabbitMqCluster } from '../rabbitmq/server.ts';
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
import { unlessStopped } from '../wait.ts';

export const SUITE_TITLE = 'Throughput, latency, footprint and scale in one table, with --against rabbitmq';

const USUAL_RUNS = 3;
/** These take long and vary little. */
const RUN_ONCE = /^(footprint\/(?!start)|scale)/;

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
    of: 'footprint/start',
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

/** Takes turns at oigy and RabbitMQ, so that a change in the machine's load falls on both alike. */
async function runGroup(
  variants: readonly (readonly [Variant, boolean])[],
  sharedNodes: number,
  options: Options,
  take: (run: Promise<RunResult>) => Promise<void>,
): Promise<void> {
  const shares = sharedNodes > 0 && variants.some(([, onRabbitMq]) => onRabbitMq);
  if (shares)
    options.screen.write(`starting RabbitMQ on ${sharedNodes === 1 ? 'one node' : `${sharedNodes} nodes`}\n`);
  const running = shares ? await startRabbitMqCluster(sharedNodes) : undefined;
  try {
    for (let run = 1; run <= (options.runs ?? USUAL_RUNS); run++) {
      for (const [variant, onRabbitMq] of variants) {
        if (run > 1 && options.runs === undefined && RUN_ONCE.test(variant.name)) continue;
        const target = onRabbitMq ? rabbitMqTarget(options, running) : oigyTarget(options);
        await take(runShown(variant, target, options, `, run ${run}`));
      }
    }
  } finally {
    await running?.close();
  }
}

/** A run that can't be set up is a failure, and the others go on. An interruption leaves what was measured. */
async function runAll(
  jobs: readonly (readonly [Variant, boolean])[],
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
    for (const nodes of new Set(jobs.map(([variant]) => nodesOf(variant))))
      await runGroup(
        jobs.filter(([variant]) => nodesOf(variant) === nodes),
        nodes,
        options,
        take,
      );
  } catch (error) {
    failures.push(messageOf(error));
  }
  return { runs, failures };
}

export async function runSuite(options: Options): Promise<Report> {
  if (options.simulate || options.urls.length > 0)
    throw new SetupError('the suite starts its own brokers: leave out --simulate and --url');
  const rows = chosen(ROWS, options.only);
  const oigy = oigyTarget(options);
  const rabbitMq = options.againstRabbitMq ? rabbitMqTarget(options) : undefined;
  const otherOf = (row: Row): string | undefined =>
    rabbitMq === undefined || row.rabbitMq === null ? undefined : (row.rabbitMq ?? row.of);
  const jobs = new Map<string, readonly [Variant, boolean]>();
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
