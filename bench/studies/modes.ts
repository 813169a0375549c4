/**
 * `oigy bench modes --simulate`: compares the landmark with 1, 2 and 3 proposers, in federations of 10 to 250 brokers.
 */
import { setImmediate } from 'node:timers/promises';
import { SetupError } from '../../runtime/index.ts';
import { chosen, type Options } from '../options.ts';
import { median, most, panels, type Report, sum, summary, tableOf } from '../report/index.ts';
import { pluginsOf } from '../sim/index.ts';
import { unlessStopped } from '../wait.ts';
import { type Mode, type Trial, TrialFederation } from './mode-trials.ts';

const SIZES = [10, 25, 50, 100, 250].map((brokers) => ({ name: String(brokers), brokers }));
const MODES: Readonly<Record<string, Mode>> = {
  landmark: { mode: 'landmark', proposers: 2 },
  '1 proposer': { mode: 'proposer', proposers: 1 },
  '2 proposers': { mode: 'proposer', proposers: 2 },
  '3 proposers': { mode: 'proposer', proposers: 3 },
};
const MAX_AT_ONCE = 5;
const DEFAULT_TRIALS = 5;

interface Finding {
  readonly brokers: number;
  readonly mode: string;
  readonly detectionMs: readonly (number | null)[];
  readonly recoveryMs: readonly (number | null)[];
  readonly extraKilobytes: readonly number[];
  readonly meanIdleBytesPerSecond: number;
  readonly mostIdleBytesPerSecond: number;
  /** The most failures at once from which every trial recovered. */
  readonly survived: number;
}

async function examine(
  brokers: number,
  mode: string,
  { runs = DEFAULT_TRIALS, seed = 1, features, stop }: Options,
): Promise<Finding> {
  const federation = new TrialFederation(brokers, MODES[mode] as Mode, seed, await pluginsOf(features));
  await unlessStopped(federation.form(), stop);
  const singles: Trial[] = [];
  let survived = 0;
  for (let holds = true; holds && survived < MAX_AT_ONCE; survived += Number(holds)) {
    for (let run = 0; holds && run < (survived === 0 ? runs : Math.ceil(runs / 2)); run++) {
      await unlessStopped(federation.undoFaults(), stop);
      const trial = await federation.fail(survived + 1);
      if (survived === 0) singles.push(trial);
      holds = trial.recovered;
      // A trial never yields to the real event loop, so Ctrl-C would go unnoticed without this.
      await unlessStopped(setImmediate(), stop);
    }
  }
  return {
    brokers,
    mode,
    detectionMs: singles.map((trial) => trial.detectionMs),
    recoveryMs: singles.map((trial) => trial.recoveryMs),
    extraKilobytes: singles.map((trial) => trial.extraBytes / 1000),
    meanIdleBytesPerSecond: sum(federation.idleBytesPerSecond) / brokers,
    mostIdleBytesPerSecond: most(federation.idleBytesPerSecond) ?? 0,
    survived,
  };
}

const FIGURES: Readonly<Record<string, (finding: Finding) => readonly (number | null)[]>> = {
  'Detection, ms': (each) => each.detectionMs,
  'Recovery, ms': (each) => each.recoveryMs,
  'Failures at once survived': (each) => [each.survived],
  'Idle traffic, mean, B/s': (each) => [each.meanIdleBytesPerSecond],
  'Idle traffic, busiest, B/s': (each) => [each.mostIdleBytesPerSecond],
  'Traffic of a failure, kB': (each) => each.extraKilobytes,
};

function plotOf(findings: readonly Finding[]): string {
  const ticks = [...new Set(findings.map(({ brokers }) => brokers))];
  const plots = Object.entries(FIGURES).map(([title, valuesOf]) => ({
    title,
    x: { label: 'brokers', log: true, ticks },
    series: Object.keys(MODES).map((name) => ({
      name,
      marked: true,
      points: findings
        .filter(({ mode }) => mode === name)
        .map((each) => [each.brokers, median(valuesOf(each).filter((value) => value !== null))] as const),
    })),
  }));
  return panels(plots, 3);
}

async function compareModes(options: Options): Promise<Report> {
  if (!options.simulate) throw new SetupError('modes needs --simulate, as it runs up to 250 brokers');
  const findings: Finding[] = [];
  for (const { brokers } of chosen(SIZES, options.only)) {
    for (const mode of Object.keys(MODES)) {
      options.screen.write(`${brokers} brokers, ${mode}\n`);
      const finding = await examine(brokers, mode, options);
      for (const [title, of] of Object.entries(FIGURES))
        options.screen.write(`  ${title}: ${summary(of(finding))}\n`);
      findings.push(finding);
    }
  }
  const rows = findings.map((each) => [
    String(each.brokers),
    each.mode,
    ...Object.values(FIGURES).map((of) => summary(of(each))),
  ]);
  return {
    title: 'Landmark against 1, 2 and 3 proposers',
    tables: [
      tableOf('On virtual time, without the backstop', ['Brokers', 'Mode', ...Object.keys(FIGURES)], rows, 2),
    ],
    runs: [],
    problems: findings
      .filter((each) => each.survived === 0)
      .map((each) => `${each.brokers} brokers, ${each.mode}: a single failure wasn't recovered`),
    figures: findings,
    plots: [plotOf(findings)],
  };
}

export const modes = {
  title: 'Landmark against 1, 2 and 3 proposers, at 10 to 250 brokers, with --simulate',
  run: compareModes,
};
