import { existsSync } from 'node:fs';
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

/** Other programs set such variables too (a container's links, say), so only near misses are worth a word. */
export function misspeltVariables(environment: Environment): { variable: string; meant: string }[] {
  return Object.keys(environment).flatMap((variable) => {
    const meant = /^oigy_/i.test(variable) ? meantSetting(variable) : undefined;
    return meant === undefined || variableOf(meant) === variable
      ? []
      : [{ variable, meant: variableOf(meant) }];
  });
}

/** The file that a command reads: the one that is named, else the usual one if it is in the working directory. */
export function configurationFile(flags: Flags, environment: Environment): string | undefined {
  return flags.config ?? (environment.OIGY_CONFIG || (existsSync(USUAL_FILE) ? USUAL_FILE : undefined));
}

function givenInEnvironment(environment: Environment): Given[] {
  return SETTING_NAMES.flatMap((name) => {
    const source = variableOf(name);
    const value = environment[source];
    // Unit files and compose files pass an unset variable on as an empty one.
    return value === undefined || value === '' ? [] : [{ name, value, source }];
  });
}

function givenAsFlags(flags: Flags): Given[] {
  return SETTING_NAMES.flatMap((name) =>
    flags[name] === undefined ? [] : [{ name, value: flags[name], source: `--${name}` }],
  );
}

/** Flags override the environment, which overrides the file. */
export async function loadSettings(flags: Flags, environment: Environment): Promise<Settings> {
  const path = flags.config ?? (environment.OIGY_CONFIG || undefined);
  const inFile = path === undefined ? [] : await (await import('./file.ts')).givenInFile(path);
  return settingsOverRestored([...inFile, ...givenInEnvironment(environment), ...givenAsFlags(flags)]);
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
  return settingsOverRestored([
    ...givenAsOptions(base),
    ...givenInEnvironment(environment),
    ...givenAsFlags(flags),
  ]);
}
