/** What the kinds of benchmark share: the command's options, and what comes out. */
import { messageOf, SetupError } from '../runtime/index.ts';
import { Progress, type Screen } from './report/progress.ts';
import type { Table } from './report/table.ts';
import type { RunResult } from './run/result.ts';
import { runVariant } from './run/run.ts';
import type { Overrides } from './scenario/read.ts';
import type { Variant } from './scenario/scenario.ts';
import type { Programs } from './targets/real.ts';
import type { Target } from './targets/target.ts';

const BUSY_PERCENT = 90;

export interface Options extends Programs, Overrides {
  /** The variants or rows to run. Empty: all. */
  readonly only: readonly string[];
  readonly runs: number | undefined;
  readonly urls: readonly string[];
  readonly againstRabbitMq: boolean;
  readonly simulate: boolean;
  /** For progress. */
  readonly screen: Screen;
  /** Rejects when the user has had enough. */
  readonly stop?: Promise<never> | undefined;
}

export interface Report {
  readonly title: string;
  readonly tables: readonly Table[];
  readonly runs: readonly RunResult[];
  /** Empty if every run passed. */
  readonly problems: readonly string[];
  /** The scenario's text. */
  readonly source?: string;
  /** Figures and plots that belong to no single run. */
  readonly figures?: readonly object[];
  readonly plots?: readonly string[];
}

export function titleOf({ variant, target }: Pick<RunResult, 'variant' | 'target'>): string {
  return variant === '' ? target : `${variant} on ${target}`;
}

export function problemsIn(runs: readonly RunResult[]): string[] {
  return runs.flatMap((run) => run.problems.map((problem) => `${titleOf(run)}: ${problem}`));
}

/** What a reader of the tables should know, though it is no failure. */
export function notesOn(runs: readonly RunResult[]): string[] {
  const notes = runs.flatMap((run) => {
    const open = run.effects.filter(({ isOver }) => !isOver);
    const own = [
      ...open.map(
        ({ flow, event }) =>
          `${flow} hadn't got over "${event}" when the run ended, so its figures are lower bounds.`,
      ),
      ...(run.arrivedAfterMending > 0
        ? [`${run.arrivedAfterMending} messages came only once the faults were undone.`]
        : []),
      ...(run.generators.some(({ cpuPercent }) => (cpuPercent ?? 0) > BUSY_PERCENT)
        ? ['a generator took nearly a whole core, and may have been the limit.']
        : []),
    ];
    return own.map((note) => `${titleOf(run)}: ${note}`);
  });
  return [...new Set(notes)];
}

/** Those that `--only` names, in their own order. */
export function chosen<Item extends { readonly name: string }>(
  items: readonly Item[],
  only: readonly string[],
): Item[] {
  const names = [...new Set(items.map(({ name }) => name))];
  const unknown = only.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new SetupError(
      `--only ${unknown} names nothing: ${names.join('') === '' ? 'this scenario has no variants' : `choose from ${names.join(', ')}`}`,
    );
  return items.filter(({ name }) => only.length === 0 || only.includes(name));
}

/** One run, with its progress on the screen. */
export async function runShown(
  variant: Variant,
  target: Target,
  options: Options,
  note = '',
): Promise<RunResult> {
  const title = titleOf({ variant: variant.name, target: target.name });
  options.screen.write(`${title}${note}\n`);
  try {
    return await runVariant(variant, target, new Progress(options.screen, variant.durationMs), options.stop);
  } catch (error) {
    throw new Error(`${title}: ${messageOf(error)}`, { cause: error });
  }
}
