/** How features add to the benchmarks. bench/ is given the list of features, and knows no single one. */
import type { Options } from './options.ts';
import type { Report } from './report/index.ts';
import type { SimExtension, SimFeature } from './sim/index.ts';

/** A benchmark that is written as code, because no scenario file can describe it. */
export interface Study {
  readonly title: string;
  run(options: Options): Promise<Report>;
}

/** What one feature adds. `deadlineOf` and `reservedBytesPerSecond` let the reports take its contracts into account. */
export interface Benchmarks extends Pick<Options, 'deadlineOf' | 'reservedBytesPerSecond'> {
  /** Built-in scenarios, as TOML text by name. */
  readonly scenarios?: Readonly<Record<string, string>>;
  readonly studies?: Readonly<Record<string, Study>>;
  /** A flag of `npm run simulate`, and what it changes. */
  readonly simulation?: SimExtension;
}

export interface BenchFeature extends SimFeature {
  benchmarks?(): Promise<Benchmarks>;
}

export function benchmarksOf(features: readonly BenchFeature[]): Promise<Benchmarks[]> {
  return Promise.all(features.flatMap((feature) => feature.benchmarks?.() ?? []));
}
