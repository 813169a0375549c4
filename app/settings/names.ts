/** Matches a key from a file or a program to a setting's name, and suggests a name for a misspelt one. */
import { SETTING_NAMES, type SettingName } from './settings.ts';
import { closest } from './values.ts';

function spelling(key: string): string {
  return key.toLowerCase().replace(/^oigy_|[-_ ]/g, '');
}

/** `log-level`, `logLevel`, `LOG_LEVEL` and `OIGY_LOG_LEVEL` are one setting. */
export function settingNamed(key: string): SettingName | undefined {
  return SETTING_NAMES.find((name) => spelling(name) === spelling(key));
}

export function meantSetting(key: string): SettingName | undefined {
  const meant = closest(spelling(key), SETTING_NAMES.map(spelling));
  return meant === undefined ? undefined : settingNamed(meant);
}

export function notASetting(key: string): string {
  const meant = meantSetting(key);
  const hint =
    meant === undefined ? `the settings are ${SETTING_NAMES.join(', ')}` : `did you mean ${meant}?`;
  return `${JSON.stringify(key)} is not a setting: ${hint}`;
}
