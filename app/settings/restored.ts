/**
 * `oigy restore` leaves in the data directory what the broker was called and where it belonged. Those values take the
 * place of the defaults, so a restored broker stays the same one, whatever its new machine's host name is.
 */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, SetupError } from '../../runtime/index.ts';
import { type Given, type Settings, settingsFrom } from './settings.ts';

export const RESTORED_FILE = 'restored.json';
const NAMES = ['name', 'subnet', 'mobile', 'zone', 'landmark', 'recovery', 'proposers'] as const;

/** As `settingsFrom`, over what a restore has left in the data directory that the settings name. */
export function settingsOverRestored(given: readonly Given[]): Settings {
  const settings = settingsFrom(given);
  const path = join(settings.data, RESTORED_FILE);
  if (!existsSync(path)) return settings;
  let values: Record<string, unknown>;
  try {
    values = { ...(JSON.parse(readFileSync(path, 'utf8')) as object) };
  } catch (error) {
    throw new SetupError(`${path} can't be read (${messageOf(error)}): mend it, or remove it`);
  }
  const restored = NAMES.flatMap((name) =>
    values[name] === undefined ? [] : [{ name, value: values[name], source: `${path}: ${name}` }],
  );
  return settingsFrom([...restored, ...given]);
}
