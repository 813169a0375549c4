/** Chooses the tables and columns of a scenario's report, and fills them from its runs. */
import { type Effect, type FlowFigures, MIN_LEVEL_MS, type RunResult } from '../run/index.ts';
import {
  brokerCpuPercent,
  cpuSecondsPerMillion,
  type Gauge,
  generatorCpuPercent,
  latencyMs,
  level,
  most,
  peak,
  peakMegabytes,
  residentMegabytes,
  scaled,
  sumOfKnown,
} from './figures.ts';
import { summary, type Table, tableOf } from './table.ts';

/** In a run with more events than this, as with random faults, the events of one kind share a row. */
const MAX_EVENTS = 12;

/**
 * Columns by heading. A cell is the median, with the range if the heading ends in `*`, or the sum if it ends in `+`.
 */
type Columns<Item> = Readonly<Record<string, (item: Item) => number | null>>;

/** One row for each different list of keys, with the medians of its items. */
function tabulate<Item>(
  title: string,
  keyHeadings: readonly string[],
  entries: readonly (readonly [string[], Item])[],
  columns: Columns<Item>,
): Table {
  const groups = new Map<string, { keys: string[]; items: Item[] }>();
  for (const [keys, item] of entries) {
    const group = groups.get(keys.join('\n')) ?? { keys, items: [] };
    groups.set(keys.join('\n'), group);
    group.items.push(item);
  }
  const cell = (heading: string, values: (number | null)[]): string =>
    summary(heading.endsWith('+') ? [sumOfKnown(values)] : values, heading.endsWith('*'));
  const rows = Array.from(groups.values(), ({ keys, items }) => [
    ...keys,
    ...Object.entries(columns).map(([heading, of]) => cell(heading, items.map(of))),
  ]);
  const headings = [...keyHeadings, ...Object.keys(columns).map((heading) => heading.replace(/[*+]$/, ''))];
  return tableOf(title, headings, rows, keyHeadings.length);
}

const FLOWS: Columns<FlowFigures> = {
  'Delivered/s*': (flow) => flow.perSecond,
  'p50 ms': (flow) => latencyMs(flow, 50),
  'p99 ms*': (flow) => latencyMs(flow, 99),
  'Max ms': (flow) => latencyMs(flow, 100),
  'Missed/1,000*': (flow) => flow.missedPerThousand,
  '% of capacity left': (flow) => scaled(flow.shareOfCapacityLeft, 100),
};

const LEDGER: Columns<FlowFigures> = {
  'Sent+': (flow) => flow.sent,
  'Confirmed+': (flow) => flow.confirmed,
  'Refused+': (flow) => flow.refused || null,
  'Delivered+': (flow) => flow.delivered,
  'Lost+': (flow) => (flow.mayLose ? null : flow.lost),
  'Not awaited+': (flow) => (flow.mayLose ? flow.lost : null),
  'Duplicated+': (flow) => flow.duplicates,
  'Reordered+': (flow) => flow.reordered,
  'Late+': (flow) => (flow.deadlineMs === null ? null : flow.late),
  'Damaged+': (flow) => flow.corrupt || null,
};

const EFFECTS: Columns<Effect> = {
  'Deliveries paused, ms*': (effect) => effect.deliveryPauseMs,
  'Confirms paused, ms*': (effect) => effect.confirmPauseMs,
  'On time again after, ms*': (effect) => effect.onTimeAgainMs,
};

const RECOVERIES: Columns<RunResult['recoveries'][number]['record']> = {
  'Times+': () => 1,
  Moves: (record) => record.move_count,
  'Detection, ms': (record) => record.phases_ms.detection,
  'In all, ms*': (record) => record.total_ms,
};

const USE: Columns<RunResult> = {
  'CPU %': brokerCpuPercent,
  'CPU-s/million*': cpuSecondsPerMillion,
  'RSS MB': residentMegabytes,
  'Peak MB': peakMegabytes,
  'Written MB': (run) => scaled(sumOfKnown(run.brokers.map(({ writtenBytes }) => writtenBytes)), 1e-6),
  'Start ms': (run) => run.brokers[0]?.startUpMs ?? null,
  'Most sent, B/s': (run) => most(run.brokers.map(({ sentBytesPerSecond }) => sentBytesPerSecond)),
  'Generator CPU %': generatorCpuPercent,
  'Visits+': ({ visitors }) => visitors.visits || null,
  'Failed+': ({ visitors }) => (visitors.visits > 0 ? visitors.failed : null),
};

interface Gauged {
  readonly gauge: Gauge;
  readonly title: string;
  readonly factor: number;
}

const GAUGES: readonly Gauged[] = [
  { gauge: 'residentBytes', title: 'Resident memory, MB', factor: 1e-6 },
  { gauge: 'diskBytes', title: 'Data on disk, MB', factor: 1e-6 },
  { gauge: 'descriptors', title: 'Open descriptors', factor: 1 },
  { gauge: 'tombstones', title: 'Tombstones', factor: 1 },
  { gauge: 'settledRanges', title: 'Settled ranges', factor: 1 },
];

/** The gauges of which the run has samples. */
export function gaugesOf(run: RunResult): Gauged[] {
  return GAUGES.filter(({ gauge }) => peak(run, gauge) !== null);
}

const QUARTERS: Columns<{ run: RunResult } & Gauged> = Object.fromEntries(
  ['First quarter', 'Second', 'Third', 'Last'].map((heading, at) => [
    heading,
    ({ run, gauge, factor }) => scaled(level(run, gauge, at / 4, (at + 1) / 4), factor),
  ]),
);

/** The tables of a scenario's runs. Figures are medians over the runs, and counts are sums. */
export function tablesOf(runs: readonly RunResult[]): Table[] {
  const hasTargets = new Set(runs.map(({ target }) => target)).size > 1;
  const keysOf = (run: RunResult): string[] => [run.variant, hasTargets ? run.target : ''];
  const each = <Item>(of: (run: RunResult) => (readonly [string[], Item])[]): (readonly [string[], Item])[] =>
    runs.flatMap((run) => of(run).map(([keys, item]) => [[...keysOf(run), ...keys], item] as const));
  const isCrowded = (run: RunResult): boolean => run.effects.length > MAX_EVENTS * run.flows.length;
  const kindOf = (event: string): string =>
    event.includes(' + ') ? 'several' : (/^(end of )?\S+/.exec(event)?.[0] as string);

  const flows = each((run) => run.flows.map((flow) => [[flow.name], flow]));
  const effects = each((run) =>
    run.effects.map((effect) => [
      [isCrowded(run) ? kindOf(effect.event) : effect.event, effect.flow],
      effect,
    ]),
  );
  const recoveries = each((run) =>
    run.recoveries.map(({ record }) => [[isCrowded(run) ? '' : record.failed, record.mechanism], record]),
  );
  const levels = each((run) =>
    run.durationMs < MIN_LEVEL_MS
      ? []
      : gaugesOf(run).map((gauge) => [[gauge.title], { run, ...gauge }] as const),
  );
  const resources = each((run) => [[[], run]]);
  const keys = ['Variant', 'Broker'];
  return [
    tabulate('Flows', [...keys, 'Flow'], flows, FLOWS),
    tabulate('Ledger', [...keys, 'Flow'], flows, LEDGER),
    tabulate('Faults', [...keys, 'Event', 'Flow'], effects, EFFECTS),
    tabulate('Recoveries', [...keys, 'Failed', 'By'], recoveries, RECOVERIES),
    tabulate('Resources', keys, resources, USE),
    tabulate('Levels, of the broker that has most', [...keys, 'Of'], levels, QUARTERS),
  ].filter(({ rows, headings, keyColumns }) => rows.length > 0 && headings.length > keyColumns);
}
