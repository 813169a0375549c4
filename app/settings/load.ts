/** Gathers settings from their sources: the file, the environment, flags and the options of an embedding program. */
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { SetupError } from '../../runtime/index.ts';
import { meantSetting, notASetting, settingNamed } from './names.ts';
import { settingsOverRestored } from './restored.ts';
import { type Given, SETTING_NAMES, type SettingName, type Settings, settingsFrom } from './settings.ts';

export type Flags = { readonly [Name in SettingName]?: unknown } & { readonly config?: string | undefined };
type Environment = Readonly<Record<string, string | undefined>>;

export const USUAL_FILE = 'oigy.toml';

function variableOf(name: string): string {
  return `OIGY_${name.toUpperCase().replaceAll('-', '_')}`;
}

/** Finds OIGY_ variables that nearly name a setting. Others are ignored, since container links also set such names. */
export function misspeltVariables(environment: Environment): { variable: string; meant: string }[] {
  return Object.keys(environment).flatMap((variable) => {
    const meant = /^oigy_/i.test(variable) ? meantSetting(variable) : undefined;
    return meant === undefined || variableOf(meant) === variable
      ? []
      : [{ variable, meant: variableOf(meant) }];
  });
}

/** The configuration file that `--config` or OIGY_CONFIG names, if either does. */
export function namedFile(flags: Flags, environment: Environment = process.env): string | undefined {
  return flags.config ?? (environment.OIGY_CONFIG || undefined);
}

/** The file that a command reads: the one that is named, else the usual one if it is in the working directory. */
export function configurationFile(flags: Flags): string | undefined {
  return namedFile(flags) ?? (existsSync(USUAL_FILE) ? USUAL_FILE : undefined);
}

/** The absolute path of the file that a command writes or copies, which need not exist yet. */
export function fileOf(flags: Flags): string {
  const file = namedFile(flags) ?? USUAL_FILE;
  if (file === '-') throw new SetupError("--config can't be standard input or output: give a file's name");
  return resolve(file);
}

/** The command line to suggest to the user, with `--config` if the file wouldn't be found without it. */
export function commandWith(file: string, command: string): string {
  const quoted = /^[\w/.-]+$/.test(file) ? file : `'${file.replaceAll("'", "'\\''")}'`;
  return file === fileOf({}) ? `oigy ${command}` : `oigy ${command} --config ${quoted}`;
}

/** What the variables and then the flags give. */
function givenOutside(flags: Flags, environment: Environment): Given[] {
  // Unit files and compose files pass an unset variable on as an empty one.
  const inEnvironment = SETTING_NAMES.map((name) => ({
    name,
    value: environment[variableOf(name)] || undefined,
    source: variableOf(name),
  }));
  const asFlags = SETTING_NAMES.map((name) => ({ name, value: flags[name], source: `--${name}` }));
  return [...inEnvironment, ...asFlags].filter(({ value }) => value !== undefined);
}

/** Flags override the environment, which overrides the file. */
export async function loadSettings(flags: Flags, environment: Environment): Promise<Settings> {
  const path = namedFile(flags, environment);
  const inFile = path === undefined ? [] : await (await import('./file/index.ts')).givenInFile(path);
  return settingsOverRestored([...inFile, ...givenOutside(flags, environment)]);
}

function givenAsOptions(options: object): Given[] {
  return Object.entries(options).flatMap(([key, value]: [string, unknown]) => {
    const name = settingNamed(key);
    if (name === undefined) throw new SetupError(notASetting(key));
    return value === undefined ? [] : [{ name, value, source: key }];
  });
}

/** Settings that a program gives. Each layer overrides those before it. */
export function settingsFromOptions(...layers: object[]): Settings {
  return settingsFrom(layers.flatMap(givenAsOptions));
}

/** As `loadSettings`, with `base` in the place of a file that is still to be written. */
export function settingsOver(base: object, flags: Flags, environment: Environment): Settings {
  return settingsOverRestored([...givenAsOptions(base), ...givenOutside(flags, environment)]);
}
