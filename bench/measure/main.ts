/** `npm run measure -- kill freeze --runs 5`. See docs/benchmarks.md. */
import { cpus, loadavg } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { messageOf } from '../../runtime/index.ts';
import { MEASUREMENTS, type Measurement } from './measurements.ts';
import { Table } from './table.ts';
import { MODES, type Setting } from './trial.ts';

interface Plan extends Omit<Setting, 'mode'> {
  readonly measurements: ReadonlyMap<string, Measurement>;
  readonly modes: readonly Setting['mode'][];
  readonly runs: number | undefined;
}

function amount(option: string, text: string, form: RegExp): number {
  if (form.test(text) && Number(text) > 0) return Number(text);
  throw new Error(`--${option} takes a positive number under 1,000, not '${text}'`);
}

function chosen(names: readonly string[]): Map<string, Measurement> {
  const unknown = names.find((name) => !MEASUREMENTS.has(name));
  if (unknown !== undefined)
    throw new Error(
      `there is no measurement '${unknown}': choose from ${[...MEASUREMENTS.keys()].join(', ')}`,
    );
  return new Map(
    [...MEASUREMENTS].filter(([name, { long }]) => (names.length > 0 ? names.includes(name) : !long)),
  );
}

function readPlan(): Plan {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      runs: { type: 'string' },
      minutes: { type: 'string', default: '10' },
      mode: { type: 'string' },
      program: { type: 'string', default: 'dist/oigy.js' },
      verbose: { type: 'boolean' },
    },
  });
  const modes = MODES.filter((mode) => mode === (values.mode ?? mode));
  if (modes.length === 0) throw new Error(`--mode takes ${MODES.join(' or ')}, not '${values.mode}'`);
  return {
    measurements: chosen(positionals),
    modes,
    runs: values.runs === undefined ? undefined : amount('runs', values.runs, /^\d{1,3}$/),
    minutes: amount('minutes', values.minutes, /^\d{1,3}(\.\d+)?$/),
    program: resolve(values.program),
    tell(detail) {
      if (values.verbose) console.error(typeof detail === 'string' ? detail : JSON.stringify(detail));
    },
  };
}

/** Returns whether every run kept every promise. */
async function measure(plan: Plan): Promise<boolean> {
  const table = new Table(plan.modes);
  const machine = `${cpus().length} × ${cpus()[0]?.model}, Node ${process.version}`;
  const heading = `${machine}, load average ${loadavg()[0]?.toFixed(1)} at the start. Median (least to greatest).`;
  let failures = 0;
  for (const [name, { trial, runs }] of plan.measurements) {
    for (let run = 1; run <= (plan.runs ?? runs); run++) {
      for (const mode of plan.modes) {
        const title = `${name}, ${mode}, run ${run}`;
        try {
          const figures = await trial({ ...plan, mode });
          table.add(name, mode, figures);
          console.error(`${title}: ${Object.values(figures).map(Math.round).join(' ')}`);
        } catch (error) {
          failures++;
          console.error(`${title} FAILED: ${messageOf(error)}`);
        }
      }
    }
  }
  console.log(`\n${heading}\n\n${table.toString()}\n`);
  console.log(failures === 0 ? 'Nothing was lost.' : `${failures} runs failed, and aren't in the table.`);
  return failures === 0;
}

try {
  process.exitCode = (await measure(readPlan())) ? 0 : 1;
} catch (error) {
  console.error(`measure: ${messageOf(error)}`);
  process.exitCode = 1;
}
