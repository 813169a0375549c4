import { SetupError } from '../../runtime/index.ts';
import { notASetting, settingNamed } from './names.ts';
import { type Given, SETTING_NAMES, type SettingName, type Settings, settingsFrom } from './settings.ts';

export type Flags = { readonly [Name in SettingName]?: unknown } & { readonly config?: string | undefined };
type Environment = Readonly<Record<string, string | undefined>>;

function givenInEnvironment(environment: Environment): Given[] {
  return SETTING_NAMES.flatMap((name) => {
    const source = `OIGY_${name.toUpperCase().replaceAll('-', '_')}`;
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
  return settingsFrom([...inFile, ...givenInEnvironment(environment), ...givenAsFlags(flags)]);
}

/** Settings that a program gives. Each layer overrides those before it. */
export function settingsFromOptions(...layers: object[]): Settings {
  const entries = layers.flatMap((layer): [string, unknown][] => Object.entries(layer));
  return settingsFrom(
    entries.flatMap(([key, value]) => {
      const name = settingNamed(key);
      if (name === undefined) throw new SetupError(notASetting(key));
      return value === undefined ? [] : [{ name, value, source: key }];
    }),
  );
}
