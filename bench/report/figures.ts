/** Single figures of a run, for the tables and the suite. A figure that the run doesn't have is null. */
import type { FlowResult } from '../generator/index.ts';
import type { RunResult, Sample } from '../run/index.ts';
import { median } from './table.ts';

export type Gauge = Exclude<keyof Sample, 'atMs'>;

const known = (values: readonly (number | null)[]): number[] => values.filter((value) => value !== null);

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function sumOfKnown(values: readonly (number | null)[]): number | null {
  return known(values).length === 0 ? null : sum(known(values));
}

export function most(values: readonly (number | null)[]): number | null {
  return known(values).length === 0 ? null : known(values).reduce((a, b) => Math.max(a, b));
}

export function scaled(value: number | null, factor: number): number | null {
  return value === null ? null : value * factor;
}

export function latencyMs(flow: FlowResult | undefined, percent: number): number | null {
  return flow?.latency.find((each) => each.percent === percent)?.ms ?? null;
}

export function perSecond({ flows }: RunResult): number | null {
  return sumOfKnown(flows.map((flow) => flow.perSecond));
}

export function brokerCpuPercent({ brokers }: RunResult): number | null {
  return sumOfKnown(brokers.map(({ cpuPercent }) => cpuPercent));
}

export function generatorCpuPercent({ generators }: RunResult): number | null {
  return most(generators.map(({ cpuPercent }) => cpuPercent));
}

export function cpuSecondsPerMillion(run: RunResult): number | null {
  const rate = perSecond(run);
  return rate ? scaled(brokerCpuPercent(run), 1e4 / rate) : null;
}

/** The highest of the brokers' medians of a gauge. `from` and `to` choose a part of the measured time, from 0 to 1. */
export function level(
  { brokers, warmUpMs, durationMs }: RunResult,
  gauge: Gauge,
  from = 0,
  to = 1,
): number | null {
  const timeAt = (share: number): number =>
    share === 1 ? Infinity : warmUpMs + share * (durationMs - warmUpMs);
  const medians = brokers.map(({ samples }) => {
    const values = known(
      samples.filter(({ atMs }) => atMs >= timeAt(from) && atMs < timeAt(to)).map((each) => each[gauge]),
    );
    return values.length === 0 ? null : median(values);
  });
  return most(medians);
}

export function peak({ brokers }: RunResult, gauge: Gauge): number | null {
  return most(brokers.flatMap(({ samples }) => samples.map((sample) => sample[gauge])));
}

/** The largest broker's median memory in the second half of the run, when it has settled. */
export const residentMegabytes = (run: RunResult): number | null =>
  scaled(level(run, 'residentBytes', 0.5), 1e-6);
export const peakMegabytes = (run: RunResult): number | null => scaled(peak(run, 'residentBytes'), 1e-6);
