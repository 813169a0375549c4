/** Single figures of a run, for the tables and the suite. Null or NaN where the run doesn't have one. */
import type { FlowResult } from '../generator/traffic.ts';
import type { Sample } from '../run/meter.ts';
import type { RunResult } from '../run/result.ts';
import { median } from './table.ts';

export type Gauge = Exclude<keyof Sample, 'atMs'>;

const known = (values: readonly (number | null)[]): number[] => values.filter((value) => value !== null);

export function sum(values: readonly (number | null)[]): number | null {
  return known(values).length === 0 ? null : known(values).reduce((total, value) => total + value, 0);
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
  return sum(flows.map((flow) => flow.perSecond));
}

export function brokerCpuPercent({ brokers }: RunResult): number | null {
  return sum(brokers.map(({ cpuPercent }) => cpuPercent));
}

export function generatorCpuPercent({ generators }: RunResult): number | null {
  return most(generators.map(({ cpuPercent }) => cpuPercent));
}

export function cpuSecondsPerMillion(run: RunResult): number | null {
  const rate = perSecond(run);
  return rate ? scaled(brokerCpuPercent(run), 1e4 / rate) : null;
}

/** Of the broker that has most: its median over a part of the measured time, given as shares of it. */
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
