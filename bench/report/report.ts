/** What a benchmark comes to, and its forms as text and as JSON. */
import { cpus, loadavg, totalmem } from 'node:os';
import type { RunResult } from '../run/index.ts';
import { markdown, type Table } from './table.ts';

const BUSY_PERCENT = 90;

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

/** Caveats that a reader of the tables should know, though they are no failures. */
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

/** Call it before the runs, as they change the load average. */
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

/** The report with its keys in snake case, as in the HTTP API, and its numbers rounded to three decimals. */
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
