/**
 * What `oigy bench` does: it lists the scenarios and studies, and runs them. app/cli handles flags, files and output.
 */
import { SetupError } from '../runtime/index.ts';
import { everyday } from './everyday/index.ts';
import { type BenchFeature, benchmarksOf, type Study } from './features.ts';
import { chosen, type Options, runWithProgress } from './options.ts';
import { problemsIn, type Report, tablesOf, titleOf } from './report/index.ts';
import type { RunResult } from './run/index.ts';
import { readScenario, scenariosWith, type Variant } from './scenario/index.ts';
import { sites } from './sites/index.ts';
import { modes, suite } from './studies/index.ts';
import { oigyTarget, rabbitMqTarget, simulatedTarget, type Target, urlTarget } from './targets/index.ts';

export { serveGenerator } from './generator/index.ts';
export { describeMachine, htmlOf, jsonOf, textOf } from './report/index.ts';
export { period, whole } from './scenario/index.ts';

type CommandOptions = Options & { readonly features: readonly BenchFeature[] };

/** All that can be run by name. */
export interface Catalogue {
  /** Each scenario's TOML text. */
  readonly scenarios: ReadonlyMap<string, string>;
  readonly studies: ReadonlyMap<string, Study>;
  /** The rows of `oigy bench --list`. */
  list(): { name: string; title: string; variants: string[] }[];
}

export async function catalogueOf(features: readonly BenchFeature[]): Promise<Catalogue> {
  const added = await benchmarksOf(features);
  const scenarios = scenariosWith(added.map((each) => each.scenarios ?? {}));
  const addedStudies = added
    .flatMap((each) => Object.entries(each.studies ?? {}))
    .sort(([a], [b]) => (a < b ? -1 : 1));
  const studies = new Map([...Object.entries({ suite, everyday, modes, sites }), ...addedStudies]);
  const list: Catalogue['list'] = () => [
    ...Array.from(scenarios, ([name, text]) => {
      const { title, variants } = readScenario(name, text);
      return { name, title, variants: variants.map((each) => each.name).filter((each) => each !== '') };
    }),
    ...Array.from(studies, ([name, { title }]) => ({ name, title, variants: [] })),
  ];
  return { scenarios, studies, list };
}

function targetsOf(options: Options): Target[] {
  if (options.simulate) return [simulatedTarget(options.features)];
  const first = options.urls.length > 0 ? urlTarget(options, options.urls) : oigyTarget(options);
  return options.againstRabbitMq ? [first, rabbitMqTarget(options)] : [first];
}

/** Runs a scenario. Its variants and targets take turns, so that a change in the machine's load affects all alike. */
export async function runScenario(name: string, source: string, given: CommandOptions): Promise<Report> {
  const added = await benchmarksOf(given.features);
  const options = {
    ...given,
    deadlineOf: added.find((each) => each.deadlineOf)?.deadlineOf,
    reservedBytesPerSecond: added.find((each) => each.reservedBytesPerSecond)?.reservedBytesPerSecond,
  };
  const { title, variants } = readScenario(name, source, options);
  const targets = targetsOf(options);
  const pairs = chosen(variants, options.only).flatMap((variant) =>
    targets.map((target) => ({ variant, target, whyUnsupported: target.whyUnsupported(variant) })),
  );
  const skipped = pairs.flatMap(({ variant, target, whyUnsupported }) =>
    whyUnsupported === undefined
      ? []
      : [`${titleOf({ variant: variant.name, target: target.name })} can't run: ${whyUnsupported}`],
  );
  const possible = pairs.filter(({ whyUnsupported }) => whyUnsupported === undefined);
  if (targets.some((target) => !possible.some((pair) => pair.target === target)))
    throw new SetupError(skipped[0]);
  for (const line of skipped) options.screen.write(`${line}\n`);

  const count = options.runs ?? 1;
  const runs: RunResult[] = [];
  for (let run = 0; run < count; run++) {
    for (const { variant, target } of possible) {
      // Random faults are drawn as the file is read, so each run reads it again with its own seed.
      const reread = readScenario(name, source, { ...options, seed: variant.seed + run });
      const own = reread.variants[variants.indexOf(variant)] as Variant;
      runs.push(await runWithProgress(own, target, options, count > 1 ? `, run ${run + 1} of ${count}` : ''));
    }
  }
  return { title, tables: tablesOf(runs), runs, problems: problemsIn(runs), source };
}
