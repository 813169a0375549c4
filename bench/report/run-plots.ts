/** The plots of the HTML report: rates, latencies, recoveries and resources, with the faults marked. */
import { MIN_LEVEL_MS, type RunResult } from '../run/index.ts';
import { scaled } from './figures.ts';
import { type Axis, type Band, escaped, label, type Plot, plotted, svg } from './plot.ts';
import { formatNumber } from './table.ts';
import { gaugesOf } from './tables.ts';

const FAULT_COLOUR = '#b42318';
const PHASES = {
  detection: '#f2c14e',
  wait: '#c5cbd3',
  check: '#f78154',
  planning: '#9b7ede',
  arbitration: '#4d9de0',
  execution: '#3bb273',
} as const;
const MAX_RECOVERIES = 12;
/** Longer runs are plotted in minutes. */
const MAX_SECONDS = 300;

type Recovery = RunResult['recoveries'][number];

function phasesOf({ endMs, record }: Recovery): Band[] {
  let atMs = endMs - record.total_ms;
  return Object.entries(PHASES).map(([phase, colour]) => {
    const ms = record.phases_ms[phase as keyof typeof PHASES];
    atMs += ms;
    return {
      from: atMs - ms,
      to: atMs,
      colour,
      label: `${phase} for ${record.failed}: ${formatNumber(ms)} ms`,
    };
  });
}

/** Each recovery as a bar of its phases, which are too short to tell apart on the run's axis. */
function recoveryBars(recoveries: readonly Recovery[]): string {
  const longest = recoveries
    .toSorted((a, b) => b.record.total_ms - a.record.total_ms)
    .slice(0, MAX_RECOVERIES);
  const pxPerMs = 620 / Math.max(1, longest[0]?.record.total_ms ?? 1);
  const title =
    longest.length < recoveries.length
      ? `The ${MAX_RECOVERIES} longest of ${recoveries.length} recoveries`
      : 'Recoveries, by phase';
  const keys = Object.entries(PHASES).map(
    ([phase, colour], at) =>
      `<rect x="${62 + at * 96}" y="25" width="11" height="11" fill="${colour}"/>${label(78 + at * 96, 34, phase)}`,
  );
  const bars = recoveries
    .filter((each) => longest.includes(each))
    .flatMap((each, row) => {
      const { endMs, record } = each;
      const [y, startMs] = [46 + row * 20, endMs - record.total_ms];
      const piece = ({ from, to, colour, label: text }: Band): string =>
        `<rect x="${(300 + (from - startMs) * pxPerMs).toFixed(1)}" y="${y}" width="${((to - from) * pxPerMs).toFixed(1)}" height="14" fill="${colour}"><title>${escaped(text)}</title></rect>`;
      return [
        label(
          62,
          y + 11,
          `${formatNumber(endMs / 1000)} s: ${record.failed.slice(0, 10)}, by ${record.mechanism} ${record.winner.slice(0, 10)}`,
        ),
        ...phasesOf(each).map(piece),
        label(306 + record.total_ms * pxPerMs, y + 11, `${formatNumber(record.total_ms)} ms`),
      ];
    });
  const heading = label(62, 16, title, 'fill="#1f2933" font-weight="600" font-size="13"');
  return svg(title, 1000, 54 + longest.length * 20, [heading, ...keys, ...bars].join(''));
}

function timeAxis({ durationMs }: RunResult): Axis & { readonly unitMs: number } {
  const unitMs = durationMs > MAX_SECONDS * 1000 ? 60_000 : 1000;
  return { unitMs, label: unitMs === 1000 ? 'seconds' : 'minutes', range: [0, durationMs / unitMs] };
}

function deadlinesOf(runs: readonly RunResult[]): NonNullable<Plot['rules']> {
  const deadlines = [
    ...new Set(runs.flatMap(({ flows }) => flows.flatMap(({ deadlineMs }) => deadlineMs ?? []))),
  ];
  return deadlines.length > 2 ? [] : deadlines.map((y) => ({ y, label: `deadline, ${formatNumber(y)} ms` }));
}

/** What happened in one run, over time. */
export function plotsOf(run: RunResult): string[] {
  const x = timeAxis(run);
  const flags = run.faults.map(({ title, atMs, endMs }) => ({
    from: atMs,
    to: endMs ?? atMs,
    colour: FAULT_COLOUR,
    label: title,
    flagged: true,
  }));
  const phases = run.recoveries
    .flatMap(phasesOf)
    .filter(({ from, to }) => to > from && from < run.durationMs);
  const bands = [...flags, ...phases].map((band) => ({
    ...band,
    from: band.from / x.unitMs,
    to: band.to / x.unitMs,
  }));
  const flows = run.flows.filter(({ steps }) => steps.some(({ perSecond }) => perSecond > 0));
  const over = (key: 'perSecond' | 'p50Ms' | 'p99Ms'): Plot['series'] =>
    flows.map(({ name, steps }, colour) => ({
      name,
      colour,
      faint: key === 'p50Ms',
      points: steps.map((step) => [step.atMs / x.unitMs, step[key]]),
    }));
  const traffic: Plot[] = [
    { title: 'Deliveries a second', x, bands, series: over('perSecond') },
    {
      title: 'Latency, ms: p99, and p50 faintly',
      x,
      y: { log: true },
      bands,
      rules: deadlinesOf([run]),
      series: [...over('p50Ms'), ...over('p99Ms')],
    },
  ];
  const gauges = gaugesOf(run).map(
    ({ gauge, title, factor }): Plot => ({
      title,
      x,
      series: run.brokers.map(({ name, samples }) => ({
        name,
        points: samples.map((sample) => [sample.atMs / x.unitMs, scaled(sample[gauge], factor)]),
      })),
    }),
  );
  const isLong = run.durationMs >= MIN_LEVEL_MS;
  const levels = gauges.map((plot) => (isLong ? plotted(plot) : plotted(plot, 333, 110)));
  return [
    ...(flows.length > 0 ? traffic.map((plot) => plotted(plot)) : []),
    ...(run.recoveries.length > 0 ? [recoveryBars(run.recoveries)] : []),
    ...(isLong ? levels : [`<div class="thirds">${levels.join('')}</div>`]),
  ];
}

/** The latencies of these runs' flows side by side. Undefined if there are none. */
export function percentilePlot(
  runs: readonly RunResult[],
  nameOf: (run: RunResult) => string,
): string | undefined {
  // Each further nine (p90, p99, p99.9) is one step to the right, and the maximum is the last step.
  const placeOf = (percent: number): number => (percent === 100 ? 5 : -Math.log10(1 - percent / 100));
  const names = new Map(
    [0, 50, 90, 99, 99.9, 99.99, 100].map((percent) => [
      placeOf(percent),
      percent === 100 ? 'max' : percent ? `p${percent}` : 'min',
    ]),
  );
  const series = runs.flatMap((run) =>
    run.flows
      .filter(({ latency }) => latency.length > 0)
      .map(({ name, latency }) => ({
        name: [nameOf(run), run.flows.length > 1 || runs.length === 1 ? name : '']
          .filter((part) => part !== '')
          .join(': '),
        points: latency.map(({ percent, ms }) => [placeOf(percent), ms] as const),
      })),
  );
  if (series.length === 0) return undefined;
  const x = { ticks: [...names.keys()], format: (place: number): string => names.get(place) ?? '' };
  return plotted(
    { title: 'Latency by percentile, ms', x, y: { log: true }, rules: deadlinesOf(runs), series },
    1000,
    200,
  );
}
