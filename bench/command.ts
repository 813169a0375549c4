/** What `oigy bench` does, apart from its flags, files and terminal. */
import { cpus, loadavg, totalmem } from 'node:os';
import { SetupError } from '../runtime/index.ts';
import { chosen, notesOn, type Options, problemsIn, type Report, runShown, titleOf } from './plan.ts';
import { markdown } from './report/table.ts';
import { tablesOf } from './report/tables.ts';
import type { RunResult } from './run/result.ts';
import { BUILT_IN } from './scenario/built-in.ts';
import { readScenario } from './scenario/read.ts';
import type { Variant } from './scenario/scenario.ts';
import { compareModes, MODES_TITLE } from './studies/modes.ts';
import { measureSpaces, SPACES_TITLE } from './studies/spaces.ts';
import { runSuite, SUITE_TITLE } from './studies/suite.ts';
import { measureXPath, XPATH_TITLE } from './studies/xpath.ts';
import { oigyTarget, rabbitMqTarget, urlTarget } from './targets/real.ts';
import { simulatedTarget } from './targets/simulated.ts';
import type { Target } from './targets/target.ts';

export { htmlOf } from './report/html.ts';
export { serveGenerator } from './generator/process.ts';
export type { Options, Report } from './plan.ts';
export { BadValue, period, whole } from './scenario/units.ts';
export { BUILT_IN };

/** Comparisons that are made of many scenarios. */
export const STUDIES = new Map<string, { readonly title: string; run(options: Options): Promise<Report> }>([
  ['suite', { title: SUITE_TITLE, run: runSuite }],
  ['modes', { title: MODES_TITLE, run: compareModes }],
  ['spaces', { title: SPACES_TITLE, run: measureSpaces }],
  ['xpath', { title: XPATH_TITLE, run: measureXPath }],
]);

export function catalogue(): { name: string; title: string; variants: string[] }[] {
  const scenarios = Array.from(BUILT_IN, ([name, text]) => {
    const { title, variants } = readScenario(name, text);
    return { name, title, variants: variants.map((each) => each.name).filter((each) => each !== '') };
  });
  return [...scenarios, ...Array.from(STUDIES, ([name, { title }]) => ({ name, title, variants: [] }))];
}

function targetsOf(options: Options): Target[] {
  if (options.simulate) return [simulatedTarget];
  const first = options.urls.length > 0 ? urlTarget(options, options.urls) : oigyTarget(options);
  return options.againstRabbitMq ? [first, rabbitMqTarget(options)] : [first];
}

/** Runs take turns at the variants and targets, so that a change in the machine's load falls on all alike. */
export async function runScenario(name: string, source: string, options: Options): Promise<Report> {
  const { title, variants } = readScenario(name, source, options);
  const targets = targetsOf(options);
  const pairs = chosen(variants, options.only).flatMap((variant) =>
    targets.map((target) => ({ variant, target, objection: target.objection(variant) })),
  );
  const skipped = pairs.flatMap(({ variant, target, objection }) =>
    objection === undefined
      ? []
      : [`${titleOf({ variant: variant.name, target: target.name })} can't run: ${objection}`],
  );
  const possible = pairs.filter(({ objection }) => objection === undefined);
  if (targets.some((target) => !possible.some((pair) => pair.target === target)))
    throw new SetupError(skipped[0]);
  for (const line of skipped) options.screen.write(`${line}\n`);

  const count = options.runs ?? 1;
  const runs: RunResult[] = [];
  for (let run = 0; run < count; run++) {
    for (const { variant, target } of possible) {
      const own = readScenario(name, source, { ...options, seed: variant.seed + run }).variants[
        variants.indexOf(variant)
      ] as Variant;
      runs.push(await runShown(own, target, options, count > 1 ? `, run ${run + 1} of ${count}` : ''));
    }
  }
  return { title, tables: tablesOf(runs), runs, problems: problemsIn(runs), source };
}

/** Ask before the runs, as they change the load. */
export function describeMachine(): string {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${cpus().length} × ${cpus()[0]?.model}, ${memory}, Node ${process.version}, load average ${loadavg()[0]?.toFixed(1)} at the start`;
}

export function textOf({ title, tables, runs, problems }: Report, machine: string): string {
  const verdict =
    problems.length === 0 && runs.length > 0
      ? ['Nothing was lost.']
      : problems.map((problem) => `FAILED: ${problem}`);
  return [`${title}\n${machine}`, ...tables.map(markdown), [...notesOn(runs), ...verdict].join('\n')].join(
    '\n\n',
  );
}

/** With its keys spelled as in the HTTP API, and its figures cut to a useful length. */
export function jsonOf({ title, runs, problems, figures }: Report, machine: string): unknown {
  const plain = (value: unknown): unknown => {
    if (typeof value === 'number') return Math.round(value * 1000) / 1000;
    if (Array.isArray(value)) return value.map(plain);
    if (typeof value !== 'object' || value === null) return value;
    const spelled = (key: string): string => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [spelled(key), plain(each)]));
  };
  return plain({
    title,
    machine,
    passed: problems.length === 0,
    problems,
    notes: notesOn(runs),
    figures,
    runs,
  });
}
