/** What `oigy bench` does: it checks the flags, runs a scenario or a study from bench/, and prints the report. */
import { accessSync, constants, existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { type BenchFeature, loadCommand, type Options } from '../../../bench/index.ts';
import { failure, SetupError } from '../../../runtime/index.ts';
import { BadValue } from '../../../runtime/units/index.ts';
import { readTomlLines } from '../../settings/file/index.ts';
import { closest, settingsFromOptions } from '../../settings/index.ts';
import { interrupted, jsonText, printable, say, showTable } from '../output/index.ts';

interface BenchFlags {
  readonly list?: boolean;
  readonly show?: string;
  readonly only?: string[];
  readonly runs?: string;
  readonly duration?: string;
  readonly seed?: string;
  readonly set?: string[];
  readonly url?: string[];
  readonly against?: string;
  readonly simulate?: boolean;
  readonly node?: string;
  readonly upgradeFrom?: string;
  readonly brokers?: string;
  readonly cold?: boolean;
  readonly baseline?: string;
  readonly profile?: string;
  readonly json?: boolean;
  readonly html?: string;
  readonly verbose?: boolean;
  readonly generator?: boolean;
}

type Bench = Awaited<ReturnType<typeof loadCommand>>;
type Catalogue = Awaited<ReturnType<Bench['catalogueOf']>>;

const linesOf = (text: string): string => text.split('\n').map(printable).join('\n');

function checkedUrl(url: string): string {
  if (URL.canParse(url) && /^amqps?:\/\/./.test(url)) return url;
  throw new SetupError('--url takes an address such as amqp://user:password@host:5672/vhost');
}

function setting(given: string): [string, string] {
  const [, name, value] = /^([^=]+)=(.*)$/.exec(given) ?? [];
  if (name === undefined || value === undefined)
    throw new SetupError(`--set ${given} lacks its value: write NAME=VALUE`);
  return [name, value];
}

/** Checks a path before the runs, so that a mistake doesn't show only after a long benchmark. */
function demandAccess(flag: string, path: string, mode: number): void {
  try {
    accessSync(path, mode);
  } catch (error) {
    throw new SetupError(`${flag}: can't use ${path} (${(error as NodeJS.ErrnoException).code})`);
  }
}

function optionsOf({ period, whole }: Bench, flags: BenchFlags, program: string): Omit<Options, 'features'> {
  const read = (flag: 'runs' | 'seed' | 'duration', parse: typeof period): number | undefined => {
    const given = flags[flag];
    try {
      return given === undefined ? undefined : parse(/^\d+$/.test(given) ? Number(given) : given);
    } catch (error) {
      throw error instanceof BadValue
        ? new SetupError(`--${flag} ${given} ${error.message.replace(', without quotes', '')}`)
        : error;
    }
  };
  if (flags.node !== undefined) demandAccess('--node', flags.node, constants.X_OK);
  if (flags.upgradeFrom !== undefined) demandAccess('--upgrade-from', flags.upgradeFrom, constants.R_OK);
  if (flags.baseline !== undefined) demandAccess('--baseline', flags.baseline, constants.R_OK);
  if (flags.html === '-')
    throw new SetupError("--html can't be standard output, which has the report's text: give a file's name");
  if (flags.html !== undefined) demandAccess('--html', dirname(resolve(flags.html)), constants.W_OK);
  const stop = interrupted().then(() => Promise.reject(new Error('interrupted')));
  stop.catch(() => undefined);
  return {
    program,
    node: flags.node && resolve(flags.node),
    upgradeFrom: flags.upgradeFrom && resolve(flags.upgradeFrom),
    brokers: flags.brokers === undefined ? undefined : Number(flags.brokers),
    cold: flags.cold,
    baseline: flags.baseline && resolve(flags.baseline),
    profile: flags.profile && resolve(flags.profile),
    onLog: flags.verbose
      ? (broker, line) => process.stderr.write(`${broker}: ${printable(line)}\n`)
      : undefined,
    only: (flags.only ?? []).flatMap((each) => each.split(',')),
    runs: read('runs', whole(1, 1000)),
    seed: read('seed', whole(0, 2 ** 31)),
    durationMs: read('duration', period),
    settings: Object.fromEntries((flags.set ?? []).map(setting)),
    checkSetting: (name, value) => void settingsFromOptions({ [name]: value }),
    urls: (flags.url ?? []).map(checkedUrl),
    againstRabbitMq: flags.against !== undefined,
    simulate: flags.simulate ?? false,
    screen: process.stderr,
    stop,
  };
}

function unknown(name: string, known: readonly string[], what: string): SetupError {
  const meant = closest(name, known);
  return new SetupError(
    `${name} is ${what}: ${meant ? `did you mean ${meant}?` : 'oigy bench --list names them'}`,
  );
}

async function sourceOf({ scenarios, studies }: Catalogue, name: string): Promise<string> {
  const builtIn = scenarios.get(name);
  if (builtIn !== undefined) return builtIn;
  if (!existsSync(name))
    throw unknown(name, [...scenarios.keys(), ...studies.keys()], 'neither a file nor a built-in scenario');
  return (await readTomlLines(name).catch(failure(`can't read the scenario ${name}`))).join('\n');
}

export async function bench(
  program: string,
  features: readonly BenchFeature[],
  name: string | undefined,
  variants: readonly string[],
  flags: BenchFlags,
): Promise<number> {
  const command = await loadCommand();
  const catalogue = await command.catalogueOf(features);
  if (flags.generator) {
    await command.serveGenerator();
  } else if (flags.show !== undefined) {
    const text = catalogue.scenarios.get(flags.show);
    if (text === undefined)
      throw unknown(flags.show, [...catalogue.scenarios.keys()], 'not a built-in scenario with a text');
    say(text.trimEnd());
  } else if (flags.list) {
    const rows = catalogue.list();
    showTable(flags, rows, { scenario: (row) => row.name, 'what happens': (row) => row.title }, '');
  } else {
    if (name === undefined)
      throw new SetupError('name a scenario, such as failover: oigy bench --list shows them all');
    if (flags.upgradeFrom !== undefined && name !== 'sites')
      throw new SetupError('--upgrade-from is only for oigy bench sites');
    const misplaced = (['brokers', 'cold', 'baseline', 'profile'] as const).find((flag) => flag in flags);
    if (misplaced !== undefined && name !== 'everyday')
      throw new SetupError(`--${misplaced} is only for oigy bench everyday`);
    const only = [...variants, ...(flags.only ?? [])];
    const options = { ...optionsOf(command, { ...flags, only }, program), features };
    const machine = command.describeMachine();
    const study = catalogue.studies.get(name);
    const report = await (study?.run(options) ??
      command.runScenario(name, await sourceOf(catalogue, name), options));
    say(
      flags.json
        ? jsonText(command.jsonOf(report, machine))
        : `\n${linesOf(command.textOf(report, machine))}`,
    );
    if (flags.html !== undefined) await writeFile(flags.html, command.htmlOf(report, machine));
    return report.problems.length === 0 ? 0 : 1;
  }
  return 0;
}
