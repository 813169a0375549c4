/** Compares the contenders' measurements of one workload, judges oigy's by its target, and makes the tables. */
import { formatNumber, median, type Report, summary, tableOf } from '../report/index.ts';
import type { ContenderName } from './contenders.ts';
import type { Workload } from './stage.ts';
import type { Measurement } from './trial.ts';

/** A process that takes this much of a core counts as fully busy. */
const BUSY_PERCENT = 80;
/** Two brokers that both keep up with a set rate differ by this much, through where the measured time ends. */
const PACE_TOLERANCE = 0.02;
const TITLES = { oigy: 'oigy', baseline: 'Baseline', rabbitmq: 'RabbitMQ' };

/** oigy's figure divided by the other's. */
interface Ratios {
  readonly rate: number;
  readonly cpu: number;
  readonly p99: number;
}

export interface Row {
  readonly workload: string;
  readonly does: string;
  readonly brokers: number;
  readonly cold: boolean;
  /** Each figure is the median of the runs. */
  readonly measured: Partial<Record<ContenderName, Measurement>>;
  readonly toRabbitmq: Ratios | undefined;
  readonly toBaseline: Ratios | undefined;
  /** What, other than the broker, keeps oigy from twice RabbitMQ's rate. */
  readonly limit: 'pace' | 'client' | 'disk' | undefined;
  /** Undefined if there is no RabbitMQ to compare with, or no target. */
  readonly met: boolean | undefined;
}

function medianOf(runs: readonly Measurement[]): Measurement {
  const keys = Object.keys(runs[0] as Measurement) as (keyof Measurement)[];
  const entries = keys.map((key) => [key, median(runs.map((run) => run[key]))]);
  return Object.fromEntries(entries) as Record<keyof Measurement, number>;
}

function ratiosOf(own?: Measurement, other?: Measurement): Ratios | undefined {
  if (own === undefined || other === undefined) return undefined;
  const ratio = (key: keyof Measurement): number => own[key] / other[key];
  return { rate: ratio('perSecond'), cpu: ratio('brokerCpuUs'), p99: ratio('p99Ms') };
}

function limitOf(workload: Workload, own: Measurement, rabbitmq: Measurement): Row['limit'] {
  if (workload.perSecond !== undefined) return 'pace';
  if (own.perSecond >= 2 * rabbitmq.perSecond) return undefined;
  const clientPercentAtTarget = (own.clientCpuUs * 2 * rabbitmq.perSecond) / 1e4;
  if (clientPercentAtTarget >= BUSY_PERCENT) return 'client';
  return workload.persistent && own.brokerCpuPercent + own.clientCpuPercent < BUSY_PERCENT
    ? 'disk'
    : undefined;
}

function isMet({ brokers, cold, limit, toRabbitmq }: Omit<Row, 'met'>): boolean | undefined {
  if (toRabbitmq === undefined) return undefined;
  const keepsUp = toRabbitmq.rate >= (limit === 'pace' ? 1 - PACE_TOLERANCE : 1);
  if (cold) return brokers > 1 ? keepsUp : undefined;
  return toRabbitmq.rate >= 2 || (limit !== undefined && keepsUp && toRabbitmq.cpu <= 0.5);
}

export function rowOf(
  workload: Workload,
  brokers: number,
  cold: boolean,
  runs: ReadonlyMap<ContenderName, readonly Measurement[]>,
): Row {
  const measured: Row['measured'] = {};
  for (const [name, own] of runs) if (own.length > 0) measured[name] = medianOf(own);
  const { oigy, rabbitmq, baseline } = measured;
  const row = {
    workload: workload.name,
    does: workload.does,
    brokers,
    cold,
    measured,
    toRabbitmq: ratiosOf(oigy, rabbitmq),
    toBaseline: ratiosOf(oigy, baseline),
    limit: oigy && rabbitmq && limitOf(workload, oigy, rabbitmq),
  };
  return { ...row, met: isMet(row) };
}

const cells = (...values: (number | undefined)[]): string[] => values.map((value) => summary([value]));

function figuresTable(rows: readonly Row[]): Report['tables'][number] {
  const lines = rows.flatMap(({ workload, brokers, measured }) =>
    Object.entries(measured).map(([name, each]) => [
      workload,
      String(brokers),
      TITLES[name as ContenderName],
      ...cells(each.perSecond, each.p50Ms, each.p99Ms, each.brokerCpuUs, each.brokerCpuPercent),
      ...cells(each.clientCpuUs, each.clientCpuPercent),
    ]),
  );
  const figures = [
    'A second',
    'Median, ms',
    'p99, ms',
    'Brokers, µs',
    'Brokers, %',
    'Client, µs',
    'Client, %',
  ];
  const title = 'Operations. CPU is given for each operation, and in percent of one core.';
  return tableOf(title, ['Workload', 'Brokers', 'On', ...figures], lines, 3);
}

function ratiosTable(
  rows: readonly Row[],
  name: ContenderName,
  key: 'toRabbitmq' | 'toBaseline',
): Report['tables'] {
  const isJudged = name === 'rabbitmq';
  const lines = rows.flatMap((row) => {
    const ratios = row[key];
    if (ratios === undefined) return [];
    const { oigy, [name]: other } = row.measured;
    const verdict = [row.limit ?? '', row.met === undefined ? '' : row.met ? 'met' : 'MISSED'];
    const figures = cells(oigy?.perSecond, other?.perSecond, ratios.rate, ratios.cpu, ratios.p99);
    return [[row.workload, String(row.brokers), ...figures, ...(isJudged ? verdict : [])]];
  });
  const judged = rows.filter(({ met }) => isJudged && met !== undefined);
  const score = ` ${formatNumber(judged.filter(({ met }) => met).length)} of ${judged.length} rows meet the target.`;
  const title = `Operations a second, and oigy's figures divided by those of ${TITLES[name]}.${judged.length > 0 ? score : ''}`;
  const headings = ['Workload', 'Brokers', 'oigy', TITLES[name], 'Rate', 'CPU', 'p99', 'Limit', 'Target'];
  return lines.length === 0 ? [] : [tableOf(title, isJudged ? headings : headings.slice(0, -2), lines, 2)];
}

export function tablesOf(rows: readonly Row[]): Report['tables'] {
  return [
    figuresTable(rows),
    ...ratiosTable(rows, 'baseline', 'toBaseline'),
    ...ratiosTable(rows, 'rabbitmq', 'toRabbitmq'),
  ];
}
